"""What a fit found, in plain words. The terminal and the page say the same."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from uncttp.data.task import fill
from uncttp.reports.console import dollars, shell
from uncttp.reports.fit import choice
from uncttp.reports.fit.mistakes import f1, weakest_first
from uncttp.reports.fit.promise import evidence
from uncttp.reports.listing import short
from uncttp.reports.verdict import compared, is_gain, percent
from uncttp.stats.results import MAJORITY, Estimate, Input, Results, Score, reads_the_model
from uncttp.tables import NO_VALUE

_WEAK_LABELS = 3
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


def listed(parts: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def beats_majority(results: Results) -> bool:
    """Whether a gain over always giving the commonest label is claimed."""
    chosen = results.result(results.chosen)
    return bool(chosen and is_gain(chosen.vs_majority) and results.beats_chance)


def headline(results: Results) -> str:
    chosen = results.winner
    assert chosen.score
    if chosen.method == MAJORITY:
        return "This classifier always gives the commonest label."
    scored = f"{percent(chosen.score.value)}% {metric_name(results)} on {tested_on(results)}"
    if not beats_majority(results):
        return f"{chosen.method} was chosen, but its {scored} is not clearly better than guessing."
    gain = chosen.vs_zero_shot
    over = f", {100 * gain.diff:.1f} points above zero-shot" if gain and is_gain(gain) else ""
    return f"Use {chosen.method}: {scored}{over}."


def what_it_is(results: Results) -> Iterator[str]:
    chosen = results.winner
    assert chosen.score
    low, high = percent(chosen.score.low), percent(chosen.score.high)
    yield f"With 95% confidence, its {metric_name(results)} on such texts is between {low}% and {high}%."
    if chosen.description:
        inputs = listed([_INPUTS[name] for name in chosen.inputs])
        yield fill(chosen.description, {"inputs": inputs, "asked": f"{chosen.share_asked or 0:.0%}"})
    if reads_the_model(chosen.inputs):
        price = f", and costs {cost_per_1000(chosen)} for 1,000 texts" if chosen.cost_per_1000 else ""
        yield f"It takes {chosen.tokens_per_text or 0:,.0f} prompt tokens for a text{price}."
    else:
        yield "It calls no language model."
    if results.threshold is not None:
        yield f"It says '{(results.metric or '')[3:]}' from a probability of {results.threshold:.2f} up."
    if results.unlabelled:
        yield f"It also learnt from {results.unlabelled:,} unlabelled texts."


def cautions(results: Results) -> Iterator[str]:
    """What a reader must know before relying on the score."""
    chosen, own = results.winner, choice.validated(results)
    if is_gain(chosen.vs_majority) and not results.beats_chance:
        yield "Its labels in a random order may score as well, so its lead over the commonest label shows no skill."
    if not results.folds and own and own.score and chosen.score and own.score.low > chosen.score.high:
        yield (
            f"Its test score is below the {percent(own.score.value)}% on held-out training texts, so the test texts "
            "may be unlike them."
        )
    if lost := chosen.rejected + chosen.failed:
        yield f"It gave {lost:,} test text(s) no label, and they count as wrong."
    if results.cut:
        yield f"{results.cut:,} test text(s) were too long for the language model, which read only their beginning."
    if unknown := results.unknown:
        listing = ", ".join(f"'{short(label)}'" for label in unknown.labels[:5]) + ", ..." * (len(unknown.labels) > 5)
        yield (
            f"{unknown.texts:,} more test text(s) have a label that training lacks ({listing}), and are not in the "
            f"score. Of those, {percent(unknown.marked / unknown.texts)}% went to review as unfamiliar."
        )


def weak_labels(results: Results) -> dict[str, tuple[str, str]]:
    """The weakest few that were not perfect, each with its name for a sentence, and its F1."""
    scores = [(label, f1(score)) for label, score in weakest_first(results).items() if score.texts]
    weak = scores[: min(_WEAK_LABELS, len(scores) - 1)]
    return {label: (short(label), f"{percent(score)}%") for label, score in weak if score < 1}


def details(results: Results, training_rows: int) -> Iterator[str]:
    """For the page alone."""
    chosen, promise = results.winner, results.promise
    if (learnt := results.learnt) is None:  # an earlier release did not store it
        learnt = training_rows - (promise.held_out.texts if promise and not promise.of_test else 0)
    aside = f", and {training_rows - learnt:,} more were set aside for the promise" * (learnt < training_rows)
    yield f"It learnt from {learnt:,} rows{aside}. No text was scored by a classifier that it helped to choose."
    if results.folds:
        yield (
            f"There were too few rows to spare a test. So each of {results.folds} parts was labelled by a whole fit to "
            "the others, which chose its own method. The saved classifier has learnt from all the parts."
        )
    if chosen.micro_f1 is not None:
        yield (
            f"A text may have several labels. Micro-F1 is {percent(chosen.micro_f1)}%, macro-F1 is "
            f"{percent(chosen.macro_f1)}%, and {percent(chosen.mean)}% of the sets are right as a whole."
        )
    if chosen.vs_majority:
        yield f"{compared('It', chosen.vs_majority, 'always giving the commonest label')}."
    if results.embedding_models:
        yield f"It embeds texts with {' and with '.join(results.embedding_models)}."
    if promise:
        yield from evidence(promise)
    if promise and results.unfamiliar is not None:
        yield f"{percent(results.unfamiliar)}% of the test texts were unfamiliar, and such texts always go to review."
    if results.reliability:
        yield (
            f"Its confidence was off by {percent(results.reliability.ece)} points on average on the test texts "
            "(the expected calibration error)."
        )


def next_steps(folder: Path) -> dict[str, str]:
    return {
        "label new texts": shell("predict", folder, "FILE"),
        "serve it over HTTP": shell("serve", folder),
        "ship it": shell("export", folder, out="FOLDER"),
        "check it on new labels": shell("score", folder, "FILE"),
    }
