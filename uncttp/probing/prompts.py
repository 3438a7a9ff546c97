"""The words that reach the model, and the label that comes back."""

from collections.abc import Iterable

from uncttp.data.task import Instance, Task, fill
from uncttp.engine.request import Message, Reply, Request
from uncttp.probing.options import AnswerOptions
from uncttp.probing.parse import LabelReader


class Prompter:
    def __init__(self, task: Task, answers: AnswerOptions) -> None:
        self.labels = task.labels
        self.greedy = answers.greedy(task.labels)
        self._read = LabelReader(task.labels)
        self._templates = task.templates
        self._listed = f"{', '.join(task.labels[:-1])} or {task.labels[-1]}"
        self._plain = fill(task.templates.plain, {"labels": self._listed})
        self._guided = fill(task.templates.guided, {"labels": self._listed})

    def examples(self, examples: Iterable[Instance]) -> str:
        template = self._templates.example
        return "".join(fill(template, {"input": self._input(one), "label": one.label or ""}) for one in examples)

    def plain(self, instance: Instance, examples: str = "", prefix: str = "") -> Request:
        messages = self._prompt(self._templates.plain_prompt, instance, instruction=self._plain, examples=examples)
        return Request(messages, self.greedy, prefix=prefix)

    def guided(self, instance: Instance, label: str) -> Request:
        messages = self._prompt(self._templates.guided_prompt, instance, instruction=self._guided, label=label)
        return Request(messages, self.greedy)

    def selfcheck(self, instance: Instance, sample: str, answer: str) -> tuple[Message, ...]:
        return self._prompt(self._templates.selfcheck, instance, sample=sample, answer=answer)

    def answer(self, reply: Reply) -> str | None:
        return self._read(reply.text) if reply.answered else None

    def _input(self, instance: Instance) -> str:
        return fill(self._templates.input, instance.fields or {"text": instance.text})

    def _prompt(self, template: str, instance: Instance, **slots: str) -> tuple[Message, ...]:
        return (Message("user", fill(template, {"labels": self._listed, "input": self._input(instance), **slots})),)
