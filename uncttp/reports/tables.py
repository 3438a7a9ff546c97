"""The paper's tables, and ours, as plain cells."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean

from uncttp.files import slug
from uncttp.reports.fit.tables import cost_cells
from uncttp.reports.verdict import in_words, mean_and_std, p_value, percent
from uncttp.stats.results import PRIMARY, YARDSTICK, ZERO_SHOT, MethodResult, Results, Score, ValidationResult
from uncttp.store.run import Run
from uncttp.tables import NO_VALUE, Table, words


def evaluation_tables(runs: Sequence[Run]) -> list[Table]:
    evaluated = [(run, run.results) for run in runs if run.results and run.results.methods]
    tables = [_methods(evaluated), *_comparisons(evaluated), _validation(evaluated), _transfer(runs)]
    return [table for table in tables if table.rows]


Evaluated = Sequence[tuple[Run, Results]]


def _methods(evaluated: Evaluated) -> Table:
    scores = [{(result.shots, result.method): result for result in results.methods} for _, results in evaluated]
    by_model = defaultdict(list)
    for (run, _), of_run in zip(evaluated, scores, strict=True):
        by_model[slug(run.manifest.model.name) + (f" ({run.manifest.wording})" if run.manifest.wording else "")].append(
            of_run
        )
    averaged = {model: some for model, some in by_model.items() if len(some) > 1}
    rows = []
    for key in sorted(dict.fromkeys(key for of_run in scores for key in of_run), key=lambda key: key[0]):
        averages = [
            percent(fmean(s[key].mean for s in some)) if all(key in s for s in some) else NO_VALUE
            for some in averaged.values()
        ]
        rows.append([key[1], key[0], *(_cell(of_run.get(key)) for of_run in scores), *averages])
    header = ["method", "shots", *(run.title for run, _ in evaluated), *(f"average, {m}" for m in averaged)]
    caption = (
        "Each cell is the percent right: the mean over the seeds, and its standard deviation. Shots are examples for "
        "each label. This follows Table 1 of the Unc-TTP paper."
    )
    return Table("Test accuracy", header, rows, caption, "table-1")


def _cell(score: Score | None) -> str:
    return mean_and_std(score) if score else NO_VALUE


def _comparisons(evaluated: Evaluated) -> Iterator[Table]:
    header = ["method", "shots", "against random, in points", "p", "macro-F1", "answered", "no label", "topped up"]
    header += ["tokens a text", "for 1,000 texts"]
    caption = (
        "Intervals are 95%, and count the chance in both the test texts and the example sets. Each p has Holm's "
        "correction, except that of ttp-uncertain, the primary comparison. The counts are over all seeds: a reply "
        "with no label is wrong, a call without a reply is left out, and topped-up examples are random ones."
    )
    for number, (run, results) in enumerate(evaluated, 1):
        rows = list(map(_comparison, results.methods))
        yield Table(f"Is it real? {run.title}", header, rows, caption, f"against-random-{number}", {"run": run.title})


def _comparison(result: MethodResult) -> list[object]:
    difference = None if result.contender == YARDSTICK else result.vs_random
    return [
        result.title,
        result.shots,
        in_words(difference) if difference else NO_VALUE,
        p_value(difference),
        percent(result.macro_f1),
        f"{sum(result.answered):,} of {result.texts * len(result.answered):,}",
        result.failed,
        sum(result.topped_up),
        *cost_cells(result),
    ]


def _validation(evaluated: Evaluated) -> Table:
    scores = [{(score.shots, score.contender): score for score in results.validation} for _, results in evaluated]

    def cell(score: ValidationResult | None) -> str:
        if score is None:
            return NO_VALUE
        return _on_texts(score) + (", chosen" if score.chosen and score.contender not in yardsticks else "")

    yardsticks = ZERO_SHOT, YARDSTICK
    categories = dict.fromkeys(f"ttp-{name}" for run, _ in evaluated for name in run.categorised.categories)
    rows = [
        [name.removeprefix("ttp-"), shots, *(cell(of_run.get((shots, name))) for of_run in scores)]
        for shots in sorted({shots for of_run in scores for shots, _ in of_run})
        for name in [*yardsticks, *categories]
        if any((shots, name) in of_run for of_run in scores)
    ]
    caption = (
        "Only the uncertain categories compete. One that is empty or was not scored has a dash, or no row. "
        "A race stops scoring a category once it falls behind, so n, the number of texts, may differ. "
        "This follows Table 5 of the Unc-TTP paper."
    )
    header = ["category", "shots", *(run.title for run, _ in evaluated)]
    return Table("Validation accuracy of each category", header, rows, caption, "table-5")


def _on_texts(score: Score | None) -> str:
    return f"{mean_and_std(score)}, n={score.texts:,}" if score else NO_VALUE


def _validated(results: Results | None, shots: int, method: str) -> Score | None:
    if results is None:
        return None
    names = {result.contender for result in results.methods if (result.method, result.shots) == (method, shots)}
    return next((s for s in results.validation if s.contender in names and s.shots == shots), None)


def _transfer(runs: Sequence[Run]) -> Table:
    rows = []
    for run in runs:
        for file in (file for file in run.result_files if file.is_transfer):
            given = file.results
            same = (
                r.results
                for r in runs
                if r.results and r.results.data.get("validation") == given.data.get("validation")
            )
            own = next((results for results in same if results.model == given.model), None)
            shots = given.primary.shots if given.primary else 1
            scores = ((YARDSTICK, given), (PRIMARY, own), (PRIMARY, given))
            cells = [_on_texts(_validated(results, shots, method)) for method, results in scores]
            rows.append([run.data_name, file.model_name, run.model_name, shots, *cells])
    header = ["data", "model", "other model", "shots", YARDSTICK, "its own uncertain", "the other's uncertain"]
    caption = (
        "Each cell is a model's validation accuracy, with its own examples or with those from another model's "
        "categories. This follows Table 2 of the Unc-TTP paper."
    )
    return Table("Transfer", header, rows, caption, "table-2")


def answer_table(runs: Sequence[Run]) -> Table:
    rows: list[list[object]] = []
    settings = list(dict.fromkeys(setting for run in runs for setting in run.categorised.answers))
    for run in runs:
        answers, unnamed = run.categorised.answers, run.categorised.no_answer
        for label in run.prompter.labels:
            rows.append([run.title, label, *(answers[s][label] if s in answers else NO_VALUE for s in settings)])
        rows.append([run.title, "Failed", *(unnamed.get(s, NO_VALUE) for s in settings)])
    header = ["run", "answer", *map(words, settings)]
    caption = (
        "Each cell counts how often an answer was given. Failed is a reply that named no label, or two. This follows "
        "Table 4 of the Unc-TTP paper."
    )
    return Table("Answers under each setting", header, rows, caption, "table-4")
