"""A scoring in plain sentences: the score, what it rests on, and what to do next."""

from collections.abc import Iterator, Sequence

from uncttp.messages import option
from uncttp.scoring.summary import LabelRow, PromiseCheck, ScoreSummary, Standing
from uncttp.stats.results import Difference, Estimate

_SHOWN = 4  # labels


def headline(own: Standing, found: ScoreSummary) -> str:
    metric = f"F1 for '{found.metric[3:]}'" if found.metric.startswith("f1:") else found.metric.replace("f1", "F1")
    return f"The {metric} of {own.classifier} is {_within(own.score)} on {_count(found.texts, 'row')}."


def findings(own: Standing, found: ScoreSummary) -> Iterator[str]:
    """An empty line ends a paragraph."""
    if found.against and found.difference:
        yield f"That of {found.against.classifier} is {_within(found.against.score)} on the same rows."
        yield _compared(own, found.difference)
        shares = (f"{one.review / found.texts:.0%}" for one in (own, found.against))
        yield "It sends {} of the rows to review, and the other {}.".format(*shares)
    yield from _rows(own, found)
    yield ""
    if own.promise:
        yield from (_promise(own.promise), "")
    yield from _worse_labels(found.worse_labels) if found.against else _weak_labels(found.labels)


def next_step(own: Standing, found: ScoreSummary) -> str:
    other, difference = found.against, found.difference
    if other and difference and found.outcome == "worse":
        if found.max_loss is not None and (difference.high or 0) >= -found.max_loss:
            return (
                f"Keep {other.classifier} for now. These rows cannot rule out a loss of over "
                f"{_points(found.max_loss)}, so label more and score again."
            )
        return f"Keep {other.classifier}."
    if found.outcome == "broken":
        return "Do not rely on the promise for such texts. Fit again with some of these rows, and score on the others."
    if found.outcome == "uncertified":
        return "Do not put it into service as it is. Fit again with more labels, or with a higher limit on its errors."
    if other and difference:
        if found.max_loss is not None:
            return f"{own.classifier} can replace {other.classifier}: any loss is within {_points(found.max_loss)}."
        if (difference.low or 0) > 0:
            return f"{own.classifier} can replace {other.classifier}."
        return (
            f"{own.classifier} can replace {other.classifier}, if you can bear a loss of up to "
            f"{_points(difference.low or 0)}. To set a limit, give {option('max_loss')}."
        )
    if own.promise and own.promise.verdict == "undecided":
        return "To settle the promise, label more texts that are drawn at random, and score again."
    return f"Before you replace it with a new fit, score that one with {option('against', own.classifier)}."


def _compared(own: Standing, difference: Difference) -> str:
    low, high = difference.low or 0, difference.high or 0
    side = "higher" if difference.diff > 0 else "lower"
    size = f"{_points(difference.diff)} {side}" if difference.diff else "the same score"
    verdict = "is clearly better" if low > 0 else "is clearly worse" if high < 0 else "is not clearly better or worse"
    return f"{own.classifier} {verdict}: {size} (from {100 * low:+.1f} to {100 * high:+.1f})."


def _rows(own: Standing, found: ScoreSummary) -> Iterator[str]:
    who, has = ("one of the two", "neither has") if found.against else ("it", "it does not have")
    if found.left_out:
        yield f"Left out: {_count(found.left_out, 'row')} that {who} learnt from, or that are too like such rows."
    if unknown := found.unknown:
        yield (
            f"Left out: {_count(unknown.texts, 'row')} with a label that {has} ({_listed(unknown.labels)}). "
            f"{unknown.marked:,} of them would go to review as unfamiliar."
        )
    if found.stock:
        yield f"Left out: {_count(found.stock, 'row')} of often repeated texts, which could flatter the score."
    for one in filter(None, (own, found.against)):
        if one.lacks:
            yield f"{one.classifier} does not have {_listed(one.lacks)}, so it has all such rows wrong."
        if one.no_label:
            yield f"{one.classifier} gave no label to {_count(one.no_label, 'row')}, and those count as wrong."
    yield from found.notes


def _promise(check: PromiseCheck) -> str:
    limit = f"at most {100 * check.max_error:g}% errors"
    if check.verdict == "unchecked":
        return f"It has no certified promise of {limit}, so it sends every text to review."
    verdict = {
        "kept": f"Its promise of {limit} is kept.",
        "broken": f"Its promise of {limit} is broken.",
        "undecided": f"These rows are too few to tell whether its promise of {limit} holds.",
    }[check.verdict]
    rows = _count(check.texts, "row") + " that did not set its threshold" * bool(check.certifying)
    if not check.error:
        return f"{verdict} Of {rows}, it answered none without review."
    return (
        f"{verdict}\nOf {rows}, it answered {check.answered:,} without review, and {check.wrong:,} of those wrongly: "
        f"{_within(check.error)}."
    )


def _weak_labels(labels: Sequence[LabelRow]) -> Iterator[str]:
    if weak := [row for row in labels if row.errors.f1 < 1][:_SHOWN]:
        yield "The weakest labels:"
        for row in weak:
            yield (
                f"  '{row.label}' is missed in {row.errors.missed:,} of its {_count(row.texts, 'row')}, and wrongly "
                f"given to {row.errors.wrongly_given:,}."
            )
        yield ""


def _worse_labels(labels: Sequence[LabelRow]) -> Iterator[str]:
    if not labels:
        yield from ("No label got worse.", "")
        return
    clear = sum(row.clearly_worse for row in labels)
    yield f"{_count(len(labels), 'label')} got worse, {clear or 'none'} by more than chance would explain:"
    for row in labels[:_SHOWN]:
        now, then = row.errors, row.against or row.errors
        yield (
            f"  '{row.label}'{' (clearly)' * row.clearly_worse} is missed in {now.missed:,} of its "
            f"{_count(row.texts, 'row')} (before: {then.missed:,}), and wrongly given to {now.wrongly_given:,} "
            f"(before: {then.wrongly_given:,})."
        )
    if len(labels) > _SHOWN:
        yield f"  {option('json')} lists the other {len(labels) - _SHOWN:,}."
    yield ""


def _within(found: Estimate) -> str:
    return f"{found.value:.1%} (from {100 * found.low:.1f} to {100 * found.high:.1f})"


def _points(share: float) -> str:
    return f"{100 * abs(share):.1f} points"


def _count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _listed(labels: Sequence[str]) -> str:
    more = len(labels) - _SHOWN
    return ", ".join(f"'{label}'" for label in labels[:_SHOWN]) + f" and {more:,} more" * (more > 0)
