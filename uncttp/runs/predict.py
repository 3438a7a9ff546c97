"""Labelling new texts with an example file."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from uncttp.data.ingest import read_instances
from uncttp.data.task import Instance
from uncttp.engine.engine import Engine
from uncttp.engine.request import Request
from uncttp.errors import InputError
from uncttp.files import check_output, read_csv, read_lines, write_csv, write_lines
from uncttp.probing.options import AnswerOptions
from uncttp.probing.parse import LabelReader
from uncttp.probing.probe import trouble
from uncttp.probing.prompts import Prompts
from uncttp.probing.tally import Outcomes
from uncttp.runs.examples import ExampleFile
from uncttp.runs.probe import spending

_COLUMNS = ("id", "text", "label", "reply", "rejected", "error")


def check_out(path: Path) -> None:
    if path.suffix.lower() not in (".csv", ".jsonl"):
        raise InputError(f"--out must end in .csv or .jsonl, and {path} does not.")
    check_output(path, "a file of predictions", rb'id,text,label,reply,|\{"id":\d+,"text":.*"reply":')


class Predictor:
    def __init__(
        self, chosen: ExampleFile, answers: AnswerOptions, texts: Path, engine: Engine, out: Path | None
    ) -> None:
        self._prompts = Prompts(chosen.task)
        self._examples = self._prompts.examples(example.instance for example in chosen.examples)
        self._decoding = answers.greedy(chosen.task.labels)
        self._read = LabelReader(chosen.task.labels)
        self._texts = texts
        self._engine = engine
        self._out = out
        self._kept: list[dict[str, Any]] = []
        self.summary: dict[str, Any] = {}

    async def fill(self, count: int) -> None:
        await self._engine.fill("predicting", lambda: map(self._request, read_instances(self._texts)), count)

    async def run(self, count: int) -> None:
        try:
            await self.fill(count)
        finally:
            rows = self._answers(outcomes := Outcomes())
            if self._out and self._out.exists() and all(row["error"] for row in self._answers(Outcomes())):
                self._out = None  # with no reply at all, the earlier predictions stay
            if self._out is None:
                self._kept = list(rows)
            elif self._out.suffix.lower() == ".csv":
                write_csv(self._out, _COLUMNS, (list(row.values()) for row in rows))
            else:
                write_lines(self._out, rows)
            self.summary = outcomes.summary() | spending(self._engine.meter)

    def rows(self) -> Iterable[dict[str, Any]]:
        if self._out is None:
            yield from self._kept
        elif self._out.suffix.lower() == ".csv":
            for row in read_csv(self._out):
                yield {name: cell or None for name, cell in row.items()} | {"id": int(row["id"])}
        else:
            yield from read_lines(self._out, dict[str, Any])

    def _request(self, text: Instance) -> Request:
        return Request(self._prompts.plain(self._prompts.input(text), self._examples), self._decoding)

    def _answers(self, outcomes: Outcomes) -> Iterator[dict[str, Any]]:
        for text, replies in self._engine.read(read_instances(self._texts), lambda text: [self._request(text)]):
            rejected, error = trouble(replies)
            reply = replies[0].text if replies[0].answered else None
            label = self._read(reply or "")
            outcomes.add(text.id, reply is not None and label is None, rejected, error)
            yield dict(zip(_COLUMNS, (text.id, text.text, label, reply, rejected, error), strict=True))
