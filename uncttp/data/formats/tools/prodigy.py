"""Prodigy: each record is a question, and its `answer` accepts, rejects or ignores it.

The question is one `label`, or a choice among `options`, of which `accept` lists those that were picked.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from uncttp.data.formats.tools.export import Answer, Export, Given, LeftOut, Record, yes_or_no
from uncttp.data.label_sets import listed_in
from uncttp.data.sheet import Changes, blank
from uncttp.data.task import MAX_LABELS, fold
from uncttp.errors import InputError
from uncttp.messages import option

NAME = "Prodigy"
_ACCEPT, _REJECT, _IGNORE = _ANSWERS = ("accept", "reject", "ignore")
_HASHES = {"_task_hash", "_input_hash"}
_SPENT = ("answer", "accept")


def export_in(given: Given) -> Export | None:
    answers = [fold(str(cell)) for cell in given.first("answer") if not blank(cell)]
    if not (answers and set(answers) <= set(_ANSWERS) and {*_HASHES, "label", "accept"} & set(given.columns)):
        return None
    if given.label_column == "answer":
        return Export(NAME, "answer", lambda record: _as_it_is(record, given.name))
    if given.label_column not in (None, "label", "accept"):
        return None
    found = _Survey.of(given)
    column = given.label_column or "label"
    spent = [name for name in (*_SPENT, "label") if name != column]
    if not (found.labels or found.has_choices):
        raise InputError(
            f"{given.name} is from Prodigy, but no answered record has a `label` or a choice for its whole text. If "
            f"accept and reject are themselves the labels, give {option('label_column', 'answer')}."
        )
    if not found.has_choices and given.asks_only(found.labels):
        return Export(NAME, column, lambda record: _yes_or_no(record, given.name), spent)
    if not found.has_choices and found.has_sets(given.takes_sets):
        return Export(NAME, column, lambda record: _merged(record, given.name, found), spent)
    may_be_empty = given.takes_sets or found.picks_several
    return Export(NAME, column, lambda record: _accepted(record, given.name, may_be_empty), spent)


def _answer(record: Record, name: str) -> str | None:
    """None if it was ignored, or never given."""
    answer = _IGNORE if blank(record["answer"]) else fold(str(record["answer"]))
    if answer not in _ANSWERS:
        raise InputError(f"{name} has the answer '{answer[:40]}', where Prodigy writes accept, reject or ignore.")
    return None if answer == _IGNORE else answer


def _label(record: Record) -> str | None:
    return None if blank(label := record.get("label")) else str(label)


def _picked(record: Record) -> list[str] | None:
    """None if its question is not a choice."""
    items = listed_in(record.get("accept"))
    return None if items is None else list(map(str, items))


def _question(record: Record) -> bytes:
    """The same for all that one rater was asked about one text."""
    text = record.get("text") or record.get("_input_hash")
    rater = record.get("_annotator_id") or record.get("_session_id")
    return hashlib.blake2b(ascii((text, rater)).encode(), digest_size=16).digest()


@dataclass
class _Survey:
    labels: dict[str, int] = field(default_factory=dict)  # a bit for each that was asked about by itself
    # By question, the bits of the labels that were asked about, and of those whose latest answer accepts them.
    asked: dict[bytes, int] = field(default_factory=lambda: defaultdict(int))
    accepted: dict[bytes, int] = field(default_factory=lambda: defaultdict(int))
    has_choices: bool = False
    picks_several: bool = False

    @classmethod
    def of(cls, given: Given) -> "_Survey":
        found = cls()
        for record in given.records():
            if not (answer := _answer(record, given.name)):
                continue
            if (picked := _picked(record)) is not None:
                config = record.get("config")
                is_multiple = isinstance(config, Mapping) and config.get("choice_style") == "multiple"
                found.has_choices = True
                found.picks_several |= answer == _ACCEPT and (is_multiple or len(picked) > 1)
            elif label := _label(record):
                bit, question = found.labels.setdefault(label, 1 << len(found.labels)), _question(record)
                if len(found.labels) > MAX_LABELS:
                    raise InputError(f"{given.name} has over {MAX_LABELS:,} labels.")
                found.asked[question] |= bit
                found.accepted[question] = found.accepted[question] & ~bit | (bit if answer == _ACCEPT else 0)
        return found

    def is_complete(self, question: bytes) -> bool:
        return self.asked[question].bit_count() == len(self.labels)

    def has_sets(self, known: bool) -> bool:
        """Whether most texts were asked about every label, and some have several."""
        complete = list(filter(self.is_complete, self.asked))
        return known or (
            2 * len(complete) > len(self.asked) and any(self.accepted[q].bit_count() > 1 for q in complete)
        )


def _as_it_is(record: Record, name: str) -> Iterator[Answer | LeftOut]:
    answer = _answer(record, name)
    yield Answer([answer], lambda new: {("answer",): new[0]}) if answer else LeftOut("ignored")


def _yes_or_no(record: Record, name: str) -> Iterator[Answer | LeftOut]:
    answer, label = _answer(record, name), _label(record)
    if not (answer and label):
        yield LeftOut("with no label" if answer else "ignored")
        return

    def relabel(new: Sequence[str]) -> Changes:
        return {("answer",): _ACCEPT if fold(new[0]) == fold(label) else _REJECT}

    yield Answer([yes_or_no(label, answer == _ACCEPT)], relabel)


def _merged(record: Record, name: str, found: _Survey) -> Iterator[Answer | LeftOut]:
    """A text's set stands at the first of its records, and is then taken out of `found`."""
    answer, question = _answer(record, name), _question(record)
    if not (answer and _label(record)):
        yield LeftOut("with no label" if answer else "ignored")
    elif not found.is_complete(question):
        yield LeftOut("about texts that were not asked about every label")
    elif (accepted := found.accepted.pop(question, None)) is not None:
        yield Answer([label for label, bit in found.labels.items() if accepted & bit], None)


def _accepted(record: Record, name: str, may_be_empty: bool) -> Iterator[Answer | LeftOut]:
    answer, label, picked = _answer(record, name), _label(record), _picked(record)
    if answer != _ACCEPT:
        yield LeftOut("rejected, which does not say what is right" if answer else "ignored")
    elif picked or (picked is not None and may_be_empty):
        yield Answer(picked, lambda new: {("accept",): _ids(new, record)})
    elif label and picked is None:
        yield Answer([label], lambda new: {("label",): new[0]} if len(new) == 1 else {})
    else:
        yield LeftOut("with no label")


def _ids(labels: Sequence[str], record: Record) -> list[object]:
    """An option's id may be a number."""
    options = [one for one in listed_in(record.get("options")) or () if isinstance(one, Mapping)]
    ids = {fold(str(one.get("id"))): one.get("id") for one in options}
    return [ids.get(fold(label), label) for label in labels]
