"""A promise in plain words. The terminal and the page say the same."""

from uncttp.evaluation.results import PROMISED, Answered, Promise
from uncttp.messages import option
from uncttp.reports.verdict import percent


def headline(promise: Promise) -> str:
    limit = f"{100 * promise.max_error:g}%"
    if promise.threshold is None:
        return f"uncttp cannot certify an error of at most {limit}."
    return (
        f"Answers with a confidence of {promise.threshold:g} or more are wrong at most {limit} of the time, "
        f"with {PROMISED:.0%} confidence."
    )


def conclusions(promise: Promise) -> list[str]:
    if promise.threshold is None:
        return [_advice(promise), "Until then, predict marks every text for review."]
    lines = [
        "predict marks the rest for review. This holds only for texts like the labelled ones.",
        f"Of {promise.held_out.texts:,} held-out texts that fitted nothing, {_outcome(promise.held_out)}.",
    ]
    if test := promise.test:
        from scipy import special  # slow to import, and a probe never needs it

        lines.append(f"Of the test texts, {_outcome(test)}.")
        if test.wrong and special.bdtrc(test.wrong - 1, test.answered, promise.max_error) < 0.01:
            lines.append("That is more than chance explains, so the test texts seem to be unlike the training texts.")
    return lines


def _outcome(counts: Answered) -> str:
    wrong = f", and {percent(counts.wrong / counts.answered)}% of those wrongly" if counts.answered else ""
    return f"{percent(counts.answered / counts.texts)}% were answered{wrong}"


def _advice(promise: Promise) -> str:
    if promise.least_error is None:
        return f"There are too few labels. About {promise.rows_needed:,} labelled rows in all would do."
    return (
        f"Even the surest answers were wrong {percent(promise.least_error)}% of the time. It takes a larger "
        f"{option('max_error')}, or a better classifier. One that made no mistake would need {promise.rows_needed:,} "
        "labelled rows."
    )
