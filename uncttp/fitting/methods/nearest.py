"""The model's own answer, with the training texts that are nearest to each text as its examples."""

from uncttp.classify.embedding.models import own_prefix
from uncttp.classify.pipeline import Pipeline
from uncttp.classify.prompt import Prompt
from uncttp.classify.retrieval import Retrieval
from uncttp.fitting.learner import Learner, training_set_for
from uncttp.fitting.training_set import TrainingSet
from uncttp.fitting.trials import Question
from uncttp.selectors.method import Contender, Materials


def _questions(data: TrainingSet) -> list[Question]:
    model = data.embedding_model
    retrieval = Retrieval("nearest", data.given.options.neighbours, model, prefix=own_prefix(model) if model else "")
    return [Question(METHOD.name, Pipeline(prompt=Prompt(data.candidates, retrieval)))]


def _contenders(given: Materials) -> list[Contender]:
    """In the experiment it has nothing to learn, and no rival."""
    (question,) = _questions(training_set_for(given, METHOD))
    return [Contender(METHOD.name, question.pipeline, validated=False)]


METHOD: Learner = Learner(
    name="nearest",
    description="It asks the model, with the training texts that are nearest to each text as examples.",
    needs=("model",),
    uses=("embeddings", "neighbours"),
    retrieves=True,
    contenders=_contenders,
    questions=_questions,
)
