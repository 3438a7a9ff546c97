"""The last screen of `label`."""

from dataclasses import replace
from pathlib import Path

from uncttp.reports import terminal
from uncttp.reports.console import say
from uncttp.reports.label import verdict
from uncttp.store.label_folder import LABELS
from uncttp.store.label_summary import LabelSummary

_MOST_LABELS = 8


def show(summary: LabelSummary, folder: Path) -> None:
    if len((shares := verdict.shares(summary)).rows) > _MOST_LABELS:
        caption = f"{shares.caption} These are the commonest labels, and the report has all."
        shares = replace(shares, rows=shares.rows[:_MOST_LABELS], caption=caption)
    terminal.show(shares)
    say(f"\n{verdict.headline(summary)}", style="bold")
    for part in (verdict.saving, verdict.shortfall, verdict.accuracy, verdict.wavering):
        for line in part(summary):
            say(line, style="yellow" if part is verdict.shortfall else None)
    say(f"\nThe labels are in {folder / LABELS}")
