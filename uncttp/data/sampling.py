"""Parts of a set of texts that keep its labels' own rates. Repeats of a text stay together.

Each text's place follows from a hash of the text, so correcting a few labels moves few texts.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Sequence

from uncttp.data.overlap import text_key
from uncttp.data.task import Instance

TEST_SHARE, LARGEST_TEST = 0.2, 2000

Repeats = list[Instance]  # the rows that hold one text


def lot(salt: bytes, text: str) -> bytes:
    """To sort by: a random order in which a text's place does not depend on the other texts."""
    return hashlib.sha256(salt + text_key(text)).digest()


def _by_label(instances: Iterable[Instance], seed: int) -> list[list[Repeats]]:
    """Each label's texts, shuffled. A text with several labels goes with that of its first row."""
    texts: dict[bytes, Repeats] = defaultdict(list)
    for instance in instances:
        texts[lot(b"%d" % seed, instance.text)].append(instance)
    by_label: dict[str, list[Repeats]] = defaultdict(list)
    for key in sorted(texts):
        by_label[texts[key][0].label or ""].append(texts[key])
    return [by_label[label] for label in sorted(by_label)]


def held_out(instances: Sequence[Instance], seed: int, count: int | None = None) -> set[int]:
    """The ids of about `count` rows, by default those for the test. Each label keeps a row to be learnt from."""
    share = count / len(instances) if count else min(TEST_SHARE, LARGEST_TEST / len(instances))
    ids: set[int] = set()
    for texts in _by_label(instances, seed):
        room = round(share * sum(map(len, texts)))
        for rows in reversed(texts[1:]):
            if len(rows) <= room and len({row.label for row in rows}) == 1:
                ids.update(row.id for row in rows)
                room -= len(rows)
    return ids


def in_sample_order(instances: Iterable[Instance], seed: int) -> list[Repeats]:
    """The distinct texts, so that any number of the first are a sample at the labels' rates."""
    by_label = _by_label(instances, seed)
    placed = [((rank + 0.5) / len(texts), rows) for texts in by_label for rank, rows in enumerate(texts)]
    return [rows for _, rows in sorted(placed, key=lambda entry: entry[0])]


def of_every_label(instances: Iterable[Instance], count: int, seed: int) -> list[Instance]:
    """The first `count` of the sample order, and then as many more as give each label two texts."""
    taken: dict[str | None, int] = defaultdict(int)
    chosen = []
    for place, rows in enumerate(in_sample_order(instances, seed)):
        for row in {row.label: row for row in reversed(rows)}.values():
            if (place < count and row is rows[0]) or taken[row.label] < 2:
                taken[row.label] += 1
                chosen.append(row)
    return chosen
