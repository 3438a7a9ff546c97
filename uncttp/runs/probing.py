"""The passes over a run's texts: ask for what is missing, then write the rows, however the asking ended."""

import logging
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec

from uncttp.data.task import Instance
from uncttp.engine.engine import Engine, Requests
from uncttp.engine.providers import provider_for
from uncttp.errors import InputError
from uncttp.probing.selfcheck import SelfCheck, unscored
from uncttp.probing.summary import Summary, finished
from uncttp.probing.ttp import Ttp
from uncttp.threads import in_thread

if TYPE_CHECKING:
    from uncttp.runs.run import Run

log = logging.getLogger(__name__)

T = TypeVar("T")


async def probe(run: "Run", engine: Engine) -> None:
    try:
        await ask(run, engine)
    finally:
        summary = await _save(run, engine, _rows(run, engine))
    if not engine.dry:
        for warning in summary.warnings("choice" in provider_for(run.manifest.model).can):
            log.warning("%s", warning)
    if summary.errors:
        engine.stop_unless_dry(f"{summary.errors} text(s) got no reply, such as {summary.problems[-1]}")
    if run.manifest.probing.selfcheck and isinstance(run.protocol, Ttp):
        await add_selfcheck(run, engine)


async def ask(run: "Run", engine: Engine) -> None:
    missing = await in_thread(_unfinished, run)
    await _fill(engine, "probing", lambda only: run.instances("train", only=only), missing, run.protocol.requests)
    if 0 in missing:
        engine.meter.cached += missing.count(0) * len(run.protocol.requests(next(run.instances("train"))))


async def add_selfcheck(run: "Run", engine: Engine) -> None:
    """Score the rows that have no SelfCheck yet. `engine` is that of the model that was probed."""
    selfcheck = SelfCheck(run.prompter)
    if 1 not in (missing := await in_thread(bytes, map(unscored, run.rows()))):
        return
    try:
        await _fill(engine, "SelfCheck", run.rows, missing, selfcheck.requests)
    finally:
        await _save(run, engine, (selfcheck.scored(*pair) for pair in engine.read(run.rows(), selfcheck.requests)))
    if await in_thread(any, map(unscored, run.rows())):
        engine.stop_unless_dry("Some SelfCheck calls got no reply.")


async def _fill(
    engine: Engine,
    title: str,
    items: Callable[[bytes], Iterator[T]],
    missing: bytes,
    requests_of: Callable[[T], Requests],
) -> None:
    """`missing` has a byte for each text: 1 if it is to be asked about."""
    each = sum(request.draws for first in islice(items(missing), 1) for request in requests_of(first).values())
    await engine.fill(
        title, lambda: (one for item in items(missing) for one in requests_of(item).values()), each * missing.count(1)
    )


async def _save(run: "Run", engine: Engine, rows: Iterator[Any]) -> Summary:
    return await engine.reading(lambda: run.save_rows(rows, [engine.meter]))


def stored_rows(run: "Run") -> Iterator[tuple[Instance, Any]]:
    """Each text with its stored row, or with None if its line is missing or damaged."""
    rows = _sound_rows(run)
    row = next(rows, None)
    for instance in run.instances("train"):
        while row and row.id < instance.id:
            row = next(rows, None)
        yield instance, row if row and row.id == instance.id else None
    deque(rows, maxlen=0)  # a later row may be out of order


def _sound_rows(run: "Run") -> Iterator[Any]:
    path, decode, last = run.file(run.protocol.file), msgspec.json.Decoder(run.protocol.row_type).decode, -1
    with suppress(FileNotFoundError), path.open("rb") as file:
        for line in file:
            try:
                row = decode(line)
            except (msgspec.DecodeError, UnicodeError):
                continue
            if row.id < last:
                raise InputError(f"The lines of {path} have been put in another order. Sort them by their id.")
            last = row.id
            yield row


def _unfinished(run: "Run") -> bytes:
    if not (path := run.file(run.protocol.file)).exists():
        return b"\1" * run.manifest.data["train"].rows
    missing, lost = bytearray(), 0
    for _, row in stored_rows(run):
        missing.append(not (row and finished(row)))
        lost += row is None
    if lost and not run.drafts:  # a dry run comes here several times
        log.warning("%d row(s) of %s are missing or damaged, and are made again.", lost, path)
    return bytes(missing)


def _rows(run: "Run", engine: Engine) -> Iterator[Any]:
    """Invariant: a finished row stays as it is, and a rejection is never replaced by the lack of a reply."""

    def requests(pair: tuple[Any, Any]) -> Requests:
        return {} if pair[1] and finished(pair[1]) else run.protocol.requests(pair[0])

    for (instance, old), replies in engine.read(stored_rows(run), requests):
        new = run.protocol.row(instance, replies) if replies else old
        yield old if old and old.rejected and new.error else new
