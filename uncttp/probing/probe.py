"""An instance's requests, and the row that their replies make."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from uncttp.data.task import Instance, Task
from uncttp.engine.request import Reply, Request
from uncttp.probing import categories
from uncttp.probing.options import AnswerOptions, ProbeOptions
from uncttp.probing.parse import LabelReader
from uncttp.probing.probabilities import from_first_token
from uncttp.probing.prompts import Prompts

NEAR_TIE = 0.1  # logits; rounding alone can move an answer that leads by less


class Answers(Struct, frozen=True, gc=False):
    no_label: str | None
    right_label: str | None
    wrong_label: str | None

    def all(self) -> tuple[str | None, str | None, str | None]:
        return self.no_label, self.right_label, self.wrong_label


class Replies(Answers, frozen=True, gc=False):
    samples: list[str | None]


class Row(Struct, frozen=True, omit_defaults=True, gc=False):
    """A line of probes.jsonl."""

    id: int
    text: str
    label: str
    wrong_label: str
    answers: Answers
    category: str | None
    group: str | None
    samples: list[str | None]
    samples_right: int | None
    failed: bool  # a reply named no label
    rejected: str | None
    error: str | None
    replies: Replies
    fields: dict[str, str] | None = None
    margins: list[float] | None = None  # of the three settings
    probabilities: dict[str, float] | None = None  # of each label with no label given, at the samples' temperature
    selfcheck: float | None = None

    @property
    def instance(self) -> Instance:
        return Instance(self.id, self.text, self.label, self.fields)


class Prober:
    def __init__(self, task: Task, answers: AnswerOptions, options: ProbeOptions) -> None:
        self.task = task
        self.prompts = Prompts(task)
        self.read = LabelReader(task.labels)
        self.options = options
        self.greedy = answers.greedy(task.labels)
        self._no_label = replace(self.greedy, logprobs=options.logprobs)
        self._sampled = replace(self.greedy, temperature=float(options.temperature), seed=options.seed)
        self.draws = 3 + options.samples

    def requests(self, instance: Instance) -> list[Request]:
        """The samples follow the prompt that they repeat, so that a local model decodes it once."""
        shown = self.prompts.input(instance)
        plain = self.prompts.plain(shown)
        samples = [Request(plain, self._sampled, self.options.samples)] if self.options.samples else []
        return [
            Request(plain, self._no_label),
            *samples,
            Request(self.prompts.guided(shown, instance.label or ""), self.greedy),
            Request(self.prompts.guided(shown, self._wrong(instance)), self.greedy),
        ]

    def row(self, instance: Instance, replies: Sequence[Reply]) -> Row:
        gold = instance.label or ""
        rejected, error = trouble(replies)
        whole = rejected is None and error is None
        texts = [reply.text if whole or reply.answered else None for reply in replies]
        labels = [None if text is None else self.read(text) for text in texts]
        answers, samples = (labels[0], *labels[-2:]), labels[1:-2]
        greedy = (replies[0], *replies[-2:])
        return Row(
            id=instance.id,
            text=instance.text,
            label=gold,
            wrong_label=self._wrong(instance),
            answers=Answers(*answers),
            category=categories.category(gold, answers) if whole else None,
            group=categories.group(answers.count(gold), 3) if whole else None,
            samples=samples,
            samples_right=samples.count(gold) if whole and samples else None,
            failed=whole and None in labels,
            rejected=rejected,
            error=error,
            replies=Replies(texts[0], texts[-2], texts[-1], texts[1:-2]),
            fields=instance.fields,
            margins=[reply.margin for reply in greedy if reply.margin is not None] or None,
            probabilities=self._probabilities(replies),
        )

    def _wrong(self, instance: Instance) -> str:
        return categories.wrong_label(self.task.labels, instance.label or "", instance.text, self.options.seed)

    def _probabilities(self, replies: Sequence[Reply]) -> dict[str, float] | None:
        if top := replies[0].top_logprobs:
            return from_first_token(top, self.task.labels, self.options.temperature)
        return replies[1 if self.options.samples else 0].probabilities


def trouble(replies: Sequence[Reply]) -> tuple[str | None, str | None]:
    """Why an instance is rejected, or else why it has an error. Asking again cannot mend the first."""
    error = None
    for reply in replies:
        if reply.rejected is not None:
            return reply.rejected, None
        error = error or reply.error
    return None, error
