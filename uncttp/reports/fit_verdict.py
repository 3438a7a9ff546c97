"""What a fit found, in plain words. The terminal and the page say the same."""

from uncttp.evaluation.results import (
    MAJORITY,
    ZERO_SHOT,
    Difference,
    Estimate,
    MethodResult,
    Results,
    Score,
    reads_the_model,
)
from uncttp.reports.console import dollars
from uncttp.reports.verdict import in_words, is_clear, percent
from uncttp.tables import NO_VALUE

_INPUTS = {
    "tfidf": "the text's words",
    "embedding": "the text's embedding",
    "hidden": "the model's hidden state",
    "answer": "the model's answer",
}
_PROMPTS = {
    MAJORITY: "It gives every text the commonest label.",
    ZERO_SHOT: "It asks the model, with no examples.",
    "random": "It asks the model, with fixed examples that were drawn at random.",
    "ttp-uncertain": "It asks the model, with fixed examples that the model wavered on.",
    "nearest": "It asks the model, with the training texts that are nearest to each text as examples.",
}


def metric_name(results: Results) -> str:
    metric = results.metric or "accuracy"
    return f"F1 of {metric[3:]}" if metric.startswith("f1:") else metric.replace("f1", "F1")


def with_interval(score: Estimate | None) -> str:
    return f"{percent(score.value)} ({percent(score.low)} to {percent(score.high)})" if score else ""


def cost_per_1000(score: Score) -> str:
    return NO_VALUE if score.cost_per_1000 is None else dollars(float(f"{score.cost_per_1000:.3g}"))


def asks(result: MethodResult) -> bool:
    return reads_the_model(result.inputs)


def _is_gain(difference: Difference | None) -> bool:
    return difference is not None and difference.diff > 0 and is_clear(difference)


def beats_majority(results: Results) -> bool:
    """Whether a gain over always giving the commonest label is claimed."""
    chosen = results.result(results.chosen)
    return bool(chosen and _is_gain(chosen.vs_majority) and results.beats_chance)


def headline(results: Results) -> str:
    chosen = results.result(results.chosen)
    assert chosen and chosen.score
    if chosen.method == MAJORITY:
        return "No method did clearly better than always giving the commonest label."
    scored = f"{percent(chosen.score.value)}% {metric_name(results)} on {chosen.texts:,} test texts"
    if not beats_majority(results):
        return f"{chosen.method} was chosen, but its {scored} is not clearly better than guessing."
    gain = chosen.vs_zero_shot
    over = f", {100 * gain.diff:.1f} points above zero-shot" if gain and _is_gain(gain) else ""
    return f"Use {chosen.method}: {scored}{over}."


def conclusions(results: Results) -> list[str]:
    chosen = results.result(results.chosen)
    assert chosen
    lines = [f"{_described(chosen)} Its {metric_name(results)}, with a 95% interval, is {with_interval(chosen.score)}."]
    if results.threshold is not None:
        lines.append(f"It says '{(results.metric or '')[3:]}' from a probability of {results.threshold:.2f} up.")
    if chosen.vs_zero_shot:
        lines.append(f"Against zero-shot, in points. {in_words(chosen.vs_zero_shot).capitalize()}.")
    if chosen.vs_majority and (results.beats_chance or not _is_gain(chosen.vs_majority)):
        lines.append(f"Against always giving the commonest label. {in_words(chosen.vs_majority).capitalize()}.")
    elif chosen.vs_majority:
        lines.append(
            "Its labels would score as well in a random order, so its lead over the commonest label is no gain."
        )
    lines += _worth_of_the_model(results, chosen)
    validated = next((one.score for one in results.validation if one.chosen and one.method == chosen.method), None)
    if validated and chosen.score and validated.low > chosen.score.high:
        lines.append(
            f"On held-out training texts it scored {with_interval(validated)}, so the test texts may be unlike them."
        )
    if lost := chosen.rejected + chosen.failed:
        lines.append(f"It gave {lost:,} test text(s) no label, and they count as wrong.")
    if results.reliability:
        lines.append(
            f"Its confidence was off by {percent(results.reliability.ece)} points on average on the test texts "
            "(the expected calibration error)."
        )
    return lines


def _described(result: MethodResult) -> str:
    if result.method in _PROMPTS:
        return _PROMPTS[result.method]
    if result.method == "cascade":
        return (
            "A head that makes no call answers what it is sure of, and the model is asked about the rest: "
            f"{result.share_asked or 0:.0%} of the test texts."
        )
    *first, last = [_INPUTS[name] for name in result.inputs]
    return f"It is a linear head on {' and '.join(filter(None, [', '.join(first), last]))}."


def _worth_of_the_model(results: Results, chosen: MethodResult) -> list[str]:
    if not asks(chosen):
        if not any(score.share_asked or score.tokens_per_text for score in results.validation):
            return ["It makes no call. No method that asks a language model was tried."]
        return [
            "The language model adds nothing here: no method that calls it did clearly better on validation. "
            "This one makes no call."
        ]
    price = f", and {cost_per_1000(chosen)} for 1,000" if chosen.cost_per_1000 else ""
    lines = [f"It takes {chosen.tokens_per_text or 0:,.0f} prompt tokens for a text{price}."]
    if (gain := chosen.vs_no_model) and results.no_model != MAJORITY:
        lines.append(f"Against {results.no_model}, the best method with no model call. {in_words(gain).capitalize()}.")
        if not _is_gain(gain):
            lines.append(
                "So the test does not show that the language model adds anything, though validation favoured it."
            )
    return lines
