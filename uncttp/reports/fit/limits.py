"""How many texts go to review: under the fit as it is, and under each limit on errors that it might promise."""

from collections.abc import Iterator

from uncttp.messages import option
from uncttp.reports.verdict import percent
from uncttp.stats.results import Answered, Limit, Results
from uncttp.tables import NO_VALUE, Table


def to_review(counts: Answered) -> float:
    return 1 - counts.answered / counts.texts


def with_the_promise(results: Results) -> list[Limit]:
    """The limit that was asked for stands in place of its forecast."""
    limits = {one.max_error: one for one in results.limits}
    if (promise := results.promise) and promise.test:
        limits[promise.max_error] = Limit(promise.max_error, promise.threshold, promise.test, promise.of_test)
    return [one for _, one in sorted(limits.items()) if one.test.texts]


def table(results: Results) -> Table:
    rows = []
    for one in with_the_promise(results):
        if results.promise and results.promise.max_error == one.max_error:
            standing = "not certified" if one.threshold is None else "promised"
        else:
            standing = "out of reach" if one.threshold is None else "estimate"
        rows.append(
            [
                f"{100 * one.max_error:g}%",
                f"{percent(to_review(one.test))}%",
                f"{percent(one.test.wrong / one.test.answered)}%" if one.test.answered else NO_VALUE,
                NO_VALUE if one.threshold is None else f"{one.threshold:g}",
                f"{one.test.texts:,}",
                standing,
            ]
        )
    header = ["limit on errors", "sent to review", "wrong among the rest", "threshold", "test texts", "standing"]
    return Table("What each limit on errors would send to review", header, rows, " ".join(_caption(results)), "limits")


def _caption(results: Results) -> Iterator[str]:
    yield (
        f"An estimate is not a promise. A fit with {option('max_error')} certifies a limit, and with few labels it may "
        "send far more to review. Each threshold on the confidence leaves the margin that a promise needs."
    )
    limits = with_the_promise(results)
    if results.folds:
        yield (
            "With so few rows, the same texts set the thresholds and measure them, so the figures are hopeful. Up to "
            "5% more go to review as unfamiliar."
        )
    else:
        sources = {True: "the other half of the test file", False: "held-out training texts"}
        used = " or on ".join(dict.fromkeys(sources[one.of_test] for one in limits))
        yield f"It was set on {used}, and the shares are of test texts. Unfamiliar texts go to review too."
    if results.winner.micro_f1 is not None:
        yield "A text counts as an error unless its whole set of labels is right."
    if any(one.threshold is None for one in limits):
        yield "A limit is out of reach if it is unlikely to be certified, and then every text goes to review."


def without_a_promise(results: Results) -> Iterator[str]:
    if results.unfamiliar is not None and results.winner.inputs:
        yield f"Only unfamiliar texts go to review, as {percent(results.unfamiliar)}% of the test texts did."
    reachable = [one for one in results.limits if one.threshold is not None and one.test.texts]
    # The one to name is the loosest that the classifier does not meet already.
    biting = [one for one in reachable if one.max_error < 1 - results.winner.mean]
    if limit := biting[-1] if biting else next(iter(reachable), None):
        yield (
            f"A promise of at most {limit.max_error:.0%} errors ({option('max_error', limit.max_error)}) would send "
            f"about {to_review(limit.test):.0%} of the texts to review."
        )
    elif results.limits:
        loosest = results.limits[-1].max_error
        yield f"Even a promise of at most {loosest:.0%} errors would take more labels, or a better classifier."
