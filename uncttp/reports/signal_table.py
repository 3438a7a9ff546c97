"""Which sign of doubt finds the model's mistakes, on the texts of each probe."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from uncttp.probing.repeats import texts_for
from uncttp.tables import Table

if TYPE_CHECKING:
    from uncttp.runs.run import Run

_MOST_TEXTS = 5000


def signal_table(runs: Sequence["Run"]) -> Table:
    from uncttp.classifiers.signals import ranked  # scikit-learn is slow to import

    rows: list[list[object]] = []
    for run in runs:
        found = ranked(run.rows(texts_for(_MOST_TEXTS, run.categorised.instances)), run.prompter)
        for name, area in found.areas.items():
            verdict = "finds errors" if area.low > 0.5 else "misleads" if area.high < 0.5 else "no better than chance"
            counts = f"{found.errors:,} of {found.texts:,}"
            rows.append([run.title, name, f"{area.value:.2f} ({area.low:.2f} to {area.high:.2f})", verdict, counts])
    caption = (
        "The errors are those of the answer with no label given. AUROC is the chance that a right answer looks surer "
        "than a wrong one: 0.5 is guessing, and 1 is perfect. Intervals are 95%. The best signal comes first."
    )
    header = ["run", "signal", "AUROC", "verdict", "errors"]
    return Table("Which signal finds the model's errors?", header, rows, caption, "signals")
