"""Looking after a cache: count, check, prune, and move it as plain JSON."""

import gzip
import time
import zlib
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Annotated

import msgspec

from uncttp.engine.cache import FORMAT, Mark, Store, add_marks, decode_reply, marks_of, open_unreadable
from uncttp.engine.request import Reply
from uncttp.engine.thinking import still_thinking
from uncttp.errors import InputError
from uncttp.files import replacing

_MAX_LINE = 16 * 2**20


@dataclass
class Stats:
    replies: int = 0
    rejected: int = 0
    damaged: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    bytes: int = 0


class _Header(msgspec.Struct):
    uncttp_cache: int
    marks: tuple[Mark, ...] = ()


class _Line(msgspec.Struct):
    key: Annotated[str, msgspec.Meta(pattern="^[0-9a-f]{68}$")]
    reply: Reply


def _entries(store: Store, *, salvage: bool = False) -> Iterator[tuple[bytes, Reply | None, float]]:
    return ((key, _if_sound(value), stored) for key, value, stored in store.rows(salvage=salvage))


def _if_sound(value: bytes | None) -> Reply | None:
    try:
        return decode_reply(value or b"")
    except (msgspec.DecodeError, TypeError):
        return None


def stats(store: Store) -> Stats:
    found = Stats(bytes=sum(file.stat().st_size for file in store.folder.glob("cache.db*")))
    for _, reply, _ in _entries(store):
        if reply is None:
            found.damaged += 1
            continue
        found.replies += 1
        found.rejected += reply.rejected is not None
        found.input_tokens += reply.input_tokens
        found.output_tokens += reply.output_tokens
    return found


def prunable(store: Store, older_than_days: float | None, rejected: bool, failed: bool = False) -> list[bytes]:
    """The keys of damaged rows, and of those that the arguments name."""
    cutoff = 0 if older_than_days is None else time.time() - older_than_days * 86400
    with closing(open_unreadable(store)) as marks:
        unreadable = {key for key, _, _ in marks.rows()} if failed else set()
    return [
        key
        for key, reply, stored in _entries(store)
        if reply is None
        or stored < cutoff
        or (rejected and reply.rejected is not None)
        or (failed and reply.answered and (key in unreadable or still_thinking(reply.text)))
    ]


def prune(store: Store, keys: list[bytes]) -> None:
    with closing(open_unreadable(store)) as marks:
        marks.delete(keys)  # or the replies that take their place would go next time
    store.delete(keys)
    store.shrink()


def export_to(store: Store, path: Path) -> int:
    """An earlier export is replaced only if the new one will hold all of it."""
    if path.exists() and path.stat().st_size:
        keys = (key for key, _ in _exported(path, "It is left as it is: export to another name."))
        while some := list(islice(keys, 1000)):
            if sum(_if_sound(value) is not None for value in store.get(some).values()) < len(set(some)):
                raise InputError(
                    f"{path} holds replies that are missing or damaged in this cache. Import it first, after "
                    "`uncttp cache prune`, or give another name."
                )
    count = 0
    with replacing(path) as scratch, gzip.open(scratch, "wb") as file:
        file.write(msgspec.json.encode(_Header(FORMAT, marks_of(store.folder))) + b"\n")
        for key, reply, _ in _entries(store, salvage=bool(store.damage())):
            if reply is not None:
                file.write(msgspec.json.encode(_Line(key.hex(), reply)) + b"\n")
                count += 1
    return count


def import_from(store: Store, path: Path) -> int:
    """Add an export's replies, all of them or none. Replies that the store already has are kept."""
    added = store.put(_exported(path, "Nothing was added."))
    with gzip.open(path, "rb") as file:
        add_marks(store.folder, msgspec.json.decode(file.readline(_MAX_LINE), type=_Header).marks)
    return added


def _exported(path: Path, if_unreadable: str) -> Iterator[tuple[bytes, bytes]]:
    try:
        with gzip.open(path, "rb") as file:
            lines = iter(lambda: file.readline(_MAX_LINE), b"")
            if msgspec.json.decode(next(lines, b""), type=_Header).uncttp_cache > FORMAT:
                raise InputError(f"{path} was exported by a newer uncttp. Upgrade to open it.")
            for entry in map(msgspec.json.Decoder(_Line).decode, lines):
                if entry.reply.error is None:
                    yield bytes.fromhex(entry.key), msgspec.json.encode(entry.reply)
    except (OSError, EOFError, zlib.error, msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"{path} is not a whole `uncttp cache export` ({error}). {if_unreadable}") from error
