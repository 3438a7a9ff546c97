"""Train, validation and test from one file: seeded, balanced over the labels, and with no group in two."""

import hashlib
import logging
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from pathlib import Path

from uncttp.data.groups import grouped, unit_of, unseen
from uncttp.data.ingest import read_instances
from uncttp.data.overlap import load, scratch_database
from uncttp.data.task import Instance
from uncttp.errors import InputError
from uncttp.files import count_lines, write_lines
from uncttp.messages import from_shell, option

log = logging.getLogger(__name__)

SPLITS = ("train", "validation", "test")
_LARGEST_DEFAULT = (500, 1500, 500)
_DEFAULT_SHARES = (0.4, 0.3, 0.3)
_LOOKED_AT = 10_000  # texts of a large file, or four times as many as are wanted
_FEWEST = 10  # texts of a label, for splits of no given size

Group = list[Instance]


def split(
    source: Path,
    labels: Sequence[str],
    sizes: Sequence[int] | None,
    seed: int,
    targets: Mapping[str, Path],
    test_source: Path | None = None,
    *,
    at_most: bool = False,
) -> None:
    """A text counts once with its repeats and near copies, under the label of one of its rows.

    With `test_source`, the test split comes from those of its texts that are not in `source`.
    If the sizes hold `at_most`, as a task's do, the held-out splits may be smaller.
    """
    each = [size // len(labels) for size in sizes or ()]
    if not all(each):
        raise InputError(
            f"{option('sizes')} must give each split at least one text for each of the {len(labels)} labels."
        )
    most = max(4 * sum(each), _LOOKED_AT // len(labels), 60)
    texts = _distinct(source, None, seed, most)
    wanted = sum(each[:2] if test_source else each) or _FEWEST
    groups = _groups(texts, labels, wanted)
    each = each or _default_sizes(min(map(_by_label(groups).__getitem__, labels)), len(labels))
    parts = _dealt(groups, each[:2] if test_source else each)
    if test_source:
        others = _distinct(test_source, source, seed, most)
        new = {row.id for row in unseen(texts, others)}
        parts += _dealt(_groups([row for row in others if row.id in new], labels, each[2]), each[2:])

    for at, (name, rows) in enumerate(zip(SPLITS, parts, strict=True)):
        have = Counter(row.label for row in rows)
        rarest = min(labels, key=have.__getitem__)
        may_shrink = at_most and name != "train"
        if have[rarest] < (each[at] if sizes and not may_shrink else 1):
            raise InputError(
                f"The label '{rarest}' has {_by_label(groups)[rarest]} distinct text(s), too few for balanced splits "
                f"of these sizes. Give smaller {option('sizes')}, or your own {option('validation')} and "
                f"{option('test')} files."
            )
        if may_shrink and have[rarest] < each[at]:
            said = "The label '%s' has too few distinct texts for the task's sizes, so %s has %d a label."
            log.warning(said, rarest, name, have[rarest])
        each[at] = have[rarest]  # whole groups of the user's own may leave a split short
        write_lines(targets[name], sorted(_dealt([rows], [each[at]])[0], key=lambda row: row.id))
    log.info("Split into %d train, %d validation and %d test texts.", *(count * len(labels) for count in each))
    if 2 * (used := sum(each[:2] if test_source else each) * len(labels)) < (total := count_lines(source)):
        log.warning(
            "These balanced splits use %s of the %s rows, and their scores are not those at the labels' own rates. "
            "For a classifier that learns from every row, use %s.",
            *(f"{used:,}", f"{total:,}", "uncttp fit" if from_shell.get() else "uncttp.fit"),
        )


def _distinct(source: Path, without: Path | None, seed: int, most: int) -> list[Instance]:
    """Up to `most` texts of each label, in a random order. The whole file is never in memory."""
    with scratch_database() as database:
        database.create_function("shuffled", 1, lambda key: hashlib.sha256(b"%d" % seed + key).digest())
        load(database, "a", read_instances(source))
        load(database, "b", read_instances(without) if without else ())
        database.execute("DELETE FROM a WHERE key IN (SELECT key FROM b)")
        # Beside min(), SQLite gives the other columns of the row that has the least value.
        one_row_each = (
            "SELECT shuffled(key) AS place, id, label, min(shuffled(CAST(key || id AS BLOB))) FROM a GROUP BY key"
        )
        ranked = (
            f"SELECT id, place, row_number() OVER (PARTITION BY label ORDER BY place) AS rank FROM ({one_row_each})"
        )
        places = dict(database.execute(f"SELECT id, place FROM ({ranked}) WHERE rank <= ?", (most,)))
    return sorted((row for row in read_instances(source) if row.id in places), key=lambda row: places[row.id])


def _groups(texts: Sequence[Instance], labels: Sequence[str], wanted: int) -> list[Group]:
    """In the order of the texts. Stock texts count once too, unless some label has too few without their copies."""
    from uncttp.data.copies import families  # numpy is slow to import, and a probe needs none

    family = families([row.text for row in texts])
    rows = grouped(texts, family) if texts else []
    first = {kind: row.id for row, kind in zip(rows[::-1], family[::-1], strict=True)}
    once = set(first.values())
    enough = min(map(Counter(row.label for row in rows if row.id in once).__getitem__, labels)) >= wanted
    groups: dict[Hashable, Group] = defaultdict(list)
    for row in rows:
        if row.id in once or (row.stock is not None and not enough):
            groups[unit_of(row)].append(row)
    return list(groups.values())


def _by_label(groups: Iterable[Group]) -> Counter[str | None]:
    return Counter(row.label for some in groups for row in some)


def _dealt(groups: Iterable[Group], each: Sequence[int]) -> list[Group]:
    """A group goes to the first part that has room for any of its rows, and its other rows go nowhere."""
    parts: list[Group] = [[] for _ in each]
    counts = [Counter[str | None]() for _ in each]
    for some in groups:
        for part, taken, room in zip(parts, counts, each, strict=True):
            before = len(part)
            for row in some:
                if taken[row.label] < room:
                    taken[row.label] += 1
                    part.append(row)
            if len(part) > before:
                break
    return parts


def _default_sizes(rarest: int, labels: int) -> list[int]:
    return [
        max(1, min(int(share * rarest), max(largest // labels, 5)))
        for share, largest in zip(_DEFAULT_SHARES, _LARGEST_DEFAULT, strict=True)
    ]
