"""A run of `label` in sentences and tables, for the terminal and the page alike."""

import math
from collections.abc import Iterator

from uncttp.messages import option
from uncttp.reports.console import dollars
from uncttp.reports.fit.verdict import with_interval
from uncttp.reports.verdict import percent
from uncttp.stats.results import Estimate
from uncttp.store.label_folder import TO_CHECK, WAVERING
from uncttp.store.label_summary import LabelSummary, Share
from uncttp.tables import Table


def _at_least(share: float) -> str:
    """A bound is never rounded up."""
    return f"{math.floor(1000 * share + 1e-6) / 10:g}%"


def headline(summary: LabelSummary) -> str:
    if summary.asked == summary.distinct:
        return f"The model was asked about every text, and {_at_least(summary.agreement)} of the rows have its label."
    return (
        f"With {summary.confidence:.0%} confidence, at least {_at_least(summary.agreement)} of the rows have the label "
        "that the model would have given."
    )


def saving(summary: LabelSummary) -> Iterator[str]:
    asked, spared, each = summary.asked, summary.distinct - summary.asked, summary.cost_a_text
    said = (
        f"The model was asked about {asked:,} of {summary.distinct:,} distinct texts ({asked / summary.distinct:.0%})"
    )
    rows = f"It labelled {summary.by_model:,} rows, and the head labelled {summary.by_head:,}."
    if summary.more_calls is not None:
        yield f"{said} so far. {rows}"
    elif spared:
        worth = f", or about {dollars(float(f'{each * spared:.3g}'))}" if each else ""
        yield f"{said}, which saved {spared:,} calls{worth}. {rows}"
    elif summary.target < 1:
        refused = summary.failed + summary.rejected - summary.unusable
        crowded = 2 * refused > (1 - summary.target) * (summary.instances - summary.unusable)
        why = "the rows with no label left it too little room" if crowded else "the texts are too few, or too hard"
        yield f"A head saved no call, because {why}."
    if summary.no_help:
        yield "A head cannot help here: it predicts the model's answers no better than the commonest label does."


def _what_is_left(summary: LabelSummary, more: int) -> str:
    if summary.reached:
        return "These labels meet the target already, so there is no need to go on."
    cost = f" ({dollars(float(f'{summary.cost_a_text * more:.2g}'))})" if summary.cost_a_text else ""
    said = f"The target of {100 * summary.target:g}% is not reached yet."
    if not summary.still_learning:
        return f"{said} That takes about {more:,} more calls{cost}."
    return f"{said} That takes up to about {more:,} more calls{cost}, and often far fewer, as the head still learns."


def shortfall(summary: LabelSummary) -> Iterator[str]:
    """What keeps it from its target, and the rows with no label."""
    refused = summary.rejected - summary.unusable
    if summary.more_calls is not None:
        yield _what_is_left(summary, summary.more_calls)
    elif not summary.reached:
        yield f"The target of {100 * summary.target:g}% is not reached, because of the rows that have no label."
    if summary.more_calls is None and not (summary.complete or summary.errors):
        yield "The labels are final. Only the calls for the test or the hints are left."
    counts = {
        "got a reply that named no label": summary.failed,
        "were refused (their 'rejected' column says why)": refused,
        "have no reply yet": summary.errors,
    }
    if listed := [f"{count:,} {why}" for why, count in counts.items() if count]:
        advice = f" If no label fits them, add one such as 'other', or give {option('answers', 'choice')}." * bool(
            summary.failed
        )
        yield f"Some rows have no label, and count as not agreeing: {', '.join(listed)}.{advice}"
    if summary.unusable:
        yield f"{summary.unusable:,} row(s) have no usable text. They have no label, and are in none of these figures."


def accuracy(summary: LabelSummary) -> Iterator[str]:
    if test := summary.test:
        gap = test.difference
        yield (
            f"On {test.texts:,} test texts, accuracy is {_spelt(test.result)} for these labels, and "
            f"{_spelt(test.model)} for the model alone. The difference is {100 * gap.diff:+.1f} points "
            f"({100 * (gap.low or 0):+.1f} to {100 * (gap.high or 0):+.1f})."
        )
    if checked := summary.checked:
        yield f"On the {checked.rows:,} rows that were checked by hand, accuracy is {_spelt(checked.accuracy)}."
        if checked.skipped:
            yield (
                f"{checked.skipped:,} row(s) among those were left empty. If they were the hard ones, that accuracy is "
                "too high, so fill them in too."
            )
    if not checked:
        unknown = (
            "Agreement is not accuracy: the model may be wrong. To measure that,"
            if not test
            else "To correct the shares,"
        )
        yield f"{unknown} fill in the labels of {TO_CHECK} from its top, and resume the run."


def wavering(summary: LabelSummary) -> Iterator[str]:
    if not (found := summary.wavered):
        return
    where = f" Read them in {WAVERING}." * bool(found.wavering)
    yield f"Under a hint, the model gave way on {found.wavering:,} of {found.hinted:,} texts.{where}"
    if found.says_nothing:
        yield f"It repeated {found.follow_rate:.0%} of the hints, so that list says little about the texts."


def shares(summary: LabelSummary) -> Table:
    """The commonest first."""
    header, checked = ["label", "rows", "share, by the model"], summary.checked
    rows = [
        [
            label,
            f"{summary.rows_of[label]:,}",
            _interval(share),
            *([_interval(checked.shares[label])] if checked else []),
        ]
        for label, share in sorted(summary.shares.items(), key=lambda entry: -entry[1].share)
    ]
    caption = "Shares are in percent, with 95% intervals. The model's is what it would have given to all rows."
    if (rest := 1 - sum(one.share for one in summary.shares.values())) >= 0.001:
        caption += f" The other {percent(rest)}% get no label from it."
    if checked:
        header.append("share, corrected by hand")
        caption += " The corrected one allows for the model's own mistakes too."
    return Table("How often each label occurs", header, rows, caption, "shares")


def _interval(share: Share) -> str:
    return with_interval(Estimate(share.share, share.low, share.high))


def _spelt(score: Estimate) -> str:
    return f"{percent(score.value)}% ({percent(score.low)} to {percent(score.high)})"
