"""Giving a contest's winner a calibrated confidence, a novelty and a promise. A head is calibrated already."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from uncttp.classify.features import Shares
from uncttp.classify.labeller import Labeller
from uncttp.classify.pipeline import Calibrator, Hint, Pipeline, log_odds
from uncttp.classify.scoring import Scored
from uncttp.data.sampling import drawable, ordinary
from uncttp.data.task import Instance
from uncttp.engine.engine import trouble
from uncttp.errors import Stopped
from uncttp.fitting import familiarity, promise
from uncttp.fitting.contest import Contest
from uncttp.fitting.promise import Answers, Division
from uncttp.fitting.training_set import TrainingSet
from uncttp.fitting.trials import Trial
from uncttp.messages import option
from uncttp.stats.clusters import groups_of
from uncttp.stats.metrics import Codes
from uncttp.stats.results import Input, Limit, Promise
from uncttp.threads import in_thread

_LIMITS = (0.01, 0.02, 0.05, 0.1)  # on errors, that every fit has a forecast for


async def calibrate(trial: Trial, contest: Contest, hint: Hint) -> None:
    """Add a calibrator to one whose labels are the model's answers. With a `hint`, each of those is challenged."""
    data, pipeline = contest.data, await in_thread(trial.pipeline)
    if hint and trial.inputs != (Input.ANSWER,):
        contest.notes.append(f"{option('challenge')} was not needed: the confidence of {trial.method} is its own.")
        hint = None
    elif hint and not contest.within_price(2 * (trial.cost.per_1000 or 0)):
        contest.notes.append(f"{option('challenge')} would double the calls, which {option('max_price')} rules out.")
        hint = None
    if not pipeline.is_constant:
        pipeline = replace(pipeline, disputed=data.disputed)
        trial.pipeline = lambda: pipeline
    if pipeline.is_learnt and not hint:
        return
    predicted, labels = trial.predicted, len(data.labels)
    held = await _held(trial, contest, hint) if hint else np.zeros(len(predicted), np.bool_)
    gold = data.judge.gold[: len(predicted)]
    calibrator = replace(_learn(predicted, trial.probability, held, gold, labels), hint=hint)
    trial.probability = np.where(predicted >= 0, calibrator.confidence(predicted, trial.probability, held), np.nan)
    trial.pipeline = lambda: replace(pipeline, calibrator=calibrator)


def _learn(predicted: Codes, probability: Shares, held: NDArray[np.bool_], gold: Codes, labels: int) -> Calibrator:
    """Half a right answer and half a wrong one are added, so that it is never quite certain."""
    from sklearn.linear_model import LogisticRegression

    named, odds = predicted >= 0, log_odds(probability)
    features = np.column_stack([odds, held, predicted[:, None] == np.arange(labels)])[named]
    centre = features.sum(axis=0) / max(len(features), 1)
    weights = np.append(np.ones(len(features)), [0.5, 0.5])
    model = LogisticRegression(max_iter=1000).fit(
        np.vstack([features, centre, centre]) - centre, np.append((predicted == gold)[named], [True, False]), weights
    )
    found = model.coef_[0]
    return Calibrator(float(found[0]), float(found[1]), (found[2:] + model.intercept_[0] - centre @ found).tolist())


def add_novelty(trial: Trial, data: TrainingSet) -> None:
    """A gate's first stage reads every text, so it is the one that gives it."""
    pipeline = trial.pipeline()
    stage = pipeline.first_stage
    sure = (trial.first or trial).probability if stage.scorers and not stage.sets else None
    kinds = np.zeros_like(data.judge.gold) if stage.sets else data.judge.gold
    stage = familiarity.with_novelty(stage, data.texts, kinds, sure, data.embedder, data.context.cache)
    whole = replace(pipeline, gate=replace(pipeline.gate, first=stage)) if pipeline.gate else stage
    trial.pipeline = lambda: whole


async def certify(trial: Trial, contest: Contest, rows: Division, max_error: float) -> Promise:
    """If it fails, `rows_needed` is in place of the training rows, or with `of_test` of the test rows."""
    data, texts = contest.data, rows.certifying
    plan = _plan(trial, data)
    fresh = Answers(plan.confidence[:0], plan.right[:0])
    if texts and not trial.pipeline().is_constant:
        (found,) = await contest.scoring.score("certifying", [trial.pipeline()], texts)
        fresh = Answers(found.vouched, found.predicted == data.codebook.of(texts), groups_of(texts))
    new = np.array([text.stock is None for text in texts[: len(fresh.right)]], np.bool_)
    made = replace(await in_thread(promise.certified, plan, fresh, max_error, new), of_test=rows.of_test)
    if made.threshold is not None or trial.pipeline().is_constant:
        return made
    every = Answers(np.append(plan.confidence, fresh.confidence[new]), np.append(plan.right, fresh.right[new]))
    source = [*texts, *(rows.checking if rows.of_test else rows.learnt)]
    groups = len(ordinary(drawable(source))) or len(source)
    advised = await in_thread(promise.with_advice, made, every, groups)
    return replace(advised, rows_needed=round((advised.rows_needed or 0) * len(source) / groups))


def forecast(
    trial: Trial, data: TrainingSet, found: Scored, train: list[Instance], test: Sequence[Instance], *, own_test: bool
) -> list[Limit]:
    """What the usual limits would send to review. `found` is what the trial made of the `test` rows.

    The lowest threshold whose errors happen to stay under a limit would make a promise look cheap, as certifying one
    takes a margin. So each is found as a promise's would be, and is then put to test texts that did not set it.
    """
    if trial.pipeline().is_constant:
        return []
    plan = _plan(trial, data)
    tested = Answers(found.vouched, found.predicted == data.codebook.of(test), groups_of(test))
    half = promise.half_of(test, data.given.probing.seed) if own_test else set()
    certifying = np.array([row.id in half for row in test], np.bool_)
    new = np.array([row.stock is None for row in test], np.bool_)[certifying]
    groups, limits = len(ordinary(drawable(train))), []
    for max_error in _LIMITS:
        of_test = own_test and promise.takes_the_test(train, test, max_error)
        if of_test:
            threshold = promise.certified(plan, tested.only(certifying), max_error, new).threshold
        else:
            threshold = promise.likely_threshold(plan, groups, max_error)
        checking = tested.only(~certifying) if of_test else tested
        limits.append(Limit(max_error, threshold, checking.counted(threshold), of_test))
    return limits


def _plan(trial: Trial, data: TrainingSet) -> Answers:
    """Its held-out answers to the training texts."""
    return Answers(trial.probability, trial.predicted == data.judge.gold[: len(trial.predicted)])


async def _held(trial: Trial, contest: Contest, hint: Hint) -> NDArray[np.bool_]:
    engine, labeller = contest.engine, challenging(trial.pipeline(), hint, contest)
    cases = await in_thread(labeller.cases, contest.data.texts[: len(trial.predicted)])
    await labeller.challenge(engine, cases.__iter__, len(cases))
    replies = await engine.reading(lambda: [one for chunk in labeller.chunks(engine, cases) for one in chunk.replies])
    if lost := sum(bool(trouble(one)[1]) for one in replies):
        raise Stopped(f"{lost} call(s) with a contrary hint got no reply.")
    return labeller.held(trial.predicted, replies)


def challenging(pipeline: Pipeline, hint: Hint, contest: Contest) -> Labeller:
    unlearnt = Calibrator(0, 0, [0.0] * len(contest.data.labels), hint)
    return Labeller(replace(pipeline, calibrator=unlearnt), contest.data.context)
