"""Probing a run's texts: fill the cache, then write the rows, however the filling ended."""

import logging
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from msgspec.structs import replace

from uncttp.data.task import Instance
from uncttp.engine.meter import Meter
from uncttp.engine.request import Request
from uncttp.engine.scheduler import Engine
from uncttp.errors import Stopped
from uncttp.files import read_lines, write_lines
from uncttp.probing import unlabelled
from uncttp.probing.probe import Row
from uncttp.probing.selfcheck import SelfCheck
from uncttp.probing.tally import StanceTally, Tally
from uncttp.runs.folder import Manifest, RunFolder
from uncttp.runs.ranking import write_to_label

log = logging.getLogger(__name__)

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
        def requests() -> Iterator[Request]:
            for instance in self._folder.instances("train"):
                yield from self._requests(instance)

        each = 1 + len(self._manifest.task.labels) if self._unlabelled else self._prober.draws
        await self._engine.fill("probing", requests, each * self._manifest.data["train"].rows)

    async def fill_selfcheck(self, rows: Callable[[], Iterator[Row]]) -> None:
        draws = self._manifest.probing.samples * self._manifest.data["train"].rows
        await self._engine.fill("SelfCheck", lambda: (r for row in rows() for r in self.selfcheck.requests(row)), draws)

    def rows(self) -> Iterator[Row]:
        for instance, replies in self._engine.read(self._folder.instances("train"), self._requests):
            yield self._prober.row(instance, replies)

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
            stances, path = StanceTally(), folder.path / "stances.jsonl"
            answered = self._engine.read(folder.instances("train"), self._requests)
            write_lines(path, (stances.add(unlabelled.stance(self._prober, *pair)) for pair in answered))
            write_to_label(read_lines(path, unlabelled.Stance), folder.path / "to_label.csv")
            summary = stances.summary()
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
