"""The content-addressed store of replies: the record of what has been paid for."""

import sqlite3
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, Protocol

import diskcache
import msgspec
from msgspec import Meta
from msgspec.structs import replace

from uncttp.engine.request import Decoding, Message, Reply, Request, keys_of
from uncttp.errors import InputError, Stopped
from uncttp.messages import option

FORMAT = 1
_KEYS_A_QUERY = 900  # under the parameter limit of any SQLite
_PLAIN = f"raw = 1 AND mode = {diskcache.core.MODE_RAW}"

decode_reply = msgspec.json.Decoder(Reply).decode
_encode = msgspec.json.Encoder().encode


# A run knows its cache again by a random mark, wherever that is moved or imported, and tells it from another.
Mark = Annotated[str, Meta(pattern=r"^[0-9a-f]{32}\Z")]


class Store:
    """Bytes by key, in a diskcache that never evicts.

    Rows go in and out of diskcache's table in bulk, which is several times cheaper than a call for each.
    It also means that nothing is ever unpickled: a row that is not plain bytes counts as absent.
    The first value stored under a key stays, so runs that share a store read the same replies.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        try:
            self._cache = diskcache.Cache(folder, eviction_policy="none", sqlite_mmap_size=0)
        except (OSError, sqlite3.Error) as error:
            raise InputError(f"Cannot open the cache in {folder}: {error}. Try another {option('cache')}.") from error

    def get(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        return dict(self._lookup("key, value", keys))

    def known(self, keys: Sequence[bytes]) -> set[bytes]:
        return set(chain.from_iterable(self._lookup("key", keys)))

    def is_empty(self) -> bool:
        with self._database() as database:
            return not database.execute("SELECT 1 FROM Cache LIMIT 1").fetchall()

    def put(self, rows: Iterable[tuple[bytes, bytes]]) -> int:
        """Store the rows in one transaction, and return how many were new."""
        insert = (
            "INSERT INTO Cache (key, value, raw, mode, store_time)"
            f" VALUES (?, ?, 1, {diskcache.core.MODE_RAW}, {time.time()})"
            f" ON CONFLICT (key, raw) DO UPDATE SET value = excluded.value, mode = excluded.mode WHERE NOT ({_PLAIN})"
        )
        with self._database() as database, self._cache.transact(retry=True):
            return database.executemany(insert, rows).rowcount

    def rows(self, *, salvage: bool = False) -> Iterator[tuple[bytes, bytes | None, float]]:
        """Key, value and time stored of every row. The value is None where it is not plain bytes.

        `salvage` reads a damaged database row by row, and gives None for those that are lost.
        """
        select = f"SELECT key, CASE WHEN {_PLAIN} THEN value END, store_time FROM Cache"
        with self._database() as database:
            if not salvage:
                yield from database.execute(select)
                return
            try:
                (last,) = database.execute("SELECT max(rowid) FROM Cache").fetchone()
            except sqlite3.DatabaseError:
                (last,) = database.execute("SELECT value FROM Settings WHERE key = 'count'").fetchone()
            for rowid in range(1, (last or 0) + 1):
                try:
                    yield from database.execute(f"{select} WHERE rowid = ?", (rowid,))
                except sqlite3.DatabaseError:
                    yield b"", None, 0.0

    def delete(self, keys: Iterable[bytes]) -> None:
        with self._database() as database, self._cache.transact(retry=True):
            database.executemany("DELETE FROM Cache WHERE key = ?", ((key,) for key in keys))

    def shrink(self) -> None:
        with self._database() as database:
            database.execute("VACUUM")

    def damage(self) -> list[str]:
        with self._database() as database:
            try:
                return [line for (line,) in database.execute("PRAGMA integrity_check") if line != "ok"]
            except sqlite3.DatabaseError as error:
                return [str(error)]

    def close(self) -> None:
        self._cache.close()

    def _lookup(self, columns: str, keys: Sequence[bytes]) -> list[Any]:
        found: list[Any] = []
        with self._database() as database:
            for start in range(0, len(keys), _KEYS_A_QUERY):
                some = keys[start : start + _KEYS_A_QUERY]
                marks = ",".join("?" * len(some))
                found += database.execute(f"SELECT {columns} FROM Cache WHERE key IN ({marks}) AND {_PLAIN}", some)
        return found

    @contextmanager
    def _database(self) -> Iterator[sqlite3.Connection]:
        try:
            yield self._cache._con
        except sqlite3.Error as error:
            cause = error.__context__ or error  # a failed rollback hides the full disk behind it
            raise Stopped(
                f"The cache in {self.folder} failed: {cause}. Free some disk space, or run `uncttp cache verify`."
            ) from error


class Failures(Protocol):
    """The outcomes that hold for one invocation only. A `Store` in a scratch folder is one."""

    def get(self, keys: Sequence[bytes]) -> dict[bytes, bytes]: ...
    def known(self, keys: Sequence[bytes]) -> set[bytes]: ...
    def put(self, rows: Iterable[tuple[bytes, bytes]]) -> object: ...
    def rows(self) -> Iterator[tuple[bytes, bytes | None, float]]: ...
    def delete(self, keys: Iterable[bytes]) -> None: ...
    def close(self) -> None: ...


class Cache(Failures, Protocol):
    """The replies that last. It is a `Store`, except in a service."""

    def is_empty(self) -> bool: ...


def open_replies(cache: Path) -> Store:
    return Store(cache / f"replies-v{FORMAT}")


def open_unreadable(replies: Store) -> Store:
    """The keys of replies in which no label was found. The replies alone cannot tell, as they hold no labels."""
    return Store(replies.folder.with_name(f"unreadable-v{FORMAT}"))


def open_served(cache: Path) -> Store:
    """For each identity, the name that the server gave the model whose replies are cached under it."""
    return Store(cache / f"served-v{FORMAT}")


@dataclass(frozen=True)
class Keys:
    """Those of one model's replies."""

    identity: str
    revision: Callable[[Decoding], str] = lambda _: ""  # as `Provider.revision`
    revision_for: Callable[[Sequence[Message]], str] = lambda _: ""

    def of(self, request: Request) -> list[bytes]:
        return keys_of(self.identity + self.revision(request.decoding) + self.revision_for(request.messages), request)

    def within(self, store: Cache, request: Request) -> list[bytes]:
        """Those under which its replies are, or will be."""
        for decoding in request.wider:
            if store.known(keys := self.of(replace(request, decoding=decoding))):
                return keys
        return self.of(request)


def encoded(keys: Iterable[bytes], replies: Iterable[Reply]) -> Iterator[tuple[bytes, bytes]]:
    return zip(keys, map(_encode, replies), strict=True)


def marks_of(replies: Path) -> tuple[str, ...]:
    """Its own, and those of the caches that were imported into it."""
    return tuple(sorted(path.stem for path in replies.glob("*.mark")))


def add_marks(replies: Path, marks: Iterable[str]) -> None:
    for mark in marks:
        (replies / f"{mark}.mark").touch()


def new_mark(replies: Path) -> str:
    add_marks(replies, [mark := uuid.uuid4().hex])
    return mark
