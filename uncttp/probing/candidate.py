"""A training text that may serve as an example, with what probing found out about it."""

import random
from collections.abc import Callable, Sequence

from msgspec import Struct

from uncttp.data.task import Instance
from uncttp.probing.ttp import Probe


class Candidate(Struct, frozen=True, gc=False):
    id: int
    text: str
    label: str
    category: str | None
    samples_right: int | None = None
    selfcheck: float | None = None
    fields: dict[str, str] | None = None

    @classmethod
    def of(cls, row: Probe) -> "Candidate":
        return cls(row.id, row.text, row.label, row.category, row.samples_right, row.selfcheck, row.fields)

    @classmethod
    def uncategorised(cls, text: Instance) -> "Candidate":
        return cls(text.id, text.text, text.label or "", None, fields=text.fields)

    @property
    def instance(self) -> Instance:
        return Instance(self.id, self.text, self.label, self.fields)


# A user's own way to choose: (candidates, shots for each label, seeded chance) -> the examples, in order.
CustomSelector = Callable[[Sequence[Candidate], int, random.Random], Sequence[Candidate]]
