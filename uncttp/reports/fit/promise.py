"""A promise in plain words. The terminal and the page say the same."""

from collections.abc import Iterator

from uncttp.messages import option
from uncttp.reports.fit.limits import to_review
from uncttp.reports.verdict import percent
from uncttp.stats.results import PROMISED, Answered, Promise


def headline(promise: Promise) -> str:
    limit = f"{100 * promise.max_error:g}%"
    if promise.threshold is None:
        return f"uncttp cannot certify an error of at most {limit}."
    which = f"with a confidence of {promise.threshold:g} or more" if promise.threshold else "to familiar texts"
    return f"Answers {which} are wrong at most {limit} of the time, with {PROMISED:.0%} confidence."


def conclusions(promise: Promise) -> Iterator[str]:
    if promise.threshold is None:
        yield from (_advice(promise), "Until then, predict marks every text for review.")
        return
    counts = promise.test if promise.test and promise.test.texts else promise.held_out
    yield f"The rest go to review: about {to_review(counts):.0%} of the texts."
    yield "This holds only for texts like the labelled ones."
    if not promise.of_test and (test := promise.test) and test.wrong:
        from scipy import special  # slow to import, and a probe never needs it

        if special.bdtrc(test.wrong - 1, test.answered, promise.max_error) < 0.01:
            yield (
                f"On the test texts, {percent(test.wrong / test.answered)}% of the answers were wrong. That is more "
                "than chance explains, so they seem to be unlike the training texts."
            )


def evidence(promise: Promise) -> Iterator[str]:
    if promise.threshold is None:
        return
    source = "texts of the test file" if promise.of_test else "training rows that were set aside"
    yield f"The promise was certified on {promise.held_out.texts:,} {source}. Of those, {_outcome(promise.held_out)}."
    if promise.test and promise.test.texts:
        yield f"Of the {'other ' * promise.of_test}test texts, {_outcome(promise.test)}."


def _outcome(counts: Answered) -> str:
    wrong = f", and {percent(counts.wrong / counts.answered)}% of those wrongly" if counts.answered else ""
    return f"{percent(counts.answered / counts.texts)}% were answered{wrong}"


def _advice(promise: Promise) -> str:
    if promise.rows_needed is None:
        return "A classifier that gives every text the same label vouches for none."
    if promise.least_error is None:
        where = "in the test file" if promise.of_test else "in all"
        return f"There are too few labels. About {promise.rows_needed:,} labelled rows {where} would do."
    return (
        f"Even the surest answers were wrong {percent(promise.least_error)}% of the time. It takes a larger "
        f"{option('max_error')}, or a better classifier. One that made no mistake would need {promise.rows_needed:,} "
        "labelled rows."
    )
