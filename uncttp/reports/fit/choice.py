"""Why a method was chosen, and what the language model is worth, in plain words."""

from collections.abc import Iterator

from uncttp.reports.verdict import compared, is_gain, percent
from uncttp.stats.results import MAJORITY, SMALLEST_GAIN, ZERO_SHOT, Results, Score, ValidationResult, reads_the_model


def validated(results: Results) -> ValidationResult | None:
    return next((one for one in results.validation if one.chosen and one.method == results.chosen), None)


def tried_the_model(results: Results) -> bool:
    return any(score.share_asked or score.tokens_per_text for score in results.validation)


def _value(score: Score) -> float:
    return score.score.value if score.score else score.mean


def reason(results: Results) -> str:
    """It names the strongest rival on validation. The test played no part."""
    own, named = validated(results), ((results.options or {}).get("evaluation") or {}).get("methods")
    others = [one for one in results.validation if one.chosen and one.method not in (results.chosen, MAJORITY)]
    others = [one for one in others if not named or one.method in named]
    if not (own and others):
        return "It is the only method that was tried."
    if not (rival := max((one for one in others if not one.dropped), key=_value, default=None)):
        return "It was chosen because the other methods fell behind it on held-out training texts."
    ours, theirs = (
        f"{percent(_value(one))}%" + f" of {one.texts:,}" * (own.texts != rival.texts) for one in (own, rival)
    )
    if _value(own) > _value(rival):
        figures = f"{ours}, against {theirs} for {rival.method}"
        return f"It was chosen because it did best on held-out training texts: {figures}."
    figures = f"on held-out training texts ({ours} against {theirs})"
    if (own.tokens_per_text or 0) < 0.95 * (rival.tokens_per_text or 0):
        return f"It was chosen because it costs less than {rival.method}, and came close to it {figures}."
    tested = results.result(rival.method)
    if tested and len(results.winner.inputs) < len(tested.inputs):
        return f"It was chosen because it is simpler than {rival.method}, and came close to it {figures}."
    return f"It was chosen because its closest rival, {rival.method}, was not clearly better {figures}."


def outscored(results: Results) -> Iterator[str]:
    top = max(results.methods, key=_value)
    if percent(_value(top)) != percent(_value(results.winner)):
        yield (
            f"The highest test score is that of {top.method}, {percent(_value(top))}%. The choice was made before the "
            "test, because choosing by the test would flatter the score."
        )


def comparisons(results: Results) -> Iterator[str]:
    chosen, plain = results.winner, results.result(ZERO_SHOT)
    if plain and chosen.vs_zero_shot:
        said = compared("It", chosen.vs_zero_shot, ZERO_SHOT)
        yield f"{said}{_at_a_cost(chosen, plain)}."
    if not reads_the_model(chosen.inputs):
        if tried_the_model(results):
            yield _doing_without_the_model(results)
    elif (gain := chosen.vs_no_model) and results.no_model != MAJORITY:
        yield f"{compared('It', gain, f'{results.no_model}, the best method with no call')}."
        if not is_gain(gain):
            yield "So the test does not show that the language model adds anything."


def _at_a_cost(own: Score, other: Score) -> str:
    ratio = (own.tokens_per_text or 0) / other.tokens_per_text if other.tokens_per_text else 0
    if ratio > 1.1:
        return f", with {ratio:.1f} times the tokens"
    return f", with {ratio:.0%} of the tokens" if 0.005 < ratio < 0.9 else ""


def _doing_without_the_model(results: Results) -> str:
    """Not to have shown a gain is one thing. That the model adds nothing is said only if a gain is ruled out."""
    gains = {one.method: one.vs_no_model for one in results.methods if reads_the_model(one.inputs)}
    if proven := [(method, gain) for method, gain in gains.items() if gain and is_gain(gain)]:
        method, gain = max(proven, key=lambda pair: pair[1].diff)
        said = compared(method, gain, results.winner.method)
        return f"Validation did not favour the language model, but the test does: {said}."
    leads = [(one, one.vs_chosen) for one in results.validation if one.vs_chosen]
    if not leads:
        return "No method that calls the language model did clearly better on validation, though one may be better."
    # A method that was dropped after a few texts has a wide interval, but it cannot gain more than there is room for.
    own = validated(results)
    room = 1 - own.score.low if own and own.score else 1.0
    hopeful = [(one, lead) for one, lead in leads if min(lead.high or 0, room) >= SMALLEST_GAIN]
    if not hopeful:
        return (
            f"The language model adds nothing here: validation rules out a gain of {100 * SMALLEST_GAIN:g} points "
            "or more for every method that was tried with it."
        )
    rival, lead = max(hopeful, key=lambda pair: (pair[1].diff > 0, pair[0].texts, pair[1].diff))
    figures = f"On {rival.texts:,} validation texts, {compared(rival.method or '', lead, results.winner.method)}."
    return figures if is_gain(lead) else f"There are too few rows to tell whether the language model helps. {figures}"
