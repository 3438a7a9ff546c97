"""Which rows are too alike to stand on both sides of a split, and which texts are stock.

A group is a text with its repeats and near copies, or the rows that share a value in the user's group column.
A stock text, such as "ok", fills so many rows that new data will hold it again. It would decide a score by the luck
of its side, so its rows are drawn one by one, and they may lower a score but never raise it.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from statistics import median

from msgspec.structs import replace

from uncttp.data.task import Instance
from uncttp.errors import InputError
from uncttp.messages import option

FEWEST_NEW = 10  # held-out rows that are not stock, from which they are judged by themselves too
FEWEST_OF_A_STOCK_TEXT = 10  # rows


def unit_of(row: Instance) -> Hashable:
    """Equal for rows that are drawn together."""
    return ("row", row.id) if row.group is None else row.group


def numbered(rows: Sequence[Instance]) -> list[int]:
    """Each row's group, counted from 0 in the order in which they first come."""
    numbers: dict[Hashable, int] = {}
    return [numbers.setdefault(unit_of(row), len(numbers)) for row in rows]


def grouped(rows: Sequence[Instance], family: Sequence[int] | None = None) -> list[Instance]:
    """With their `group` and `stock` filled in. A `group` that they have already is kept to.

    `family` is for a caller that has found the texts' `families` already.
    """
    family = family or _families(rows)
    stock = _stock(family)
    if any(row.group is not None for row in rows):
        units = _linked(rows, family, stock)
        stock |= _still_shared(family, units, stock)
    else:
        units = [("row", at) if one in stock else one for at, one in enumerate(family)]
    marked = []
    for row, unit, first, copied, kind in zip(
        rows, units, _firsts(rows, units), _firsts(rows, family), family, strict=True
    ):
        group, as_stock = unit if isinstance(unit, str) else first, copied if kind in stock else None
        marked.append(row if (row.group, row.stock) == (group, as_stock) else replace(row, group=group, stock=as_stock))
    return marked


def unseen(learnt: Sequence[Instance], held: Sequence[Instance]) -> list[Instance]:
    """Of rows from another file, those whose group is not among the `learnt`, grouped. Stock texts stay."""
    family = _families([*learnt, *held])
    stock, seen, values = (
        _stock(family),
        set(family[: len(learnt)]),
        {row.group for row in learnt if isinstance(row.group, str)},
    )
    kept = [
        (row, kind)
        for row, kind in zip(held, family[len(learnt) :], strict=True)
        if row.group not in values and (kind in stock or kind not in seen)
    ]
    first = {kind: row.id for row, kind in reversed(kept) if kind in stock}
    rows = grouped([row for row, _ in kept]) if kept else []
    return [
        replace(row, stock=first[kind]) if kind in stock else row for row, (_, kind) in zip(rows, kept, strict=True)
    ]


def _families(rows: Sequence[Instance]) -> list[int]:
    from uncttp.data.copies import families  # numpy is slow to import, and a probe needs none

    return families([row.text for row in rows])


def _stock(family: Sequence[int]) -> set[int]:
    """A family that stands out, and that a test set of the usual size could not hold at its own rate.

    Where every text has a few dozen copies, none stands out. One that fills a twentieth of the rows always does.
    """
    sizes, rows = Counter(family), len(family)
    large = max(min(rows / 250, 40), min(5 * median(sizes.values()), rows / 20), FEWEST_OF_A_STOCK_TEXT)
    return {kind for kind, size in sizes.items() if size >= large}


def _linked(rows: Sequence[Instance], family: Sequence[int], stock: set[int]) -> list[Hashable]:
    """The user's groups, joined where they share a text. None grows past a tenth of the rows by that."""
    units = list(map(unit_of, rows))
    sizes, joined_to = Counter(units), dict[Hashable, Hashable]()

    def root(unit: Hashable) -> Hashable:
        while unit in joined_to:
            unit = joined_to[unit]
        return unit

    first_with: dict[int, Hashable] = {}
    for unit, kind in zip(units, family, strict=True):
        if kind not in stock:
            small, large = sorted((root(unit), root(first_with.setdefault(kind, unit))), key=sizes.__getitem__)
            if small != large and sizes[small] + sizes[large] <= len(rows) / 10:
                joined_to[small] = large
                sizes[large] += sizes[small]
    return list(map(root, units))


def _still_shared(family: Sequence[int], units: Sequence[Hashable], stock: set[int]) -> set[int]:
    """The families that several groups hold even so. They are treated as stock."""
    holders = defaultdict(set)
    for kind, unit in zip(family, units, strict=True):
        holders[kind].add(unit)
    shared = {kind for kind, some in holders.items() if len(some) > 1} - stock
    if 2 * sum(kind in shared for kind in family) > len(family):
        raise InputError(
            f"Most texts stand under several values of {option('group_column')}, so no group can be held out without "
            "its texts. If that column names the rater, leave the option out: a text's rows always stay together."
        )
    return shared


def _firsts(rows: Sequence[Instance], kinds: Sequence[Hashable]) -> list[int | None]:
    """The id of the first row of each row's kind, or None for a row that is alone."""
    sizes, first = Counter(kinds), dict[Hashable, int]()
    return [first.setdefault(kind, row.id) if sizes[kind] > 1 else None for row, kind in zip(rows, kinds, strict=True)]
