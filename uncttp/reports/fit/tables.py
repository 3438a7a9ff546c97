"""A fit's results as plain cells."""

from uncttp.reports.fit.verdict import cost_per_1000, metric_name, with_interval
from uncttp.reports.verdict import in_words, percent
from uncttp.stats.results import Difference, MethodResult, Results, Score
from uncttp.tables import NO_VALUE, Table

_MOST_CONFUSIONS = 50


def cost_cells(score: Score) -> list[str]:
    tokens = NO_VALUE if score.tokens_per_text is None else f"{score.tokens_per_text:,.0f}"
    return [tokens, cost_per_1000(score)]


def _name(result: MethodResult, results: Results) -> str:
    return result.title + " (chosen)" * (result.method == results.chosen)


def _title(results: Results) -> str:
    kind = "Cross-validated" if results.folds else "Test"
    return f"{kind} {metric_name(results)} on {results.methods[0].texts:,} texts, in percent"


def overview(results: Results) -> Table:
    rows = [[_name(result, results), with_interval(result.score), *cost_cells(result)] for result in results.methods]
    untested = {score.method or "" for score in results.validation} - {result.method for result in results.methods}
    caption = f"Dropped on validation, and not tested: {', '.join(sorted(untested))}." if untested else ""
    return Table(_title(results), ["method", "score (95% interval)", "tokens a text", "for 1,000"], rows, caption)


def methods(results: Results) -> Table:
    def against(difference: Difference | None) -> str:
        return in_words(difference) if difference else NO_VALUE

    brief = overview(results)
    rows = [
        [*row, against(result.vs_zero_shot), against(result.vs_no_model)]
        for row, result in zip(brief.rows, results.methods, strict=True)
    ]
    caption = (
        "The choice was made before the test, so another method may score higher here by luck. Differences are paired, "
        f"in points. All but those of the chosen method have Holm's correction. {brief.caption}"
    )
    header = [*brief.header, "against zero-shot", f"against {results.no_model} (no model call)"]
    return Table(brief.title, header, rows, caption.strip(), "methods")


def per_label(results: Results) -> Table:
    chosen = results.result(results.chosen)
    scores = sorted(
        chosen.per_label.items() if chosen else (),
        key=lambda entry: (not entry[1].texts, entry[1].precision + entry[1].recall),
    )
    rows = [
        [label, *(percent(share) if s.texts else NO_VALUE for share in (s.precision, s.recall)), f"{s.texts:,}"]
        for label, s in scores
    ]
    header, caption = ["label", "precision", "recall", "test texts"], "In percent. The weakest label comes first."
    return Table(f"Each label, with {results.chosen}", header, rows, caption, "labels")


def confusions(results: Results) -> Table:
    found = chosen.confusions if (chosen := results.result(results.chosen)) else []
    rows = [
        [one.label or "(no label)", one.answer or "(no label)", f"{one.count:,}"] for one in found[:_MOST_CONFUSIONS]
    ]
    more = f" These are {len(rows)} of {len(found):,} kinds. All are in results.json." if len(found) > len(rows) else ""
    caption = f"The commonest mistakes on the test texts come first.{more}"
    return Table(f"Confusions of {results.chosen}", ["label", "taken for", "texts"], rows, caption, "confusions")


def contest(results: Results) -> Table:
    winner = results.result(results.chosen)
    rows = [
        [
            score.method or "",
            score.contender + (f", {score.shots}-shot" if score.shots else ""),
            with_interval(score.score),
            f"{score.texts:,}",
            *cost_cells(score),
            "chosen" if winner and score.chosen and score.method == winner.method else "dropped" * score.dropped,
        ]
        for score in results.validation
    ]
    caption = (
        "Each contender labelled training texts that it had not learnt from. One that calls the model was dropped once "
        "it was unlikely to win. The one that reads the most was chosen, unless another was shown to be better, "
        "or to be as good and cheaper."
    )
    header = ["method", "contender", metric_name(results), "texts", "tokens a text", "for 1,000", "outcome"]
    return Table("How the choice was made", header, rows, caption, "contest")
