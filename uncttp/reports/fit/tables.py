"""A fit's results as plain cells."""

from uncttp.reports.fit.choice import tried_the_model
from uncttp.reports.fit.verdict import cost_per_1000, metric_name, with_interval
from uncttp.reports.verdict import in_words
from uncttp.stats.results import Results, Score
from uncttp.tables import NO_VALUE, Table

_COSTS = ["tokens a text", "for 1,000 texts"]


def cost_cells(score: Score) -> list[str]:
    tokens = NO_VALUE if score.tokens_per_text is None else f"{score.tokens_per_text:,.0f}"
    return [tokens, cost_per_1000(score)]


def methods(results: Results) -> Table:
    """A column that would be empty, or all zero for want of a model, is left out."""
    tested = sorted(results.methods, key=lambda result: -result.score.value if result.score else 0)
    differences = {
        "against zero-shot": [result.vs_zero_shot for result in tested],
        f"against {results.no_model} (no model call)": [result.vs_no_model for result in tested],
    }
    differences = {name: some for name, some in differences.items() if any(some)}
    costs = tried_the_model(results)
    rows = [
        [
            result.title + " (chosen)" * (result.method == results.chosen),
            with_interval(result.score),
            *cost_cells(result) * costs,
            *(in_words(some[at]) if some[at] else NO_VALUE for some in differences.values()),
        ]
        for at, result in enumerate(tested)
    ]
    caption = (
        "The choice was made before the test, so another method may score higher here by luck. Differences are paired, "
        "in points. All but those of the chosen method have Holm's correction."
    )
    if untested := {score.method or "" for score in results.validation} - {result.method for result in tested}:
        caption += f" These were dropped on validation, and not tested: {', '.join(sorted(untested))}."
    kind = "Cross-validated" if results.folds else "Test"
    title = f"{kind} {metric_name(results)} on {tested[0].texts:,} texts, in percent"
    return Table(title, ["method", "score (95% interval)", *_COSTS * costs, *differences], rows, caption, "methods")


def contest(results: Results) -> Table:
    costs = tried_the_model(results)
    rows = [
        [
            score.method or "",
            score.contender + (f", {score.shots}-shot" if score.shots else ""),
            with_interval(score.score),
            f"{score.texts:,}",
            *cost_cells(score) * costs,
            "chosen" if score.chosen and score.method == results.chosen else "dropped" * score.dropped,
        ]
        for score in results.validation
    ]
    caption = (
        "Each contender labelled training texts that it had not learnt from. The one that reads the most was chosen, "
        "unless another was shown to be better, or to be as good and cheaper."
    )
    caption += " One that calls the model was dropped once it was unlikely to win." * costs
    header = ["method", "contender", metric_name(results), "texts", *_COSTS * costs, "outcome"]
    return Table("How the choice was made", header, rows, caption, "contest")
