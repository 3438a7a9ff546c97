"""Which round comes next. It follows from the ledger alone, so a run that was stopped goes on as it would have."""

import logging
import math
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from uncttp.classify.features import Embedder, Scores
from uncttp.classify.pipeline import Pipeline
from uncttp.stats.agreement import RISKS, allowance, chance_drawn, most_found, rate_for
from uncttp.teaching import picking
from uncttp.teaching.doubt import Doubt, Tried, margins_of
from uncttp.teaching.forecast import Forecast, forecast, surest_first
from uncttp.teaching.ledger import NONE, Guesses, Ledger, Round
from uncttp.teaching.pile import Pile
from uncttp.teaching.pool import Counting, Pool, members_of
from uncttp.teaching.pupil import MOST, Places
from uncttp.teaching.refusals import Refusals
from uncttp.teaching.standing import Standing

log = logging.getLogger(__name__)

# These were chosen on the data that docs/method.md names.
_FIRST, _SMALLEST_ROUND, _GROWTH = 60, 20, 0.08  # texts, and a round's share of those that are learnt
_AT_RANDOM = 0.05  # of each round
_FEWEST_LEARNT = 100
_LEFT_TO_SWEEP = 0.55  # of the learnt texts: the head is frozen once it expects no more than this to be needed
_BATCHES_TO_LEARN = (4, 2)  # rounds in each attempt
_NEARLY_ALL = 0.8  # of the texts
_LEAST_SKILL = 0.15  # the share of the commonest label's mistakes that a head must avoid to be of help
_WORTH_A_SECOND_ATTEMPT = 3  # times the calls so far
_MOST_EARLY = 0.05  # the rate of the sample that is drawn at the start, to vouch for a run that stops


def _early_rate(allowed: int, attempt: int) -> float:
    return min(rate_for(1, allowed, RISKS[attempt]), _MOST_EARLY)


def fewest_calls(pile: Pile, labels: int, agreement: float) -> int:
    """With a head that is right at once."""
    allowed, learnt = allowance(int(pile.rows.sum()), agreement), max(labels, _FEWEST_LEARNT)
    if not allowed or learnt >= len(pile):
        return len(pile)
    drawn = float(chance_drawn(max(rate_for(0, allowed, RISKS[0]), _early_rate(allowed, 0)), pile.rows).mean())
    return learnt + int(0.75 * min(drawn * (len(pile) - learnt), max(len(pile) - learnt - allowed, 0)))  # with luck


class Lesson(NamedTuple):
    """The head after the rounds so far."""

    head: Pipeline
    tried: Tried
    doubt: Doubt


class Planner:
    def __init__(
        self, ledger: Ledger, pile: Pile, labels: int, cache: Path, counting: Counting, *, batch: bool
    ) -> None:
        self.ledger, self.pile, self._labels, self._cache = ledger, pile, labels, cache
        self._agreement, self._counting, self._batch = ledger.agreement, counting, batch
        self.allowance = allowance(int(pile.rows.sum()), ledger.agreement)
        self._members = members_of(pile) if self.allowance else members_of(pile, MOST)
        self._taught = 0  # rounds
        self._lesson: Lesson | None = None

    def next_round(self) -> Round | None:
        """Every round so far must be done. None if there is nothing more to ask."""
        ledger = self.ledger
        if not ledger.rounds:
            return self._first()
        if ledger.picked().all():
            return None
        standing, last = Standing(ledger, self.pile, ledger.guesses), ledger.rounds[-1].kind
        if last in ("sweep", "extra"):
            return self._extra(standing)
        if standing.rate and not ledger.attempt and self.is_out_of_reach(standing) and not self.refusals().rule_out():
            return self._second_attempt(standing)  # only the sample shows it, and no plan may rest on that
        return self._sweep(standing) if last == "check" else self._learn_or_check()

    # The head

    @cached_property
    def pool(self) -> Pool:
        model = self.ledger.embedding_model
        embedder = Embedder.of(model, self._cache) if model else None
        return Pool(self.pile, self._members, embedder, self._cache, self._labels, self._counting)

    def lesson(self) -> Lesson:
        """Something must have been learnt."""
        pool, codes = self.pool, self.ledger.codes()
        rounds = [one for one in self.ledger.rounds if one.kind == "learn" and one.done]
        for one in rounds[self._taught :]:
            places = pool.place_of[one.learnt]
            texts = one.learnt[(places >= 0) & (places < pool.members)]
            pool.pupil.learn(pool.place_of[texts], codes[texts], np.isin(texts, one.picks[: one.at_random]))
        if self._taught < len(rounds):
            head, tried = pool.pupil.taught()
            self._lesson = Lesson(head, tried, Doubt.fit(margins_of(tried.scores), tried.wrong, self._labels))
            self._taught = len(rounds)
        assert self._lesson
        return self._lesson

    def guesses(self) -> Guesses:
        lesson = self.lesson()
        return Guesses(*self.pool.every_guess(lesson.head), lesson.doubt)

    # Rounds

    @property
    def _early_rate(self) -> float:
        return _early_rate(self.allowance, self.ledger.attempt)

    def _first(self) -> Round:
        """Outside a batch, the sample waits for the next, so that even a low cap leaves a head."""
        count = max(self._labels, _FIRST)
        if self._batch:
            count = max(2 * self._labels, _FEWEST_LEARNT, min(len(self.pile) // 40, 1000))
        picks = np.argsort(self.pile.lots("pool"), kind="stable")[: count if self.allowance else None]
        return Round(kind="learn", picks=picks, at_random=len(picks), rate=self._early_rate if self._batch else 0)

    def refusals(self) -> Refusals:
        return Refusals(self.ledger, self.pile, self._agreement)

    def is_out_of_reach(self, standing: Standing) -> bool:
        sample = np.flatnonzero(standing.drawn)
        return standing.refused > self.allowance or (self.ledger.rounds[0].done and self.refusals().rule_out(sample))

    def _forecast(self, doubts: Scores, texts: Places, stands_for: Scores) -> Forecast:
        """For these texts, which have not been picked."""
        refusals, rows, risk = self.refusals(), self.pile.rows[texts], RISKS[self.ledger.attempt]
        doubts = refusals.chance + (1 - refusals.chance) * doubts
        first = forecast(doubts, rows, stands_for, refusals.allowed(0), self._early_rate, risk)
        allowed = refusals.allowed(first.calls + self._early_rate * float(stands_for.sum()))
        return (
            first if allowed == first.allowed else forecast(doubts, rows, stands_for, allowed, self._early_rate, risk)
        )

    def forecast_for(self, guesses: Guesses) -> Forecast:
        rest = np.flatnonzero(~self.ledger.picked())
        return self._forecast(guesses.doubt.of(guesses.margins[rest]), rest, np.ones(len(rest), np.float32))

    def _learn_or_check(self) -> Round:
        ledger, pool, lesson = self.ledger, self.pool, self.lesson()
        doubts, left = lesson.doubt.of(pool.guesses(lesson.head)[1]), np.flatnonzero(~ledger.picked()[pool.numbers])
        stakes = doubts * self.pile.rows[pool.numbers].astype(np.float32)
        ahead = self._forecast(doubts[left], pool.numbers[left], pool.stands_for[left])
        expected = 1 - float(stakes[left] @ pool.stands_for[left]) / int(self.pile.rows.sum())
        # Where nearly all will be asked about anyway, random texts cost no more, and show best if the head has skill.
        is_bleak = len(pool.pupil.learnt) + ahead.calls > _NEARLY_ALL * len(self.pile)
        at_least, at_most = _skill(lesson.tried)
        ledger.no_help = is_bleak and at_most < _LEAST_SKILL and len(pool.pupil.learnt) >= 3 * max(self._labels, _FIRST)
        open_ = left[left < pool.members]
        if not (count := min(self._to_learn(ahead), len(open_))):
            ledger.guesses = guesses = self.guesses()
            ahead = self.forecast_for(guesses)
            guesses.allowed = ahead.allowed
            return Round(kind="check", picks=NONE, rate=ahead.rate, attempt=ledger.attempt, expected=expected)
        # The pool's order is random, and counts each text as often as its rows.
        at_random = open_[: count if is_bleak and at_least < _LEAST_SKILL / 2 else round(_AT_RANDOM * count)]
        doubted = picking.picks(pool.pupil, open_[len(at_random) :], stakes, count - len(at_random))
        return Round(
            kind="learn",
            picks=pool.numbers[np.hstack([at_random, doubted])],
            at_random=len(at_random),
            rate=self._early_rate,
            attempt=ledger.attempt,
            expected=expected,
        )

    def _to_learn(self, ahead: Forecast) -> int:
        """The size of the next round, or 0 to freeze the head."""
        ledger, learnt = self.ledger, len(self.pool.pupil.learnt)
        rounds = [one for one in ledger.rounds if one.kind == "learn" and one.attempt == ledger.attempt]
        # The head of a second attempt has been wrong about itself, and learns as much again before it is believed.
        earlier = sum(len(one.learnt) for one in ledger.rounds if one.attempt < ledger.attempt)
        fewest = 2 * (earlier + len(rounds[0].learnt)) if ledger.attempt else _FEWEST_LEARNT
        if learnt >= fewest and ahead.sweep <= max(_LEFT_TO_SWEEP * learnt, _SMALLEST_ROUND):
            return 0
        if not self._batch:
            return min(max(_SMALLEST_ROUND, int((0.5 if ledger.no_help else _GROWTH) * learnt)), MOST - learnt)
        if (to_come := _BATCHES_TO_LEARN[ledger.attempt] - len(rounds)) <= 0:
            return 0
        # Equal steps of growth, towards about where a head that goes on learning meets the promise.
        goal = max(math.sqrt(learnt * (learnt + ahead.sweep)), learnt + ahead.sweep / 3, fewest)
        return min(max(_SMALLEST_ROUND, int(learnt * ((goal / learnt) ** (1 / to_come) - 1))), MOST - learnt)

    def _sweep(self, standing: Standing) -> Round:
        """Keep the head's labels from the surest text on, for as long as the sample clears them."""
        ledger, guesses, rows = self.ledger, standing.guesses, self.pile.rows
        assert guesses
        left, allowed = np.flatnonzero(standing.left()), guesses.allowed
        doubts = guesses.doubt.of(guesses.margins)
        order = left[surest_first(doubts[left], rows[left])]
        disagreeing = np.flatnonzero((standing.drawn & standing.wrong)[order])
        found = most_found(allowed, standing.rate, standing.risk)
        cleared = 0 if found < 0 else int(np.append(disagreeing, len(order))[min(found, len(disagreeing))])
        certain = int(np.searchsorted(np.cumsum(rows[order] * ~standing.drawn[order]), allowed, "right"))
        picks = order[max(cleared, certain) :][::-1]
        asked = int(standing.asked.sum())
        can_learn = not (ledger.attempt or ledger.no_help or self._batch) and 2 * asked < min(MOST, len(self._members))
        if can_learn and len(picks) > _WORTH_A_SECOND_ATTEMPT * asked:
            log.info("The sample shows mistakes that the head did not expect, so it goes on learning.")
            return self._second_attempt(standing)
        guesses.found = min(found, len(disagreeing))
        return Round(kind="sweep", picks=picks, rate=standing.rate, attempt=ledger.attempt)

    def _second_attempt(self, standing: Standing) -> Round:
        """The sample is learnt from, and so is of no more use as one."""
        self.ledger.guesses, drawn = None, np.flatnonzero(standing.drawn & standing.left())
        return Round(kind="learn", picks=drawn, at_random=len(drawn), rate=0, attempt=1)

    def _extra(self, standing: Standing) -> Round | None:
        """Each mistake of the head's that is found and put right makes room for a row that got no label."""
        guesses, rows, last = standing.guesses, self.pile.rows, self.ledger.rounds[-1]
        over = standing.doubtful + standing.refused - self.allowance
        if over <= 0 or not standing.doubtful or self.is_out_of_reach(standing):
            return None
        assert guesses
        left, doubts = np.flatnonzero(standing.left()), guesses.doubt.of(guesses.margins)
        order = left[surest_first(doubts[left], rows[left])][::-1]
        count = int(np.searchsorted(np.cumsum((doubts * rows)[order]), over))
        count = max(count, _SMALLEST_ROUND, 2 * len(last.picks) * (last.kind == "extra"))
        return Round(kind="extra", picks=order[:count], rate=last.rate, attempt=last.attempt)


def _skill(tried: Tried) -> tuple[float, float]:
    """The least and the most share of the commonest label's mistakes that the head avoids, on random texts."""
    answers, wrong = tried.answers[tried.at_random], tried.wrong[tried.at_random]
    guessed_wrong = answers != np.bincount(answers).argmax()
    gains, room = guessed_wrong.astype(float) - wrong, max(float(guessed_wrong.sum()), 1.0)
    reach = 1.3 * math.sqrt(float(gains @ gains) + 1)
    return (float(gains.sum()) - reach) / room, (float(gains.sum()) + reach) / room
