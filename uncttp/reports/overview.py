"""Many runs in one table. The page opens with it."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from uncttp.files import digest
from uncttp.messages import visible
from uncttp.probing.ttp import Ttp
from uncttp.probing.ttp_summary import TtpSummary
from uncttp.reports.fit.choice import tried_the_model
from uncttp.reports.fit.verdict import cost_per_1000, metric_name, with_interval
from uncttp.reports.listing import Cell
from uncttp.reports.verdict import in_words, percent
from uncttp.stats.results import PRIMARY, YARDSTICK, ZERO_SHOT, Pick, Results
from uncttp.store.manifest import FIT, PROBE
from uncttp.store.run import Run
from uncttp.tables import NO_VALUE, Table

BEST = " (best)"
PICKED = ["prompt", "validation", "test", "for 1,000 texts"]  # the columns that `picked` fills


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
    rows, costs = [], any(tried_the_model(run.results) for run in fits if run.results)
    for run in fits:
        if results := run.results:
            chosen = results.winner
            scored = [metric_name(results), with_interval(chosen.score), f"{chosen.texts:,}"]
            rows.append([linked(run), chosen.method, *scored, *[cost_per_1000(chosen)] * costs])
    header = ["fit", "chosen", "metric", "score (95% interval)", "test texts", *["for 1,000 texts"] * costs]
    return Table("Fits", header, rows, "Each is scored on its own test texts, in percent.", "fits")


def anchor(run: Run) -> str:
    """The id of a run's card."""
    return f"run-{digest(run.title)}"


def linked(run: Run, mark: str = "") -> Cell:
    return Cell(run.title + mark, link=anchor(run))


class Standing(NamedTuple):
    run: Run
    pick: Pick | None  # what `select` takes
    is_best: bool  # among several runs on the same validation texts


def standings(runs: Sequence[Run]) -> list[Standing]:
    """The runs of each data set, the best first. Validation decides, so that the best one's test score stays fair."""
    by_data: dict[object, list[tuple[Run, Pick | None]]] = defaultdict(list)
    for run in runs:
        data = run.results.data.get("validation", run) if run.results else None
        by_data[data].append((run, run.results.best_set() if run.results else None))

    def merit(entry: tuple[Run, Pick | None]) -> tuple[float, float, float]:
        pick = entry[1]
        return (-pick.merit[0], pick.tested.cost_per_1000 or 0, pick.tested.tokens_per_text or 0) if pick else (1, 0, 0)

    return [
        Standing(run, pick, pick is not None and place == 0 and len(some) > 1)
        for some in by_data.values()
        for place, (run, pick) in enumerate(sorted(some, key=merit))
    ]


def overview(runs: Sequence[Run]) -> Table:
    rows = []
    for run, pick, is_best in standings(runs):
        probed = run.summary if isinstance(run.summary, TtpSummary) and run.summary.categorised else None
        uncertain = f"{probed.groups['uncertain'] / probed.categorised:.0%}" if probed else NO_VALUE
        uncertain += " (not informative)" if probed and probed.informative is False else ""
        rows.append([linked(run, BEST * is_best), *picked(pick), uncertain, *_accuracies(run.results)])
        for file in (file for file in run.result_files if file.is_transfer):
            rows.append([file.title, *picked(file.results.best_set()), NO_VALUE, *_accuracies(file.results)])
    caption = (
        "Each run's prompt is the one that did best on validation, and the runs of a data set are in that order. "
        "Scores are the percent of texts that were right, and those of the three methods are on the test. Intervals "
        "are 95%. They are not widened for the number of runs, so one run in twenty may differ by chance."
    )
    header = ["run", *PICKED, "uncertain texts", "shots", ZERO_SHOT, YARDSTICK, PRIMARY, "against random, in points"]
    if any("informative" in str(row[1 + len(PICKED)]) for row in rows):
        caption += " A probe is not informative if the model repeats any label that it is given."
    return Table("Overview", header, rows, caption, "overview")


def picked(pick: Pick | None) -> list[str]:
    if pick is None:
        return [NO_VALUE] * len(PICKED)
    tested = pick.tested
    tokens = NO_VALUE if tested.tokens_per_text is None else f"{1000 * tested.tokens_per_text:,.0f} tokens"
    cost = cost_per_1000(tested) if tested.cost_per_1000 else tokens
    return [tested.method, percent(pick.on_validation[0]), percent(pick.on_test[0]), cost]


def _accuracies(results: Results | None) -> list[object]:
    methods, primary = {r.key: r for r in results.methods} if results else {}, results and results.primary
    shots = primary.shots if primary else next((shots for _, shots in methods if shots), 0)
    scores = (methods.get(key) for key in ((ZERO_SHOT, 0), (YARDSTICK, shots), (PRIMARY, shots)))
    means = [percent(score.mean) if score else NO_VALUE for score in scores]
    return [shots or NO_VALUE, *means, in_words(primary.vs_random) if primary else NO_VALUE]
