"""Scoring a fit that has too few rows to spare a test. For each fold, the contest is held again without it.

So the score is that of the whole procedure, with its choice of method. The prompts stay the same, and no call is made
twice. A text is never its own example.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import numpy as np

from uncttp.classify.pipeline import Hint, Pipeline
from uncttp.classify.scoring import Scored
from uncttp.data.overlap import text_key
from uncttp.data.sampling import drawable
from uncttp.data.task import Instance
from uncttp.fitting import confidence
from uncttp.fitting.contest import Contest
from uncttp.fitting.finalists import Finalists
from uncttp.fitting.heads import folds_of
from uncttp.fitting.trials import Trial
from uncttp.stats.clusters import groups_of
from uncttp.stats.results import MAJORITY
from uncttp.threads import in_thread


def in_the_sample(contest: Contest, rows: Sequence[Instance]) -> list[Instance]:
    """The rows whose texts the model is asked about, in any of their spellings."""
    sampled = {text_key(one.text) for one in contest.sample}
    return [row for row in rows if text_key(row.text) in sampled]


async def scored(
    contest: Contest, finalists: Finalists, rows: Sequence[Instance], hint: Hint
) -> tuple[list[Instance], dict[str, Scored], int]:
    """The rows that are scored, what each finalist made of them, and the number of folds."""
    tested = finalists.tested
    questions = list(dict.fromkeys(one.question for one in tested.values() if one.question))
    questions += [one.question for one in contest.trials if one.question and not one.dropped]
    texts = sorted((row for some in drawable(rows) for row in some), key=lambda row: row.id)
    if questions:
        await contest.scoring.ask("test", [one.pipeline for one in questions], in_the_sample(contest, rows))
        texts = in_the_sample(contest, texts) or texts
    folds = folds_of(contest.data.codebook.of(texts), groups_of(texts), contest.data.given.probing.seed + 1)
    parts: dict[str, list[Scored]] = defaultdict(list)
    for fold in np.unique(folds):
        held = [texts[at] for at in np.flatnonzero(folds == fold)]
        inner = await contest.without({row.id for row in held}, questions)
        trials = await in_thread(_like, finalists, inner)
        chosen = trials[finalists.chosen.method]
        await confidence.calibrate(chosen, inner, hint if chosen.question is finalists.chosen.question else None)
        pipelines = await in_thread(partial(_pipelines, list(trials.values())))
        for name, found in zip(trials, await contest.scoring.score("test", pipelines, held), strict=True):
            parts[name].append(found)
    order = np.argsort(np.argsort(folds, kind="stable"))
    return texts, {name: _joined(some, order, tested[name]) for name, some in parts.items()}, int(folds.max()) + 1


def _like(outer: Finalists, inner: Contest) -> dict[str, Trial]:
    """What stands for each finalist in a fold. A fold's own commonest label would make the yardstick too weak."""
    own = Finalists(inner)
    found = {name: own.best.get(name, own.best[own.no_model]) for name in outer.tested}
    found |= {outer.no_model: own.best[own.no_model]} | {outer.chosen.method: own.chosen}
    return found | {MAJORITY: outer.best[MAJORITY]}


def _pipelines(trials: Sequence[Trial]) -> list[Pipeline]:
    return [one.pipeline() for one in trials]


def _joined(parts: Sequence[Scored], order: np.ndarray, trial: Trial) -> Scored:
    predicted, sure, novelty, cut = (np.concatenate(some)[order] for some in zip(*(p[:-1] for p in parts), strict=True))
    return Scored(predicted, sure, novelty, cut, trial.cost)
