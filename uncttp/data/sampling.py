"""Fair parts of a set of rows: whole groups, each with the same chance, at the labels' own rates.

Each text's place follows from a hash of the text, so correcting a few labels moves few texts.
"""

import hashlib
import random
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from statistics import median

from uncttp.data.groups import unit_of
from uncttp.data.overlap import text_key
from uncttp.data.task import Instance

_TEST_SHARE, _LARGEST_TEST = 0.2, 2000
_FEWEST_GROUPS = 50  # that a test is enlarged to hold
_SMALLEST_TEST, _TESTED_OF_A_LABEL = 100, 3  # groups
_MOST_TO_CROSS_VALIDATE = 3000  # rows
_MOST_ALIKE = 10  # rows that are learnt from, of one text

Repeats = list[Instance]  # the rows that hold one text


def lot(salt: bytes, text: str) -> bytes:
    """To sort by: a random order in which a text's place does not depend on the other texts."""
    return hashlib.sha256(salt + text_key(text)).digest()


def drawable(rows: Sequence[Instance]) -> list[list[Instance]]:
    """The groups that may be held out.

    One with a row that was picked for being hard is no fair sample. One with over a third of the rows would leave too
    little to learn from, and would be the whole score.
    """
    groups: dict[Hashable, list[Instance]] = defaultdict(list)
    for row in rows:
        groups[unit_of(row)].append(row)
    fair = [some for some in groups.values() if not any(row.picked for row in some)]
    return [some for some in fair if 3 * len(some) <= len(rows)] or fair


def ordinary(groups: Sequence[Sequence[Instance]]) -> Sequence[Sequence[Instance]]:
    """Those by which the size of a held-out part is set. Stock texts come on top."""
    return [some for some in groups if any(row.stock is None for row in some)] or groups


def is_too_few_for_a_test(groups: Sequence[Sequence[Instance]]) -> bool:
    """A smaller test would say little, or would cost most labels texts that they need."""
    counts = Counter(some[0].label for some in ordinary(groups))
    usual = median(counts[label] for label in counts.elements())
    is_small = _TEST_SHARE * counts.total() < _SMALLEST_TEST or _TEST_SHARE * usual < _TESTED_OF_A_LABEL
    return is_small and sum(map(len, groups)) <= _MOST_TO_CROSS_VALIDATE


def with_a_test(learnt: int) -> float:
    """How many rows a file needs for each of so many that are to be learnt from."""
    return 1 / (1 - _TEST_SHARE) if _TEST_SHARE * learnt >= _SMALLEST_TEST else 1.0


def share_for_a_test(groups: Sequence[Sequence[Instance]]) -> float:
    counted = ordinary(groups)
    return min(_TEST_SHARE, max(_LARGEST_TEST / sum(map(len, counted)), _FEWEST_GROUPS / len(counted)))


def held_out(groups: Iterable[Sequence[Instance]], share: float, seed: int, purpose: str) -> set[int]:
    """The ids of a `share` of the groups of each label and size. It is rounded by chance, so rare ones come too.

    Each `purpose` has a chance of its own. Else a rare label that one draw passed over, the next would pass over too.
    """
    strata: dict[tuple[str, int, int], list[tuple[bytes, Sequence[Instance]]]] = defaultdict(list)
    for some in groups:
        place, label, stock = min(_place(row, seed) for row in some)
        strata[label, len(some).bit_length(), stock if len(some) == 1 else -1].append((place, some))
    drawn = []
    for (label, size, _), placed in strata.items():
        count = int(share * len(placed) + random.Random(f"{purpose}/{seed}/{label}/{size}/{len(placed)}").random())
        drawn += sorted(placed, key=lambda entry: entry[0], reverse=True)[:count]
    if not drawn and share and strata:
        drawn = [max((entry for placed in strata.values() for entry in placed), key=lambda entry: entry[0])]
    return {row.id for _, some in drawn for row in some}


def _place(row: Instance, seed: int) -> tuple[bytes, str, int]:
    return lot(b"%d" % seed, row.text), row.label or "", -1 if row.stock is None else row.stock


def in_sample_order(instances: Iterable[Instance], seed: int) -> list[Repeats]:
    """The distinct texts, so that any number of the first are a sample at the labels' rates.

    The first row of each is drawn from its rows, so a text with several labels has each at its own rate.
    """
    texts: dict[bytes, Repeats] = defaultdict(list)
    for instance in instances:
        texts[lot(b"%d" % seed, instance.text)].append(instance)
    by_label: dict[str, list[Repeats]] = defaultdict(list)
    for key, rows in sorted(texts.items()):
        if len(rows) > 1 and len({row.label for row in rows}) > 1:
            rows.sort(key=lambda row: row.label or "")
            first = int.from_bytes(key[-8:]) % len(rows)
            rows[:] = rows[first:] + rows[:first]
        by_label[rows[0].label or ""].append(rows)
    placed = [
        ((rank + 0.5) / len(some), rows) for _, some in sorted(by_label.items()) for rank, rows in enumerate(some)
    ]
    return [rows for _, rows in sorted(placed, key=lambda entry: entry[0])]


def without_floods(texts: Sequence[Repeats]) -> list[Repeats]:
    """Only the first few near copies of a stock text, lest they set the labels' rates and fill the sample.

    Where such copies differ in their labels, what varies in them may be what tells, so more are kept.
    """
    labels: dict[int | None, Counter[str | None]] = defaultdict(Counter)
    for rows in texts:
        if rows[0].stock is not None:
            labels[rows[0].stock][rows[0].label] += 1
    kept, taken = [], Counter[tuple[int | None, str | None]]()
    for rows in texts:
        stock, label = rows[0].stock, rows[0].label
        taken[stock, label] += 1
        if stock is None or taken[stock, label] <= _MOST_ALIKE * max(labels[stock].total() - labels[stock][label], 1):
            kept.append(rows)
    return kept


def few_of(rows: Repeats) -> Repeats:
    """As many as are worth learning from, with the first, and with the labels at about their rates."""
    return rows if len(rows) <= _MOST_ALIKE else [rows[at * len(rows) // _MOST_ALIKE] for at in range(_MOST_ALIKE)]


def of_every_label(instances: Iterable[Instance], count: int, seed: int) -> list[Instance]:
    """The first `count` of the sample order, and then as many more as give each label two texts."""
    taken: dict[str | None, int] = defaultdict(int)
    chosen = []
    for place, rows in enumerate(without_floods(in_sample_order(instances, seed))):
        for row in {row.label: row for row in reversed(rows)}.values():
            if (place < count and row is rows[0]) or taken[row.label] < 2:
                taken[row.label] += 1
                chosen.append(row)
    return chosen
