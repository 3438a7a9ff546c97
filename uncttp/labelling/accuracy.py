"""Accuracy on a file of checked labels. The model is asked about each of its texts, and those answers teach nothing."""

import numpy as np

from uncttp.classify.labeller import CHUNK
from uncttp.data.groups import grouped
from uncttp.data.task import Instance
from uncttp.engine.engine import trouble
from uncttp.errors import Stopped
from uncttp.labelling.asking import Asking
from uncttp.stats.clusters import groups_of
from uncttp.stats.marks import FAILED
from uncttp.stats.metrics import Codes, Metric
from uncttp.store.label_summary import Tested
from uncttp.teaching.doubt import margins_of
from uncttp.teaching.ledger import UNASKED
from uncttp.teaching.standing import Standing
from uncttp.threads import in_thread


async def tested(asking: Asking, standing: Standing, of: str) -> Tested:
    """A text that gets no label counts as wrong."""
    run, engine, prompter = asking.run, asking.engine, asking.run.prompter
    texts = await in_thread(lambda: grouped(list(run.instances("test"))))
    index, numbers = {label: at for at, label in enumerate(prompter.labels)}, asking.pile.numbers_of(texts)
    model = np.where(known := (numbers >= 0) & standing.asked[numbers], standing.codes[numbers], FAILED).astype(
        np.int16
    )
    new = [text for text, is_known in zip(texts, known, strict=True) if not is_known]
    await asking.fill("testing", lambda: map(prompter.plain, new), len(new))
    replies = await engine.reading(lambda: [found for _, found in engine.read(new, asking.requests, prompter.answer)])
    if errors := [error for _, error in map(trouble, replies) if error]:
        raise Stopped(f"{len(errors):,} test text(s) got no reply, such as: {errors[0]}")
    model[~known] = [index.get(prompter.answer(found["answer"][0]) or "", FAILED) for found in replies]
    result, outside = standing.labels[numbers], np.flatnonzero(numbers < 0)
    result[outside] = await in_thread(_as_if_in_the_data, asking, [texts[at] for at in outside], model[outside])
    gold = np.array([index[text.label or ""] for text in texts], np.int16)
    metric = Metric("accuracy", prompter.labels, groups_of(texts))
    scores = metric.estimate(gold, model), metric.estimate(gold, result), metric.compare(gold, result, model)
    return Tested(of, len(texts), *scores, in_the_data=len(texts) - len(outside))


def _as_if_in_the_data(asking: Asking, texts: list[Instance], answers: Codes) -> Codes:
    """The head's label where it is as sure as of a text that was left to it, and else the model's."""
    guesses, left, labels = asking.ledger.guesses, asking.ledger.codes() == UNASKED, answers.copy()
    if guesses and left.any():
        for start in range(0, len(texts), CHUNK):
            written = [text.text for text in texts[start : start + CHUNK]]
            scores = asking.planner.pool.described(written).scores(asking.planner.lesson().head)
            sure = np.flatnonzero(margins_of(scores) >= guesses.margins[left].min())
            labels[start + sure] = scores.argmax(axis=1)[sure]
    return labels
