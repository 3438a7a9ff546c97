"""What a fit found, in plain words. The terminal and the page say the same."""

from collections.abc import Iterator

from uncttp.data.task import fill
from uncttp.reports.console import dollars
from uncttp.reports.verdict import in_words, is_clear, percent
from uncttp.stats.results import (
    MAJORITY,
    SMALLEST_GAIN,
    Difference,
    Estimate,
    Input,
    MethodResult,
    Results,
    Score,
    reads_the_model,
)
from uncttp.tables import NO_VALUE

_INPUTS = {
    Input.WORDS: "the text's words",
    Input.EMBEDDING: "the text's embedding",
    Input.PASSAGES: "those of its passages",
    Input.SECOND: "a second embedding",
    Input.STATE: "the model's hidden state",
    Input.ANSWER: "the model's answer",
}


def metric_name(results: Results) -> str:
    return spelt_out(results.metric or "accuracy")


def spelt_out(metric: str) -> str:
    return f"F1 of {metric[3:]}" if metric.startswith("f1:") else metric.replace("f1", "F1")


def tested_on(results: Results) -> str:
    return f"{results.methods[0].texts:,} {'texts, by cross-validation' if results.folds else 'test texts'}"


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
        return "This classifier always gives the commonest label."
    scored = f"{percent(chosen.score.value)}% {metric_name(results)} on {tested_on(results)}"
    if not beats_majority(results):
        return f"{chosen.method} was chosen, but its {scored} is not clearly better than guessing."
    gain = chosen.vs_zero_shot
    over = f", {100 * gain.diff:.1f} points above zero-shot" if gain and _is_gain(gain) else ""
    return f"Use {chosen.method}: {scored}{over}."


def conclusions(results: Results) -> list[str]:
    chosen = results.result(results.chosen)
    assert chosen
    lines = [f"{_described(chosen)} Its {metric_name(results)}, with a 95% interval, is {with_interval(chosen.score)}."]
    lines += _about_the_score(results, chosen)
    if results.threshold is not None:
        lines.append(f"It says '{(results.metric or '')[3:]}' from a probability of {results.threshold:.2f} up.")
    if chosen.vs_zero_shot:
        lines.append(f"Against zero-shot, in points. {in_words(chosen.vs_zero_shot).capitalize()}.")
    if chosen.vs_majority and (results.beats_chance or not _is_gain(chosen.vs_majority)):
        lines.append(f"Against always giving the commonest label. {in_words(chosen.vs_majority).capitalize()}.")
    elif chosen.vs_majority:
        lines.append(
            "Its labels in a random order may score as well, so its lead over the commonest label shows no skill."
        )
    lines += _worth_of_the_model(results, chosen)
    validated = _on_validation(results, chosen)
    if not results.folds and validated and chosen.score and validated.low > chosen.score.high:
        lines.append(
            f"On held-out training texts it scored {with_interval(validated)}, so the test texts may be unlike them."
        )
    if lost := chosen.rejected + chosen.failed:
        lines.append(f"It gave {lost:,} test text(s) no label, and they count as wrong.")
    lines += _about_novelty(results)
    if results.reliability:
        lines.append(
            f"Its confidence was off by {percent(results.reliability.ece)} points on average on the test texts "
            "(the expected calibration error)."
        )
    return lines


def _about_the_score(results: Results, chosen: MethodResult) -> Iterator[str]:
    if chosen.micro_f1 is not None:
        yield (
            f"A text may have several labels. Micro-F1 is {percent(chosen.micro_f1)}, macro-F1 is "
            f"{percent(chosen.macro_f1)}, and {percent(chosen.mean)}% of the sets are right as a whole."
        )
    if results.folds:
        yield (
            f"There were too few rows to spare a test. So each of {results.folds} parts was labelled by a whole fit to "
            "the others, which chose its own method. The saved classifier has learnt from all the parts."
        )
    if results.embedding_models:
        yield f"It embeds texts with {' and with '.join(results.embedding_models)}."
    if results.unlabelled:
        yield f"It also learnt from {results.unlabelled:,} unlabelled texts."
    if results.cut:
        yield f"{results.cut:,} test text(s) were too long for the language model, which read only their beginning."


def _about_novelty(results: Results) -> Iterator[str]:
    if results.unfamiliar is not None:
        yield f"Texts unlike the training texts go to review, as {percent(results.unfamiliar)}% of the test texts did."
    if unknown := results.unknown:
        listing = ", ".join(f"'{label}'" for label in unknown.labels[:5]) + ", ..." * (len(unknown.labels) > 5)
        yield (
            f"{unknown.texts:,} more test text(s) have a label that training lacks ({listing}), and are not in the "
            f"score. Of those, {percent(unknown.marked / unknown.texts)}% went to review as unfamiliar."
        )


def _on_validation(results: Results, chosen: MethodResult) -> Estimate | None:
    return next((one.score for one in results.validation if one.chosen and one.method == chosen.method), None)


def _described(result: MethodResult) -> str:
    inputs = [_INPUTS[name] for name in result.inputs]
    listing = " and ".join(filter(None, [", ".join(inputs[:-1]), *inputs[-1:]]))
    return fill(result.description or "", {"inputs": listing, "asked": f"{result.share_asked or 0:.0%}"})


def _worth_of_the_model(results: Results, chosen: MethodResult) -> list[str]:
    if not asks(chosen):
        if not any(score.share_asked or score.tokens_per_text for score in results.validation):
            return ["It makes no call. No method that asks a language model was tried."]
        return [f"It makes no call. {_doing_without_the_model(results, chosen)}"]
    price = f", and {cost_per_1000(chosen)} for 1,000" if chosen.cost_per_1000 else ""
    lines = [f"It takes {chosen.tokens_per_text or 0:,.0f} prompt tokens for a text{price}."]
    if (gain := chosen.vs_no_model) and results.no_model != MAJORITY:
        lines.append(f"Against {results.no_model}, the best method with no model call. {in_words(gain).capitalize()}.")
        if not _is_gain(gain):
            lines.append("So the test does not show that the language model adds anything.")
    return lines


def _doing_without_the_model(results: Results, chosen: MethodResult) -> str:
    """Not to have shown a gain is one thing. That the model adds nothing is said only if a gain is ruled out."""
    if proven := [one for one in results.methods if asks(one) and _is_gain(one.vs_no_model)]:
        best = max(proven, key=lambda one: one.vs_no_model.diff if one.vs_no_model else 0)
        return (
            f"Validation did not favour the language model, but the test does: {best.method} against "
            f"{chosen.method}, in points. {in_words(best.vs_no_model).capitalize()}."
        )
    leads = [(one, one.vs_chosen) for one in results.validation if one.vs_chosen]
    if not leads:
        return "No method that calls the language model did clearly better on validation, though one may be better."
    # A method that was dropped after a few texts has a wide interval, but it cannot gain more than there is room for.
    own = _on_validation(results, chosen)
    room = 1 - own.low if own else 1.0
    hopeful = [(one, lead) for one, lead in leads if min(lead.high or 0, room) >= SMALLEST_GAIN]
    if not hopeful:
        return (
            f"The language model adds nothing here: validation rules out a gain of {100 * SMALLEST_GAIN:g} points "
            "or more for every method that was tried with it."
        )
    rival, lead = max(hopeful, key=lambda pair: (pair[1].diff > 0, pair[0].texts, pair[1].diff))
    figures = (
        f"On {rival.texts:,} validation texts, {rival.method} was {100 * lead.diff:+z.1f} points from {chosen.method}, "
        f"with a 95% interval from {100 * (lead.low or 0):+.1f} to {100 * (lead.high or 0):+.1f}."
    )
    return figures if _is_gain(lead) else f"There are too few rows to tell whether the language model helps. {figures}"
