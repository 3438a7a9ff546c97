"""A weighted sum of the heads that need no call, and of one on the model's hidden state or answer if that helps."""

import dataclasses

from uncttp.fitting.heads import Training
from uncttp.fitting.learner import Learner, plain
from uncttp.fitting.methods import calibrated, embedding, hidden, tfidf
from uncttp.fitting.training_set import Asked, TrainingSet
from uncttp.fitting.trials import Question, Trial


def free_heads(data: TrainingSet) -> dict[str, Training]:
    return data.shared(tfidf.head) | data.shared(embedding.head)


def free_stack(data: TrainingSet) -> Trial:
    heads = free_heads(data)
    return dataclasses.replace(data.blended("+".join(heads), heads), method=METHOD.name)


def heads_with_the_model(asked: Asked) -> dict[str, Training]:
    return free_heads(asked.data) | asked.shared(hidden.head if asked.question.pipeline.depths else calibrated.head)


def stack(asked: Asked) -> Trial:
    *free, last = heads = heads_with_the_model(asked)
    return asked.data.blended("+".join([*free, last if asked.question.pipeline.depths else asked.question.name]), heads)


def _questions(data: TrainingSet) -> list[Question]:
    if "states" in data.given.can:
        return hidden.questions(data)
    return [] if data.codebook.has_sets else plain(data)


def _borrows(data: TrainingSet, question: Question) -> bool:
    """Where there is no hidden state to read, the answer with a text's neighbours may serve it best."""
    prompt = question.pipeline.prompt
    return bool(prompt and prompt.retrieval) and "states" not in data.given.can


METHOD: Learner = Learner(
    name="stacked",
    description="It is a linear head on {inputs}.",
    uses=("embeddings",),
    tied_to_model=True,
    without_calls=lambda data: data.shared(free_stack),
    questions=_questions,
    borrows=_borrows,
    learn=lambda asked: asked.shared(stack),
)
