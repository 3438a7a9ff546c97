"""The last screen of `label`."""

from dataclasses import replace
from pathlib import Path

from uncttp.reports import terminal
from uncttp.reports.console import say, shell
from uncttp.reports.label import verdict
from uncttp.reports.listing import short
from uncttp.store.label_folder import LABELS
from uncttp.store.label_summary import LabelSummary

_MOST_LABELS = 5


def show(summary: LabelSummary, folder: Path, *, has_report: bool) -> None:
    say(f"\n{verdict.headline(summary)}", style="bold")
    for part in (verdict.saving, verdict.shortfall, verdict.accuracy, verdict.wavering):
        if said := " ".join(part(summary)):
            say(said, style="yellow" if part is verdict.shortfall else None)
    shares = verdict.shares(summary)
    which = f"The {_MOST_LABELS} commonest of {len(shares.rows):,} labels"
    title = f"{which if len(shares.rows) > _MOST_LABELS else shares.title}, in percent with 95% intervals"
    rows = [[short(str(label)), *rest] for label, *rest in shares.rows[:_MOST_LABELS]]
    terminal.show(replace(shares, title=title, rows=rows, caption=""))
    has_head = (folder / "classifier.json").exists()
    steps = {"label new texts with the head alone": shell("predict", folder, "FILE")} if has_head else {}
    terminal.show_next(steps, folder if summary.complete and not has_report else None)
    say(f"The labels are in {folder / LABELS}")
