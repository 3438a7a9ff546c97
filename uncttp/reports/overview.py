"""Many runs in one table. The page opens with it, and the terminal prints nothing else."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from uncttp.messages import visible
from uncttp.probing.ttp import Ttp
from uncttp.probing.ttp_summary import TtpSummary
from uncttp.reports.fit.verdict import cost_per_1000, metric_name, with_interval
from uncttp.reports.verdict import in_words, percent
from uncttp.stats.results import PRIMARY, YARDSTICK, ZERO_SHOT, Results
from uncttp.store.manifest import FIT, PROBE
from uncttp.store.run import Run
from uncttp.tables import NO_VALUE, Table


def told_apart(runs: Sequence[Run]) -> list[Run]:
    """Each run once. Those of one data set and model are known by their folders too."""
    runs = list({run.path.resolve(): run for run in runs}.values())
    repeats, seen = Counter(run.title for run in runs), Counter[str]()
    for run in runs:
        if repeats[run.title] > 1:
            run.model_name += f" ({visible(run.path.resolve().name)})"
        seen[run.title] += 1
        if seen[run.title] > 1:
            run.model_name += f" ({seen[run.title]})"
    return runs


class Kinds(NamedTuple):
    fits: list[Run]
    experiments: list[Run]  # probed for categories, and perhaps evaluated
    uncategorised: list[Run]  # such as probes of texts without labels


def by_kind(runs: Sequence[Run]) -> Kinds:
    kinds = Kinds([], [], [])
    for run in runs:
        if run.manifest.kind == FIT:
            kinds.fits.append(run)
        elif run.manifest.kind == PROBE:
            (kinds.experiments if isinstance(run.protocol, Ttp) else kinds.uncategorised).append(run)
    return kinds


def fit_overview(fits: Sequence[Run]) -> Table:
    rows = []
    for run in fits:
        if (results := run.results) and (chosen := results.result(results.chosen)):
            scored = [metric_name(results), with_interval(chosen.score), f"{chosen.texts:,}"]
            rows.append([run.title, chosen.method, *scored, cost_per_1000(chosen)])
    header = ["fit", "chosen", "metric", "score (95% interval)", "test texts", "for 1,000"]
    return Table("Fits", header, rows, "Each on its own test texts, in percent.")


def overview(runs: Sequence[Run]) -> Table:
    rows = []
    for run in runs:
        probed = run.summary if isinstance(run.summary, TtpSummary) and run.summary.categorised else None
        uncertain = f"{probed.groups['uncertain'] / probed.categorised:.0%}" if probed else NO_VALUE
        uncertain += " (not informative)" if probed and probed.informative is False else ""
        rows.append([run.title, uncertain, *_accuracies(run.results)])
        rows += [[file.title, NO_VALUE, *_accuracies(file.results)] for file in run.result_files if file.is_transfer]
    caption = (
        "The share of probed texts that were uncertain, and the percent of test texts that each method got right. "
        "Intervals are 95%. They are not widened for the number of runs, so one run in twenty may differ by chance."
    )
    if any("informative" in str(row[1]) for row in rows):
        caption += " A probe is not informative if the model repeats any label that it is given."
    header = ["run", "uncertain texts", "shots", ZERO_SHOT, YARDSTICK, PRIMARY, "against random, in points"]
    return Table("Overview", header, rows, caption, "overview")


def _accuracies(results: Results | None) -> list[object]:
    methods, primary = {r.key: r for r in results.methods} if results else {}, results and results.primary
    shots = primary.shots if primary else next((shots for _, shots in methods if shots), 0)
    scores = (methods.get(key) for key in ((ZERO_SHOT, 0), (YARDSTICK, shots), (PRIMARY, shots)))
    means = [percent(score.mean) if score else NO_VALUE for score in scores]
    return [shots or NO_VALUE, *means, in_words(primary.vs_random) if primary else NO_VALUE]
