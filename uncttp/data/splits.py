"""Train, validation and test from one file: seeded, balanced over the labels, and with no text in two."""

import hashlib
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

from uncttp.data.ingest import read_instances
from uncttp.data.overlap import load, scratch_database
from uncttp.errors import InputError
from uncttp.files import count_lines, write_lines
from uncttp.messages import from_shell, option

log = logging.getLogger(__name__)

SPLITS = ("train", "validation", "test")
_LARGEST_DEFAULT = (500, 1500, 500)
_DEFAULT_SHARES = (0.4, 0.3, 0.3)


def split(
    source: Path,
    labels: Sequence[str],
    sizes: Sequence[int] | None,
    seed: int,
    targets: Mapping[str, Path],
    test_source: Path | None = None,
) -> None:
    """A repeated text counts once, and not at all if its labels conflict.

    With `test_source`, the test split comes from those of its texts that are not in `source`.
    """
    with scratch_database() as database:
        database.create_function("shuffled", 1, lambda key: hashlib.sha256(b"%d" % seed + key).digest())
        load(database, "a", read_instances(source))
        load(database, "b", read_instances(test_source) if test_source else ())
        database.execute("DELETE FROM b WHERE key IN (SELECT key FROM a)")
        for table in "ab":
            database.execute(
                f"CREATE TABLE ranked_{table} AS SELECT min(id) AS id, label, row_number() OVER"
                f" (PARTITION BY label ORDER BY shuffled(key)) AS rank FROM {table}"
                " GROUP BY key HAVING min(label) = max(label)"
            )
        have = {t: dict(database.execute(f"SELECT label, count(*) FROM ranked_{t} GROUP BY label")) for t in "ab"}
        rarest = min(have["a"].get(label, 0) for label in labels)
        each = [size // len(labels) for size in sizes] if sizes else _default_sizes(rarest, len(labels))
        if sizes and not all(each):
            raise InputError(
                f"{option('sizes')} must give each split at least one text for each of the {len(labels)} labels."
            )
        taken = {"a": 0, "b": 0}
        for name, count in zip(SPLITS, each, strict=True):
            table, path = ("b", test_source) if test_source and name == "test" else ("a", source)
            start, taken[table] = taken[table], taken[table] + count
            for label in labels:
                if have[table].get(label, 0) < taken[table]:
                    raise InputError(
                        f"The label '{label}' has {have[table].get(label, 0)} distinct text(s), too few for balanced "
                        f"splits of these sizes. Give smaller {option('sizes')}, or your own "
                        f"{option('validation')} and {option('test')} files."
                    )
            query = f"SELECT id FROM ranked_{table} WHERE rank > ? AND rank <= ?"
            chosen = {id_ for (id_,) in database.execute(query, (start, taken[table]))}
            write_lines(targets[name], (instance for instance in read_instances(path) if instance.id in chosen))
    log.info("Split into %d train, %d validation and %d test texts.", *(count * len(labels) for count in each))
    if 2 * (used := taken["a"] * len(labels)) < (rows := count_lines(source)):
        log.warning(
            "These balanced splits use %s of the %s rows, and their scores are not those at the labels' own rates. "
            "For a classifier that learns from every row, use %s.",
            *(f"{used:,}", f"{rows:,}", "uncttp fit" if from_shell.get() else "uncttp.fit"),
        )


def _default_sizes(rarest: int, labels: int) -> list[int]:
    return [
        max(1, min(int(share * rarest), max(largest // labels, 5)))
        for share, largest in zip(_DEFAULT_SHARES, _LARGEST_DEFAULT, strict=True)
    ]
