"""What selectors choose from, and what they return."""

import logging
import random
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from msgspec import Struct

from uncttp.data.overlap import text_key
from uncttp.data.task import Instance
from uncttp.engine.engine import Replies, Requests
from uncttp.errors import InputError
from uncttp.probing.prompts import Prompter
from uncttp.probing.ttp import Probe

log = logging.getLogger(__name__)

_key_of_example = lru_cache(maxsize=4096)(text_key)  # the same candidates are in many sets


class Candidate(Struct, frozen=True, gc=False):
    """A training text that may serve as an example, with what probing found out about it."""

    id: int
    text: str
    label: str
    category: str | None
    samples_right: int | None = None
    selfcheck: float | None = None
    fields: dict[str, str] | None = None

    @property
    def instance(self) -> Instance:
        return Instance(self.id, self.text, self.label, self.fields)


@dataclass(frozen=True)
class Pool:
    by_label: Mapping[str, Sequence[Candidate]]

    @classmethod
    def of(cls, rows: Iterable[Probe], labels: Sequence[str]) -> "Pool":
        """Each text once. Those with a reply that named no label serve only a label that has no other."""
        usable: dict[str, list[Candidate]] = {label: [] for label in labels}
        failed: dict[str, list[Candidate]] = {label: [] for label in labels}
        seen = set()
        for row in rows:
            if row.category is None or (key := text_key(row.text)) in seen:
                continue
            seen.add(key)
            if row.failed:
                failed[row.label].append(Candidate(row.id, row.text, row.label, None, fields=row.fields))
            else:
                usable[row.label].append(
                    Candidate(row.id, row.text, row.label, row.category, row.samples_right, row.selfcheck, row.fields)
                )
        for label in labels:
            if not usable[label] and not failed[label]:
                raise InputError(f"No probed text has the label '{label}', so it has no example. Probe more texts.")
            if not usable[label]:
                log.warning("Every '%s' text had a reply with no label. Its examples are drawn from those.", label)
        return cls({label: usable[label] or failed[label] for label in labels})

    @classmethod
    def grouped(cls, candidates: Iterable[Candidate], labels: Sequence[str]) -> "Pool":
        by_label: dict[str, list[Candidate]] = {label: [] for label in labels}
        for candidate in candidates:
            by_label[candidate.label].append(candidate)
        return cls(by_label)

    def all(self) -> list[Candidate]:
        return [candidate for candidates in self.by_label.values() for candidate in candidates]

    def where(self, wanted: Callable[[Candidate], bool]) -> dict[str, list[Candidate]]:
        return {label: list(filter(wanted, candidates)) for label, candidates in self.by_label.items()}


@dataclass(frozen=True)
class Selection:
    """The examples for any text: one fixed set, or those that `retrieve` finds for it.

    A method that labels a text in another way than by one few-shot prompt overrides `asking` and `label`.
    """

    fixed: Sequence[Candidate] = ()
    topped_up: int = 0  # how many of them are random, for lack of the wanted kind
    spares: Mapping[str, Candidate] = field(default_factory=dict)  # by label
    retrieve: Callable[[Instance], Sequence[Candidate]] | None = None

    @cached_property
    def _keys(self) -> list[bytes]:
        return [_key_of_example(example.text) for example in self.fixed]

    def examples_for(self, instance: Instance) -> Sequence[Candidate]:
        """No text is its own example: for that text alone, a spare of the same label stands in."""
        if self.retrieve:
            return self.retrieve(instance)
        keys = self._keys
        if (own := text_key(instance.text)) not in keys:
            return self.fixed
        swapped = (self.spares.get(e.label) if key == own else e for e, key in zip(self.fixed, keys, strict=True))
        return [example for example in swapped if example]

    def asking(self, prompter: Prompter) -> Callable[[Instance], Requests]:
        fixed = prompter.examples(example.instance for example in self.fixed)
        prefix = str(fixed)

        def requests(instance: Instance) -> Requests:
            examples = self.examples_for(instance)
            shown = fixed if examples is self.fixed else prompter.examples(e.instance for e in examples)
            return {"answer": prompter.plain(instance, shown, prefix=prefix)}

        return requests

    def label(self, prompter: Prompter, instance: Instance, replies: Replies) -> str | None:
        return prompter.answer(replies["answer"][0])

    def labels(self, prompter: Prompter, answered: Sequence[tuple[Instance, Replies]]) -> list[str | None]:
        """For a method that is faster with many texts at once."""
        return [self.label(prompter, *pair) for pair in answered]


# Given the pool, the shots for each label, and a seeded source of chance.
Selector = Callable[[Pool, int, random.Random], Selection]


def complete(pool: Pool, chosen: Mapping[str, Sequence[Candidate]], shots: int, chance: random.Random) -> Selection:
    """Top each label up to `shots` at random, and shuffle the order."""
    examples: list[Candidate] = []
    spares, topped_up = {}, 0
    for label, candidates in pool.by_label.items():
        taken = list(chosen.get(label, ()))
        others = [c for c in chance.sample(candidates, min(len(candidates), shots + 1)) if c not in taken]
        missing = shots - len(taken)
        examples += taken + others[:missing]
        topped_up += len(others[:missing])
        if len(others) > missing:
            spares[label] = others[missing]
    chance.shuffle(examples)
    return Selection(examples, topped_up, spares)
