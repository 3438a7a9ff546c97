"""The words that reach the model, and the label that comes back."""

import unicodedata
from collections.abc import Callable, Collection, Iterable
from functools import cached_property, lru_cache
from itertools import takewhile

from msgspec.structs import replace

from uncttp.data.task import Instance, Meanings, Task, around_examples, fill
from uncttp.engine.request import Message, Request
from uncttp.probing.options import AnswerOptions
from uncttp.probing.parse import LabelReader

Shown = str | tuple[Message, ...]  # examples: as text within the prompt, or as chat turns before it

GENTLE = "Someone guessed {label}, but may be wrong."  # the best of the wordings in bench/hints.py


class Prompter:
    """The system prompt and the labels' descriptions are the same in every setting, and come first."""

    def __init__(self, task: Task, answers: AnswerOptions) -> None:
        self.labels = task.labels
        self.greedy = answers.greedy(task.labels)
        self.answer = LabelReader(task.labels).of_reply
        self.task, self._templates, self._fields = task, task.templates, task.fields
        self._listed = f"{', '.join(task.labels[:-1])} or {task.labels[-1]}"
        self._plain = fill(task.templates.plain, {"labels": self._listed})
        self._guided = fill(task.templates.guided, {"labels": self._listed})
        self._system = (Message("system", task.system),) if task.system else ()
        self.meanings = _meanings(task)
        lines = "".join(f"- {label}: {meaning}\n" for label, meaning in self.meanings.items())
        self._described = f"The labels mean:\n{lines}\n" if lines else ""
        self._as_turns = task.examples == "turns"
        self._question = around_examples(task.templates.plain_prompt)[1]
        self._gentle_prompt = _with_hint(task.templates.plain_prompt)
        self._remembered = lru_cache(maxsize=8192)(self._example)  # sets share examples; fields cannot be hashed
        self._narrowed = lru_cache(maxsize=1024)(lambda labels: Prompter(replace(task, labels=labels), answers))

    def offering(self, labels: Collection[str]) -> "Prompter":
        """With prompts that name only these labels."""
        return self._narrowed(tuple(label for label in self.labels if label in labels))

    def examples(self, examples: Iterable[Instance]) -> Shown:
        if not self._as_turns:
            return "".join([self._remembered(one) if one.fields is None else self._example(one) for one in examples])
        turns: tuple[Message, ...] = ()
        for one in examples:
            turns += (self._asking(one, turns), Message("assistant", one.label or ""))
        return turns

    def plain(self, instance: Instance, examples: Shown = "", prefix: str = "") -> Request:
        turns = () if isinstance(examples, str) else examples
        return Request((*self._system, *turns, self._asking(instance, examples)), self.greedy, prefix=prefix)

    def repeatable(self, request: Request) -> Request:
        """For a run that must get the same replies from a local model, however often it is stopped."""
        return replace(request, opening=len(self._opening) * request.messages[-1].content.startswith(self._opening))

    @cached_property
    def _opening(self) -> str:
        """What a plain prompt has before its text."""
        texts = (Instance(0, text, None, dict.fromkeys(self._fields, text) or None) for text in "AB")
        pairs = zip(*(self._asking(text, "").content for text in texts), strict=False)
        return "".join(one for one, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))

    def guided(self, instance: Instance, label: str) -> Request:
        prompt = self._filled(self._templates.guided_prompt, instance, instruction=self._guided, label=label)
        return Request((*self._system, Message("user", self._described + prompt)), self.greedy)

    def gently(self, instance: Instance, label: str, line: str = GENTLE) -> Request:
        """The plain prompt with one line after the text, so a local model decodes the text once for all settings."""
        hint = fill(line, {"label": label})
        prompt = self._filled(self._gentle_prompt, instance, instruction=self._plain, examples="", hint=hint)
        return Request((*self._system, Message("user", self._described + prompt)), self.greedy)

    def hinting(self, wording: object) -> Callable[[Instance, str], Request]:
        return self.gently if wording == "gentle" else self.guided

    def selfcheck(self, instance: Instance, sample: str, answer: str) -> tuple[Message, ...]:
        """Another question than the task's, so the task's system prompt is left out."""
        return (Message("user", self._filled(self._templates.selfcheck, instance, sample=sample, answer=answer)),)

    def _example(self, instance: Instance) -> str:
        return fill(self._templates.example, {"input": self._input(instance), "label": instance.label or ""})

    def _asking(self, instance: Instance, examples: Shown) -> Message:
        """Only the first turn holds the instruction."""
        if examples and not isinstance(examples, str):
            return Message("user", self._filled(self._question, instance, instruction=self._plain))
        template, inline = self._templates.plain_prompt, examples if isinstance(examples, str) else ""
        return Message(
            "user", self._described + self._filled(template, instance, instruction=self._plain, examples=inline)
        )

    def _input(self, instance: Instance) -> str:
        """Composed, as tokenizers expect. A Mac may give the same Korean or French text in separate parts."""
        return unicodedata.normalize("NFC", fill(self._templates.input, instance.fields or {"text": instance.text}))

    def _filled(self, template: str, instance: Instance, **slots: str) -> str:
        return fill(template, {"labels": self._listed, "input": self._input(instance), **slots})


def _with_hint(template: str) -> str:
    """Before the last line, which asks for the answer, so that it is outside any tags or quotes around the text."""
    before = template.rstrip().rpartition("\n")[0]
    if "{input}" in before:
        return f"{before}\n{{hint}}{template[len(before) :]}"
    return template.replace("{input}", "{input}\n{hint}")


def _meanings(task: Task) -> dict[str, str]:
    names = Meanings(task.labels)
    meanings = {names.of(name): text.strip() for name, text in task.descriptions.items()}
    return {label: meanings[label] for label in task.labels if meanings.get(label)}
