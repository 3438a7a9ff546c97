"""One task for two classifiers, which may spell, order and choose their labels differently."""

from collections.abc import Mapping
from dataclasses import dataclass

from msgspec.structs import replace

from uncttp.data.label_sets import joined, members
from uncttp.data.task import Meanings, Task
from uncttp.errors import InputError

_APART = "so they cannot be compared. Score each by itself."


@dataclass(frozen=True)
class Wording:
    """How one classifier's labels are called in the `common` task."""

    own: Task
    common: Task
    names: Mapping[str, str]

    def of(self, label: str) -> str:
        """A set too."""
        return joined((self.names[one] for one in members(label, self.own)), self.common)


def wordings(first: Task, second: Task | None) -> list[Wording]:
    """The common task is the first, with the labels that only the second has after its own."""
    same = {label: label for label in first.labels}
    if second is None:
        return [Wording(first, first, same)]
    if (first.separator is None) != (second.separator is None):
        raise InputError(f"One of the classifiers gives a text several labels, and the other one label, {_APART}")
    if first.fields != second.fields:
        columns = (", ".join(task.fields) or "one text" for task in (first, second))
        raise InputError(f"The classifiers read different columns ({'; '.join(columns)}), {_APART}")
    meanings = Meanings(first.labels, first.mapping)
    names = {label: _name_of(label, second, meanings) for label in second.labels}
    added = [name for name in names.values() if name not in same]
    if len(added) == len(names):
        raise InputError(
            f"The classifiers have no label in common (one has '{first.labels[0]}', and the other "
            f"'{second.labels[0]}'), {_APART}"
        )
    mapping = {value: name for value, name in second.mapping.items() if name in added and not meanings.of(value)}
    common = replace(first, labels=(*first.labels, *added), mapping=mapping | first.mapping)
    return [Wording(first, common, same), Wording(second, common, names)]


def _name_of(label: str, task: Task, known: Meanings) -> str:
    """The `known` label that it stands for, by its name or by a stored value that its task maps to it."""
    if name := known.of(label):
        return name
    own = Meanings(task.labels)
    found = {known.of(value) for value, name in task.mapping.items() if own.of(name) == label}
    names = sorted(filter(None, found))
    if len(names) > 1:
        raise InputError(f"One classifier has '{label}' where the other has '{names[0]}' and '{names[1]}', {_APART}")
    return names[0] if names else label
