"""The words that reach the model."""

from collections.abc import Iterable

from uncttp.data.task import Instance, Task, fill
from uncttp.engine.request import Message

Messages = tuple[Message, ...]


class Prompts:
    def __init__(self, task: Task) -> None:
        self._templates = task.templates
        self._labels = f"{', '.join(task.labels[:-1])} or {task.labels[-1]}"
        self._plain = fill(task.templates.plain, {"labels": self._labels})
        self._guided = fill(task.templates.guided, {"labels": self._labels})

    def input(self, instance: Instance) -> str:
        return fill(self._templates.input, instance.fields or {"text": instance.text})

    def examples(self, examples: Iterable[Instance]) -> str:
        template = self._templates.example
        return "".join(fill(template, {"input": self.input(one), "label": one.label or ""}) for one in examples)

    def plain(self, shown: str, examples: str = "") -> Messages:
        """`shown` is an instance's `input`."""
        values = {"instruction": self._plain, "labels": self._labels, "examples": examples, "input": shown}
        return (Message("user", fill(self._templates.plain_prompt, values)),)

    def guided(self, shown: str, label: str) -> Messages:
        values = {"instruction": self._guided, "labels": self._labels, "input": shown, "label": label}
        return (Message("user", fill(self._templates.guided_prompt, values)),)

    def selfcheck(self, shown: str, sample: str, answer: str) -> Messages:
        values = {"input": shown, "sample": sample, "answer": answer}
        return (Message("user", fill(self._templates.selfcheck, values)),)
