"""Giving a contest's winner a calibrated confidence, and a promise. A head's probabilities are calibrated already."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression

from uncttp.classifiers import promise
from uncttp.classifiers.contest import Contest
from uncttp.classifiers.entries import Entry
from uncttp.classifiers.labeller import Labeller
from uncttp.classifiers.promise import Answers, Division
from uncttp.classifiers.prompt import Prompt
from uncttp.classifiers.recipe import Gauge, Recipe, Shares, log_odds
from uncttp.classifiers.testing import all_labelled, ask
from uncttp.data.sampling import drawable, ordinary
from uncttp.data.task import Instance
from uncttp.engine.engine import trouble
from uncttp.evaluation.clusters import groups_of
from uncttp.evaluation.cost import Cost
from uncttp.evaluation.marks import indices
from uncttp.evaluation.metrics import Codes
from uncttp.evaluation.results import Promise
from uncttp.messages import option
from uncttp.threads import in_thread

Hint = Literal["paper", "gentle"] | None


async def calibrate(entry: Entry, contest: Contest, hint: Hint) -> None:
    """Add a gauge to one whose labels are the model's answers. With a `hint`, each of those is challenged."""
    study, recipe = contest.study, await in_thread(entry.recipe)
    if hint and entry.inputs != ("answer",):
        contest.notes.append(f"{option('challenge')} was not needed: the confidence of {entry.method} is its own.")
        hint = None
    elif hint and not contest.within_price(2 * (entry.cost.per_1000 or 0)):
        contest.notes.append(f"{option('challenge')} would double the calls, which {option('max_price')} rules out.")
        hint = None
    if not recipe.is_constant:
        recipe = replace(recipe, disputed=study.disputed)
        entry.recipe = lambda: recipe
    if recipe.is_learnt and not hint:
        return
    said, labels = entry.said, len(study.prompter.labels)
    held = await _held(entry, contest, hint) if hint else np.zeros(len(said), np.bool_)
    gauge = replace(gauge_for(said, entry.probability, held, study.judge.gold[: len(said)], labels), hint=hint)
    entry.probability = np.where(said >= 0, gauge.confidence(said, entry.probability, held), np.nan)
    entry.recipe = lambda: replace(recipe, gauge=gauge)


def gauge_for(said: Codes, probability: Shares, held: NDArray[np.bool_], gold: Codes, labels: int) -> Gauge:
    """Half a right answer and half a wrong one are added, so that it is never quite certain."""
    named, odds = said >= 0, log_odds(probability)
    features = np.column_stack([odds, held, said[:, None] == np.arange(labels)])[named]
    centre = features.sum(axis=0) / max(len(features), 1)
    weights = np.append(np.ones(len(features)), [0.5, 0.5])
    model = LogisticRegression(max_iter=1000).fit(
        np.vstack([features, centre, centre]) - centre, np.append((said == gold)[named], [True, False]), weights
    )
    found = model.coef_[0]
    return Gauge(float(found[0]), float(found[1]), (found[2:] + model.intercept_[0] - centre @ found).tolist())


async def certify(entry: Entry, contest: Contest, rows: Division, max_error: float) -> Promise:
    """If it fails, `rows_needed` is in place of the training rows, or with `of_test` of the test rows."""
    study, engine, texts = contest.study, contest.engine, rows.certifying
    plan = Answers(entry.probability, entry.said == study.judge.gold[: len(entry.said)])
    fresh = Answers(plan.confidence[:0], plan.right[:0])
    if texts and not entry.recipe().is_constant:
        (labeller,), (cases,) = await ask(engine, "certifying", study.cache, [entry], texts)
        found = await engine.reading(lambda: all_labelled(engine, labeller, cases, Cost(None)), writes=False)
        fresh = Answers(found.confidence, found.said == indices(texts, study.prompter.labels), groups_of(texts))
    new = np.array([text.stock is None for text in texts[: len(fresh.right)]], np.bool_)
    made = replace(await in_thread(promise.certified, plan, fresh, max_error, new), of_test=rows.of_test)
    if made.threshold is not None or entry.recipe().is_constant:
        return made
    every = Answers(np.append(plan.confidence, fresh.confidence[new]), np.append(plan.right, fresh.right[new]))
    source = [*texts, *(rows.checking if rows.of_test else rows.learnt)]
    groups = len(ordinary(drawable(source))) or len(source)
    advised = await in_thread(promise.with_advice, made, every, groups)
    return replace(advised, rows_needed=round((advised.rows_needed or 0) * len(source) / groups))


async def rehearse(contest: Contest, hint: Hint, held_out: Sequence[Instance]) -> None:
    """Count a dry run's contrary hints."""
    if hint and contest.entries and contest.assume == "most":
        labeller = _challenging(Recipe(prompt=Prompt()), contest.entries[0], hint, contest)
        cases = contest.study.plain.cases([*contest.study.texts[: contest.sample], *held_out])
        await labeller.challenge(contest.engine, cases.__iter__, len(cases))


async def _held(entry: Entry, contest: Contest, hint: Hint) -> NDArray[np.bool_]:
    engine, labeller = contest.engine, _challenging(entry.recipe(), entry, hint, contest)
    cases = await in_thread(labeller.cases, contest.study.texts[: len(entry.said)])
    await labeller.challenge(engine, cases.__iter__, len(cases))
    replies = await engine.reading(lambda: [one for chunk in labeller.chunks(engine, cases) for one in chunk.replies])
    if lost := sum(bool(trouble(one)[1]) for one in replies):
        engine.stop_unless_dry(f"{lost} call(s) with a contrary hint got no reply.")
    return labeller.held(entry.said, replies)


def _challenging(recipe: Recipe, entry: Entry, hint: Hint, contest: Contest) -> Labeller:
    unlearnt = Gauge(0, 0, [0.0] * len(contest.study.prompter.labels), hint)
    return Labeller(replace(recipe, gauge=unlearnt), entry.asker)
