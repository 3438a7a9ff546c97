"""Which sign of doubt finds the model's mistakes, on the texts of each probe."""

from collections.abc import Callable, Iterable, Sequence

from uncttp.probing.prompts import Prompter
from uncttp.probing.repeats import texts_for
from uncttp.probing.ttp import Probe
from uncttp.stats.results import Estimate, Signals
from uncttp.store.run import Run
from uncttp.tables import Table

_MOST_TEXTS = 5000
_USEFUL = 0.6  # the AUROC that an interval must rule out before a signal is written off


Rank = Callable[[Iterable[Probe], Prompter], Signals]


def signal_table(runs: Sequence[Run], ranked: Rank) -> Table:
    rows: list[list[object]] = []
    for run in runs:
        found = ranked(run.rows(texts_for(_MOST_TEXTS, run.categorised.instances)), run.prompter)
        for name, area in found.areas.items():
            interval = f"{area.value:.2f} ({area.low:.2f} to {area.high:.2f})"
            rows.append([run.title, name, interval, _verdict(area), f"{found.errors:,} of {found.texts:,}"])
    caption = (
        "The errors are those of the answer with no label given. AUROC is the chance that a right answer looks surer "
        "than a wrong one: 0.5 is guessing, and 1 is perfect. Intervals are 95%. The best signal comes first."
    )
    header = ["run", "signal", "AUROC", "verdict", "errors"]
    return Table("Which signal finds the model's errors?", header, rows, caption, "signals")


def _verdict(area: Estimate) -> str:
    if area.low > 0.5:
        return "finds errors"
    if area.high < 0.5:
        return "misleads"
    return "little or no better than chance" if area.high < _USEFUL else "too few texts to tell"
