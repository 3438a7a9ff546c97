"""Probing a run's texts: fill the cache, then write the rows, however the filling ended."""

import logging
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice, repeat
from typing import Any, TypeVar

from msgspec.structs import replace

from uncttp.data.task import Instance
from uncttp.engine.engine import Engine
from uncttp.engine.meter import Meter
from uncttp.engine.request import Reply, Request
from uncttp.errors import InputError, Stopped
from uncttp.files import write_lines
from uncttp.probing import unlabelled
from uncttp.probing.probe import Row
from uncttp.probing.selfcheck import SelfCheck
from uncttp.probing.tally import StanceTally, Tally
from uncttp.runs.folder import Manifest, RunFolder
from uncttp.runs.ranking import write_to_label

log = logging.getLogger(__name__)

R = TypeVar("R", Row, unlabelled.Stance)

_MANY_FAILED, _NEARLY_ALL = 0.1, 0.95


def spending(meter: Meter) -> dict[str, Any]:
    fields = ("requests", "cached", "input_tokens", "output_tokens", "cost_usd")
    return {name: getattr(meter, name) for name in fields}


class Probe:
    def __init__(self, folder: RunFolder, manifest: Manifest, engine: Engine) -> None:
        self._folder = folder
        self._manifest = manifest
        self._engine = engine
        self._prober = prober = manifest.prober()
        self.selfcheck = SelfCheck(prober)
        self._unlabelled = manifest.probing.unlabelled
        self._requests: Callable[[Instance], list[Request]] = (
            partial(unlabelled.requests, prober) if self._unlabelled else prober.requests
        )

    async def run(self) -> dict[str, Any]:
        try:
            await self.fill()
            if self._manifest.probing.selfcheck and not self._unlabelled:
                await self.fill_selfcheck(self.rows)
        finally:
            summary = self._write()
        _warn(summary, self._manifest)
        if not summary["complete"]:
            raise Stopped(f"{summary['errors']} text(s) got no reply, such as {summary['problems'][-1]}")
        return summary

    async def fill(self) -> None:
        """A finished row is never asked for again, even if the cache has lost its replies."""

        def requests() -> Iterator[Request]:
            for instance, finished in zip(self._folder.instances("train"), self._finished(), strict=False):
                if not finished:
                    yield from self._requests(instance)

        count = self._manifest.data["train"].rows
        done = sum(map(bool, islice(self._finished(), count)))
        if done:
            self._engine.meter.cached += done * len(self._requests(next(self._folder.instances("train"))))
        each = 1 + len(self._manifest.task.labels) if self._unlabelled else self._prober.draws
        await self._engine.fill("probing", requests, each * (count - done))

    def _finished(self) -> Iterator[Any]:
        """For each text its stored row, or None if it has no result yet. It never ends."""
        with suppress(InputError):  # a missing or damaged file is made again
            if self._unlabelled:
                yield from (row if row.stance else None for row in self._folder.stance_rows())
            else:
                yield from (row if row.category else None for row in self._folder.rows())
        yield from repeat(None)

    def _made(self, row_of: Callable[[Instance, list[Reply]], R]) -> Iterator[R]:
        """Rows are read afresh from the cache, so that they gain from a better parser."""
        answered = self._engine.read(self._folder.instances("train"), self._requests)
        for pair, finished in zip(answered, self._finished(), strict=False):
            row = row_of(*pair)
            yield finished if finished and (row.error or row.rejected) else row

    async def fill_selfcheck(self, rows: Callable[[], Iterator[Row]]) -> None:
        draws = self._manifest.probing.samples * self._manifest.data["train"].rows

        def requests() -> Iterator[Request]:
            return (request for row in rows() if row.selfcheck is None for request in self.selfcheck.requests(row))

        await self._engine.fill("SelfCheck", requests, draws)

    def rows(self) -> Iterator[Row]:
        return self._made(self._prober.row)

    def with_selfcheck(self, rows: Iterator[Row]) -> Iterator[Row]:
        for row, replies in self._engine.read(rows, self.selfcheck.requests):
            if row.selfcheck is None:
                row = self.selfcheck.scored(row, replies)
            if replies and row.selfcheck is None:
                row = replace(row, category=None, group=None, error="no reply to SelfCheck")
            yield row

    def _write(self) -> dict[str, Any]:
        folder, meter = self._folder, self._engine.meter
        if self._unlabelled:
            stances = StanceTally()
            write_lines(folder.stances, map(stances.add, self._made(partial(unlabelled.stance, self._prober))))
            summary = stances.summary() | write_to_label(folder)
        else:
            tally = Tally(self._manifest.task.labels)
            rows = self.with_selfcheck(self.rows()) if self._manifest.probing.selfcheck else self.rows()
            write_lines(folder.probes, map(tally.add, rows))
            summary = tally.summary()
        untouched = {"untouched": True} if summary["errors"] == summary["instances"] else {}
        return folder.save_summary(summary | spending(meter) | untouched)


def _warn(summary: dict[str, Any], manifest: Manifest) -> None:
    if summary["rejected"]:
        log.warning(
            "%d text(s) were rejected, and have no category: %s", summary["rejected"], "; ".join(summary["problems"])
        )
    if "answers" not in summary:
        return
    named, unnamed = summary["answers"], sum(summary["no_answer"].values())
    replies = unnamed + sum(sum(counts.values()) for counts in named.values())
    if unnamed > _MANY_FAILED * replies:
        remedy = "--answers choice" if manifest.model.local else "a larger --max-tokens"
        log.warning(
            "%.0f%% of the replies name no label, and count as wrong. Read `replies` in probes.jsonl, or try %s.",
            100 * unnamed / replies,
            remedy,
        )
    label, count = max(named["no_label"].items(), key=lambda entry: entry[1])
    if count >= 10 and count >= _NEARLY_ALL * sum(named["no_label"].values()):
        log.warning(
            "Nearly all answers with no label given are the same label, '%s'. The categories then reflect that bias "
            "more than uncertainty: try a larger model or other wording.",
            label,
        )
