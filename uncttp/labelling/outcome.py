"""What a run of `label` has come to, whether it has ended or stopped: its summary, and its classifier."""

import numpy as np
from msgspec.structs import replace

from uncttp.classify import classifier_file
from uncttp.classify.classifier_file import Saved
from uncttp.classify.scorers import Scorers
from uncttp.data.groups import grouped
from uncttp.engine.options import ModelOptions
from uncttp.engine.prices import Usage
from uncttp.engine.providers import NO_MODEL
from uncttp.fitting import familiarity
from uncttp.labelling.asking import Asking
from uncttp.store.label_summary import LabelSummary, Point, Share
from uncttp.store.manifest import LABEL
from uncttp.teaching.doubt import sharpness
from uncttp.teaching.ledger import NONE, UNASKED
from uncttp.teaching.standing import Standing

_SAMPLES, _LONGEST = 5, 300  # texts shown for each label, and their characters
_TO_CALIBRATE = 2000  # texts
_POINTS = 12  # on the curve, after the head is frozen


def standing_of(asking: Asking) -> Standing:
    """In a run that has stopped before its head was frozen, that labels the rest as it is."""
    ledger, guesses = asking.ledger, asking.ledger.guesses
    if not guesses and ledger.rounds[0].done and (ledger.codes() == UNASKED).any():
        guesses = asking.planner.guesses()
    return Standing(ledger, asking.pile, guesses)


def summary_of(asking: Asking, standing: Standing, *, ended: bool) -> LabelSummary:
    """The rows are counted into it as they are written."""
    ledger, pile, labels = asking.ledger, asking.pile, asking.run.prompter.labels
    reached = standing.disagreeing <= asking.planner.allowance
    asked, price = int(standing.asked.sum()), asking.engine.price
    usage = Usage(*(round(tokens / asked) for tokens in ledger.tokens))
    counts = standing.counts(np.ones(len(pile), np.bool_), len(labels)).astype(int).tolist()
    return LabelSummary(
        target=ledger.agreement,
        agreement=standing.vouched,
        estimated_agreement=standing.estimated,
        reached=reached,
        distinct=len(pile),
        asked=asked,
        rounds=len(ledger.rounds),
        by_model=standing.rows_of(standing.codes >= 0),
        by_head=standing.rows_of(~standing.asked) if standing.guesses else 0,
        sample=int((standing.drawn & standing.left("extra")).sum()),
        embedding_model=ledger.embedding_model,
        no_help=ledger.no_help,
        cost_a_text=price.of(usage) if price else None,
        more_calls=None if ended else 0 if reached else _more_calls(asking, standing),
        still_learning=bool(ledger.agreement < 1 and not (ended or ledger.guesses)),
        shares=dict(zip(labels, map(Share.of, standing.shares(len(labels))), strict=True)),
        rows_of=dict(zip(labels, counts, strict=True)),
        samples=_samples(asking, standing),
        curve=_curve(asking, standing),
    )


def _more_calls(asking: Asking, standing: Standing) -> int:
    """With the head as it is."""
    last, unasked = asking.ledger.rounds[-1], int((~standing.asked).sum())
    if last.kind in ("sweep", "extra"):
        return int((~standing.asked[last.picks]).sum())
    if not standing.guesses:
        return unasked
    ahead = asking.planner.forecast_for(standing.guesses)
    still_to_draw = int(((standing.lots < ahead.rate) & ~standing.asked).sum())
    return min(still_to_draw + round(ahead.sweep), unasked)


def _samples(asking: Asking, standing: Standing) -> dict[str, list[tuple[str, str]]]:
    pile, found = asking.pile, {}
    order = np.argsort(pile.lots("shown"))
    shuffled = standing.labels[order]
    for at, label in enumerate(asking.run.prompter.labels):
        some = order[shuffled == at][:_SAMPLES]
        sources = np.where(standing.asked[some], "model", "head").tolist()
        found[label] = list(zip((text.text[:_LONGEST] for text in pile.texts(some)), sources, strict=True))
    return found


def _curve(asking: Asking, standing: Standing) -> list[Point]:
    """The agreement if the run had stopped after so many calls."""
    ledger, rows, points = asking.ledger, asking.pile.rows, []
    asked = np.zeros(len(rows), np.bool_)
    for one in ledger.rounds:
        if one.kind in ("learn", "check"):
            points += [Point(int(asked.sum()), one.expected, "head")] if one.expected is not None else []
            asked[one.picks] = True
            asked |= asking.pile.sample_lots(one.attempt) < one.rate
            asked &= standing.asked
    if (estimate := standing.estimated) is None:
        return points
    later = np.hstack([NONE, *(one.picks for one in ledger.rounds if one.kind in ("sweep", "extra"))])
    later = later[standing.asked[later] & ~asked[later]]
    # Each of those that the head had wrong is known, so the curve is traced back from its end.
    mended = np.cumsum(np.append(0, rows[later] * (standing.wrong[later] & (standing.codes[later] >= 0))))
    for calls in np.unique(np.linspace(0, len(later), _POINTS).astype(int)).tolist():
        points.append(
            Point(int(asked.sum()) + calls, estimate - float((mended[-1] - mended[calls]) / rows.sum()), "sample")
        )
    return points


def save_classifier(asking: Asking) -> None:
    """The head that gave the labels, with scores that are made into probabilities."""
    planner, manifest, codes = asking.planner, asking.run.manifest, asking.ledger.codes()
    head, (scores, answers, _), _ = planner.lesson()
    if len(unseen := asking.pile.chance("calibration").permutation(asking.ledger.unlearnt())[:_TO_CALIBRATE]):
        more = planner.pool.described([text.text for text in asking.pile.texts(unseen)]).scores(head)
        scores, answers = np.vstack([scores, more]), np.hstack([answers, codes[unseen]])
    factor = sharpness(scores, answers)
    scorers = Scorers({name: scorer.times(factor) for name, scorer in head.scorers.items()})
    pipeline = replace(head, scorers=scorers, bias=np.float32(factor) * head.bias)
    texts = list(asking.pile.texts(planner.pool.numbers[: familiarity.MOST_TEXTS]))
    if len(texts) > 1:
        kinds = planner.pool.guesses(head)[0][: len(texts)]
        pipeline = familiarity.with_novelty(pipeline, grouped(texts), kinds, None, None, manifest.model.cache_folder)
    model = ModelOptions(model=NO_MODEL)
    saved = Saved(method=LABEL, task=manifest.task, answers=manifest.answers, model=model, pipeline=pipeline)
    classifier_file.save(saved, asking.run.path)
