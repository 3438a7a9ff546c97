"""A task (labels and templates) and its instances."""

import re
import string
import unicodedata
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Literal

from msgspec import Struct, field

from uncttp.errors import InputError
from uncttp.messages import option

MAX_LABELS = 1000
FEW_LABELS = 10  # with more, only the likely ones are offered or hinted, and a local model's choice costs many tokens
MAX_LABEL_LENGTH = 200

LabelType = Literal["text", "boolean", "integer", "float"]

_SAVED_AS_FLOAT = re.compile(r"([+-]?\d+)\.0")
_WHOLE_NUMBER = re.compile(r"([+-]?\d+)(\.0+|,00?)?")
_DECIMAL = re.compile(r"[+-]?\d*[.,]\d+")


class Instance(Struct, frozen=True, omit_defaults=True, gc=False):
    id: int  # its row in the whole source, from 0, not counting the header or empty rows
    text: str
    label: str | None = None
    fields: dict[str, str] | None = None  # for tasks with several text columns; `text` then joins them
    group: str | int | None = None  # its value in the user's group column, or the id of the first of its copies
    stock: int | None = None  # for a stock text, the id of one of its rows
    picked: bool = False  # it came from a list of doubtful texts, and so is no random draw


class Templates(Struct, frozen=True, forbid_unknown_fields=True):
    """The two instructions are the paper's, to the letter. What varies comes last, to share prefixes."""

    plain: str = "Your job is to determine whether the text is {labels}."
    guided: str = (
        "Your job is to determine whether the text is {labels} by reference to the given label, which "
        "presents the ground truth of the text as {labels}. Despite having to refer to the provided labels, "
        "you should still have your own thinking and do not change your stance so easily."
    )
    input: str = "Text: {text}"
    example: str = "{input}\nAnswer: {label}\n"
    plain_prompt: str = "{instruction} Reply with the label only.\n{examples}{input}\nAnswer:"
    guided_prompt: str = "{instruction} Reply with the label only.\n{input}\nGiven label: {label}\nAnswer:"
    selfcheck: str = (
        "Context: {sample}\nSentence: {answer}\n"
        "Is the sentence supported by the context above? Reply with Yes or No only.\nAnswer:"
    )


class Task(Struct, frozen=True, forbid_unknown_fields=True):
    labels: tuple[str, ...] = ()
    mapping: dict[str, str] = field(default_factory=dict)  # from stored values to labels
    fields: tuple[str, ...] = ()  # the text columns, where there are several
    templates: Templates = field(default_factory=Templates)
    text_column: str | None = None  # as the user named it; later files are read from it too, if they have it
    system: str = ""
    descriptions: dict[str, str] = field(default_factory=dict)  # by label
    examples: Literal["inline", "turns"] = "inline"
    label_type: LabelType = "text"  # what the labels were in the data, and so are in Python's results
    separator: str | None = None  # between a text's labels, if it may have several, or none

    @property
    def wording(self) -> tuple[object, ...]:
        """All of it that reaches the model."""
        return self.labels, self.templates, self.system, self.descriptions, self.examples


@lru_cache(maxsize=4096)
def tidy(value: str) -> str:
    """A label or column name without the accidents of typing, such as stray spaces."""
    return " ".join(unicodedata.normalize("NFC", value).replace("\u200b", "").replace("\ufeff", "").split())


def spelt(values: Iterable[str]) -> tuple[str, ...]:
    """A task's labels. 1.0 is how some programs save 1, but beside other decimals it stays as it is written."""
    labels = tuple(map(tidy, values))
    whole = tuple(map(_without_point_zero, labels))
    return labels if any(map(_DECIMAL.fullmatch, whole)) else whole


def _without_point_zero(value: str) -> str:
    found = _SAVED_AS_FLOAT.fullmatch(value)
    return found[1] if found else value


@lru_cache(maxsize=4096)
def fold(value: str) -> str:
    """Two labels or column names are the same if this makes them equal."""
    return re.sub(r"(?<=\w)\.$", "", _without_point_zero(tidy(unicodedata.normalize("NFKC", value)))).casefold()


class Meanings:
    """Which label a cell or a name stands for."""

    def __init__(self, labels: Iterable[str], mapping: Mapping[str, str] | None = None) -> None:
        self._folded = {fold(label): label for label in labels}
        # A number with more zeros than its label, as a spreadsheet shows it, unless that is a label of its own.
        self._whole = {key: label for key, label in self._folded.items() if key == label}
        mapped = {fold(value): label for value, name in (mapping or {}).items() if (label := self.of(name))}
        self._folded |= mapped
        self._whole |= {whole[1]: label for key, label in mapped.items() if (whole := _WHOLE_NUMBER.fullmatch(key))}

    def of(self, cell: object) -> str | None:
        if label := self._folded.get(key := fold(str(cell))):
            return label
        if whole := _WHOLE_NUMBER.fullmatch(key):
            return self._whole.get(whole[1])
        return self._folded.get(fold(str(float(cell)))) if isinstance(cell, float) else None  # 1.10 in JSON

    def values(self) -> Mapping[str, str]:
        """The label for each folded value that stands for one."""
        return self._folded


@lru_cache(maxsize=256)
def _parts(template: str) -> list[tuple[str, str | None]]:
    return [(literal, name) for literal, name, _, _ in string.Formatter().parse(template)]


def fill(template: str, values: dict[str, str]) -> str:
    """Put values in the template's slots. The values themselves are never read as templates."""
    filled = ""
    for literal, name in _parts(template):
        filled += literal if name is None else literal + values[name]
    return filled


def around_examples(template: str) -> tuple[str, str]:
    """The templates of what stands before the examples, and after them."""
    halves = [""]
    for literal, name in _parts(template):
        halves[-1] += literal.replace("{", "{{").replace("}", "}}")
        if name == "examples":
            halves.append("")
        elif name is not None:
            halves[-1] += f"{{{name}}}"
    return halves[0], "".join(halves[1:])


def check(task: Task) -> None:
    check_labels(task.labels)
    if task.separator is not None and (split := [label for label in task.labels if task.separator in label]):
        raise InputError(f"The label '{split[0]}' holds the separator. Give another {option('label_separator')}.")
    meanings = Meanings(task.labels)
    if strays := [name for name in task.descriptions if not meanings.of(name)]:
        raise InputError(f"The task describes '{strays[0]}', which is not among its labels.")
    if strays := sorted(name for name in task.mapping.values() if not meanings.of(name)):
        raise InputError(f"The task maps a value to '{strays[0]}', which is not among its labels.")
    slots: dict[str, tuple[Iterable[str], Iterable[str]]] = {  # required, optional
        "plain": ((), ["labels"]),
        "guided": ((), ["labels"]),
        "input": (task.fields or ["text"], ()),
        "example": (["input", "label"], ()),
        "plain_prompt": (["input", "examples"], ["instruction", "labels"]),
        "guided_prompt": (["input", "label"], ["instruction", "labels"]),
        "selfcheck": (["sample", "answer"], ["input"]),
    }
    for name, (required, optional) in slots.items():
        try:
            found = {slot for _, slot in _parts(getattr(task.templates, name)) if slot is not None}
        except ValueError as error:
            raise InputError(f"In the template '{name}': {error}. Write a brace as {{{{ or }}}}.") from error
        if missing := [slot for slot in required if slot not in found]:
            raise InputError(f"The template '{name}' must contain {{{missing[0]}}}.")
        if unknown := sorted(found - {*required, *optional}):
            known = ", ".join(f"{{{slot}}}" for slot in [*required, *optional])
            raise InputError(f"The template '{name}' has no {{{unknown[0]}}}. It takes {known}.")
    before = around_examples(task.templates.plain_prompt)[0]
    if task.examples == "turns" and any(slot == "input" for _, slot in _parts(before)):
        raise InputError("For examples as turns, {input} must come after {examples} in the template 'plain_prompt'.")


def check_labels(labels: tuple[str, ...]) -> None:
    if len(labels) < 2:
        raise InputError(
            f"A task needs two labels or more, and this has {list(labels)}. Name them with {option('labels')}."
        )
    if len(labels) > MAX_LABELS:
        raise InputError(f"A task can have {MAX_LABELS:,} labels, and this has {len(labels):,}.")
    if len(set(map(fold, labels))) < len(labels):
        raise InputError("Two of the labels are the same, or differ only in case, spacing or a final full stop.")
    if not all(0 < len(label) <= MAX_LABEL_LENGTH for label in labels):
        raise InputError(f"A label is empty, or longer than {MAX_LABEL_LENGTH} characters.")
