"""The paper's tables, and ours, as plain cells."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

from uncttp.evaluation.results import MethodResult, Results, Score, ValidationResult
from uncttp.probing.categories import CATEGORIES, SETTINGS
from uncttp.reports.study import Run, model_name
from uncttp.reports.verdict import in_words, mean_and_std, primary

NO_VALUE = "–"


@dataclass(frozen=True)
class Table:
    name: str  # of its exported files
    title: str
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]


def evaluation_tables(runs: Sequence[Run]) -> list[Table]:
    evaluated = [(run, run.results) for run in runs if run.results and run.results.methods]
    tables = [_methods(evaluated), *_comparisons(evaluated), _validation(evaluated), _transfer(runs)]
    return [table for table in tables if table.rows]


Evaluated = Sequence[tuple[Run, Results]]


def _methods(evaluated: Evaluated) -> Table:
    scores = [{(result.shots, result.method): result for result in results.methods} for _, results in evaluated]
    by_model = defaultdict(list)
    for (run, _), of_run in zip(evaluated, scores, strict=True):
        by_model[run.model].append(of_run)
    averaged = {model: some for model, some in by_model.items() if len(some) > 1}
    rows = []
    for key in sorted(dict.fromkeys(key for of_run in scores for key in of_run), key=lambda key: key[0]):
        averages = [
            f"{100 * fmean(s[key].mean for s in some):.1f}" if all(key in s for s in some) else NO_VALUE
            for some in averaged.values()
        ]
        rows.append([key[1], key[0], *(_cell(of_run.get(key)) for of_run in scores), *averages])
    header = ["method", "shots", *(run.title for run, _ in evaluated), *(f"average, {m}" for m in averaged)]
    caption = "Percent right: mean (standard deviation) over the seeds. Shots are examples for each label."
    return Table("table-1", "Table 1. Test accuracy", caption, header, rows)


def _cell(score: Score | None) -> str:
    return mean_and_std(score) if score else NO_VALUE


def _comparisons(evaluated: Evaluated) -> Iterator[Table]:
    header = ["method", "shots", "against random, in points", "p", "macro-F1", "answered", "no label", "topped up"]
    caption = (
        "Intervals are 95%, and count the chance in both the test texts and the example sets. Each p has Holm's "
        "correction, except that of ttp-uncertain, the primary comparison. The counts are over all seeds: a reply "
        "with no label is wrong, a call without a reply is left out, and topped-up examples are random ones."
    )
    for number, (run, results) in enumerate(evaluated, 1):
        rows = list(map(_comparison, results.methods))
        yield Table(f"against-random-{number}", f"Is it real? {run.title}", caption, header, rows)


def _comparison(result: MethodResult) -> list[object]:
    difference = None if result.group == "random" else result.vs_random
    p = difference.p_adjusted if difference else None
    return [
        result.method + (f" [{result.category}]" if result.category else ""),
        result.shots,
        in_words(difference) if difference else NO_VALUE,
        NO_VALUE if p is None else "< 0.001" if p < 0.001 else f"{p:.3f}",
        f"{100 * result.macro_f1:.1f}",
        f"{sum(result.answered):,} of {result.texts * len(result.answered):,}",
        result.failed,
        sum(result.topped_up),
    ]


def _validation(evaluated: Evaluated) -> Table:
    scores = [{(score.shots, score.group): score for score in results.validation} for _, results in evaluated]

    def cell(score: ValidationResult | None) -> str:
        if score is None:
            return NO_VALUE
        return _on_texts(score) + (", chosen" if score.chosen and score.group != "random" else "")

    rows = [
        [group.removeprefix("ttp-"), shots, *(cell(of_run.get((shots, group))) for of_run in scores)]
        for shots in sorted({shots for of_run in scores for shots, _ in of_run})
        for group in ["random", *(f"ttp-{category}" for category in CATEGORIES)]
    ]
    caption = (
        "Only the six uncertain categories compete. A dash is a category that is empty or was not scored. "
        "A race stops scoring a category once it falls behind, so n, the number of texts, may differ."
    )
    header = ["category", "shots", *(run.title for run, _ in evaluated)]
    return Table("table-5", "Table 5. Validation accuracy of each category", caption, header, rows)


def _on_texts(score: Score | None) -> str:
    return f"{mean_and_std(score)}, n={score.texts:,}" if score else NO_VALUE


def _validated(results: Results | None, shots: int, method: str) -> Score | None:
    if results is None:
        return None
    groups = {result.group for result in results.methods if (result.method, result.shots) == (method, shots)}
    return next((s for s in results.validation if s.group in groups and s.shots == shots), None)


def _transfer(runs: Sequence[Run]) -> Table:
    rows = []
    for run in runs:
        for given in run.transfers:
            texts = run.manifest.data["validation"].fingerprint
            same = (r.results for r in runs if r.results and r.manifest.data["validation"].fingerprint == texts)
            own = next((results for results in same if model_name(results.model) == model_name(given.model)), None)
            shots = result.shots if (result := primary(given)) else 1
            scores = (("random", given), ("ttp-uncertain", own), ("ttp-uncertain", given))
            cells = [_on_texts(_validated(results, shots, method)) for method, results in scores]
            rows.append([run.manifest.name, model_name(given.model), run.model, shots, *cells])
    header = ["data", "model", "other model", "shots", "random", "its own uncertain", "the other's uncertain"]
    caption = "Validation accuracy of a model, with examples from another model's categories."
    return Table("table-2", "Table 2. Transfer", caption, header, rows)


def answer_table(runs: Sequence[Run]) -> Table:
    rows: list[list[object]] = []
    for run in runs:
        answers = run.summary["answers"]
        rows += [[run.title, label, *(answers[s][label] for s in SETTINGS)] for label in run.manifest.task.labels]
        rows.append([run.title, "Failed", *(run.summary["no_answer"][s] for s in SETTINGS)])
    header = ["run", "answer", *(setting.replace("_", " ") for setting in SETTINGS)]
    caption = "How often each answer was given. Failed is a reply that named no label, or two."
    return Table("table-4", "Table 4. Answers under each setting", caption, header, rows)
