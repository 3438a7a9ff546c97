"""Texts that occur twice. The checks run in a temporary database, so that no row stays in memory."""

import hashlib
import sqlite3
import unicodedata
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass

from uncttp.data.task import Instance


@dataclass(frozen=True)
class Found:
    count: int
    examples: str


def text_key(text: str) -> bytes:
    """Equal for texts that differ only in case, spacing or Unicode's way of composing letters."""
    plain = unicodedata.normalize("NFC", text).casefold()
    return hashlib.blake2b(" ".join(plain.split()).encode(), digest_size=12).digest()


def scratch_database() -> "closing[sqlite3.Connection]":
    return closing(sqlite3.connect(""))  # no name: on disk once it outgrows a small cache, and removed on close


def load(database: sqlite3.Connection, table: str, instances: Iterable[Instance]) -> None:
    database.execute(f"CREATE TABLE {table} (key BLOB, id INTEGER, label TEXT)")
    rows = ((text_key(instance.text), instance.id, instance.label) for instance in instances)
    database.executemany(f"INSERT INTO {table} VALUES (?, ?, ?)", rows)


def conflicts(instances: Iterable[Instance]) -> Found:
    """Texts that are repeated with different labels."""
    with scratch_database() as database:
        load(database, "a", instances)
        return _found(
            database.execute(
                "SELECT 'ids ' || min(id) || ' and ' || max(id) FROM a GROUP BY key"
                " HAVING min(label) != max(label) ORDER BY min(id)"
            )
        )


def _found(rows: sqlite3.Cursor) -> Found:
    examples = [example for (example,) in rows.fetchmany(3)]
    return Found(len(examples) + sum(1 for _ in rows), "; ".join(examples))
