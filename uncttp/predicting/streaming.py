"""Labelling files of texts. They pass through in chunks, so memory does not grow with their number."""

import hashlib
import logging
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Sequence
from contextlib import asynccontextmanager, nullcontext
from itertools import islice
from pathlib import Path
from typing import Any

import anyio
import msgspec
from filelock import FileLock, Timeout
from msgspec import Struct

from uncttp.classify.labeller import CHUNK, Chunk
from uncttp.classify.prompt import Case
from uncttp.data.rows import InputRow, files_of, read_rows
from uncttp.data.task import Instance, Task
from uncttp.engine.engine import Engine, trouble
from uncttp.engine.invocation import Invocation
from uncttp.engine.meter import total
from uncttp.engine.receipts import state_without_a_run
from uncttp.errors import InputError
from uncttp.files import read_lines, scratch_folder, write_lines, writing_lines
from uncttp.messages import heartbeat
from uncttp.predicting.loaded import Loaded
from uncttp.predicting.predictions import Prediction, PredictionFile, in_memory
from uncttp.predicting.summary import PredictionSummary
from uncttp.predicting.to_label import Doubts
from uncttp.probing.summary import cut_off_in
from uncttp.reports.progress import Advance, counting
from uncttp.result import Result
from uncttp.stats.results import UNFAMILIAR
from uncttp.steps.spec import RunSpec
from uncttp.threads import in_thread, to_the_end

log = logging.getLogger(__name__)

_NONE_USABLE = "No row has a text that can be labelled."
_POLL_SECONDS = 0.2


class _Line(Struct, frozen=True, array_like=True, gc=False):
    row: InputRow
    found: tuple[int, ...]  # as in a `Case`, like the next two
    settled: tuple[float, ...]
    novelty: float | None


class _Texts:
    """The input, read and checked into a scratch file before any call."""

    def __init__(self, loaded: Loaded, spec: RunSpec, files: Sequence[Path], path: Path, shown: bool) -> None:
        self._path = path
        self.count = self.usable = self.unsettled = 0
        columns: dict[str, object] = {}
        rows = read_rows(spec.sources["texts"], files, spec.reading, loaded.saved.task)
        write: Callable[[_Line], _Line]
        written = hashlib.sha256()
        # Retrieval and a cascade's first stage are done here, and may take longer than the calls.
        with writing_lines(path) as write, counting("reading", None, shown=shown) as advance:
            while some := list(islice(rows, CHUNK)):
                cases = iter(loaded.labeller.cases([row.instance for row in some if not row.problem]))
                for row in some:
                    case = Case(row.instance) if row.problem else next(cases)
                    write(_Line(row, case.found, case.settled, case.novelty))
                    self.unsettled += not (row.problem or case.settled)
                    columns |= row.cells
                    self.usable += not row.problem
                self.count += len(some)
                written.update(msgspec.json.encode([row.instance.text for row in some]))
                advance(len(some))
        self.fingerprint = written.hexdigest()
        self.columns = list(columns)
        if not self.usable:
            raise InputError(_NONE_USABLE)

    def rows(self) -> Iterator[InputRow]:
        return (line.row for line in read_lines(self._path, _Line))

    def cases(self) -> Iterator[Case]:
        usable = (line for line in read_lines(self._path, _Line) if not line.row.problem)
        return (Case(line.row.instance, line.found, line.settled, line.novelty) for line in usable)


async def predict(
    spec: RunSpec, stored: Path, out: Path | None, to_label: Path | None, invocation: Invocation
) -> Result:
    loaded = await in_thread(Loaded, stored, spec, spec.call.dry_run)
    files = await in_thread(files_of, spec.sources["texts"])
    file = await in_thread(PredictionFile, out, files, loaded.saved.task) if out else None
    model, labeller, result = loaded.model, loaded.labeller, Result(None, {})
    doubts = await in_thread(Doubts, to_label, loaded, [*files, *filter(None, [out])]) if to_label else None
    if spec.call.dry_run:
        rows = read_rows(spec.sources["texts"], files, spec.reading, loaded.saved.task)
        return Result(None, await _estimate(loaded, rows, file))

    shown = invocation.watch is not None

    def write(engine: Engine) -> None:
        with counting("labelling", texts.usable, shown=shown) as advance:
            chunks = _counted(labeller.chunks(engine, texts.cases()), advance)
            write_lines(made, _predictions(loaded, map(doubts.note, chunks) if doubts else chunks, texts, summary))

    with scratch_folder() as scratch:
        made = scratch / "predictions"
        texts = await in_thread(_Texts, loaded, spec, files, scratch / "texts", shown)
        if file:
            await in_thread(file.count_labels, texts.columns)
        state = state_without_a_run(model, loaded.identity)
        invocation.budget.cap = model.cap
        with invocation.resumable(lambda: result):
            turn = _alone(state / texts.fingerprint[:16]) if labeller.pipeline.asks else nullcontext()
            async with turn, invocation.engine(model, loaded.identity, state) as engine:
                loaded.watch(engine)
                try:
                    if labeller.pipeline.asks:
                        await labeller.ask(engine, "predicting", texts.cases, texts.unsettled)
                finally:
                    summary = PredictionSummary(promise=loaded.saved.promise, **total([engine.meter]))
                    # What was paid for is written through a Ctrl-C. What costs nothing need not be waited for.
                    await (engine.reading if labeller.pipeline.asks else in_thread)(lambda: write(engine))
                    summary.promise = loaded.promise
                    result = await to_the_end(_keep, summary, made, texts, file, loaded.saved.task)
            if summary.errors:
                engine.stop_unless_dry(f"{summary.errors} text(s) got no reply.")
            if summary.rejected == summary.instances:
                engine.stop_unless_dry(f"Every text was rejected, such as {summary.problems[-1]}")
        if doubts:
            with heartbeat(lambda: "ordering the texts to label"):
                await in_thread(doubts.write, texts.rows(), texts.columns)
    pipeline = loaded.saved.pipeline
    novelty = pipeline.first_stage.novelty
    for warning in (*summary.warnings(can_choose=False), *summary.drift(novelty.texts if novelty else 0)):
        log.warning("%s", warning)
    return result


@asynccontextmanager
async def _alone(name: Path) -> AsyncIterator[None]:
    """Wait for any other that is asking this model about these texts. Its replies are then in the cache."""
    lock, waited = FileLock(name.with_suffix(".lock"), timeout=0, thread_local=False), False
    name.parent.mkdir(parents=True, exist_ok=True)
    while not lock.is_locked:
        try:
            lock.acquire()
        except Timeout:
            if not waited:
                log.info("Another uncttp is labelling the same texts. Waiting for its replies.")
            waited = True
            await anyio.sleep(_POLL_SECONDS)
    try:
        yield
    finally:
        lock.release()


def _counted(chunks: Iterable[Chunk], advance: Advance) -> Iterator[Chunk]:
    for chunk in chunks:
        advance(len(chunk.cases))
        yield chunk


async def _estimate(loaded: Loaded, rows: Iterable[InputRow], file: PredictionFile | None) -> dict[str, Any]:
    columns: dict[str, object] = {}
    labeller, invocation, counts = loaded.labeller, Invocation(dry=True, rough=True), Counter[bool]()

    def usable() -> Iterator[Instance]:
        for row in rows:
            columns.update(row.cells)
            counts[fits := not row.problem] += 1
            if fits:
                yield row.instance

    async def ask(texts: Callable[[], Iterable[Instance]]) -> None:
        if labeller.pipeline.asks:
            await labeller.ask(engine, "predicting", (await in_thread(labeller.cases, list(texts()))).copy, 0)

    with heartbeat(lambda: f"estimating, with {counts.get(True, 0):,} texts read"):
        async with invocation.engine(loaded.model, loaded.identity) as engine:
            await engine.about(usable, ask)
    if not counts[True]:
        raise InputError(_NONE_USABLE)
    if file:
        await in_thread(file.count_labels, list(columns))
    return {"dry_run": True, "instances": counts.total()} | invocation.estimate()


def _predictions(
    loaded: Loaded, chunks: Iterator[Chunk], texts: _Texts, summary: PredictionSummary
) -> Iterator[Prediction]:
    answers = (one for c in chunks for one in zip(c.cases, c.replies, loaded.verdicts(c.labelled), strict=True))
    for row in texts.rows():
        text = row.instance
        if row.problem:
            yield Prediction(text.id, text.text, None, None, row.problem, None, None, True, None, row.cells)
            continue
        case, replies, (label, confidence, review, novelty) = next(answers)
        summary.cut += bool(case.kept and label is not None)
        summary.count_cuts(cut_off_in(replies))
        reply = replies["answer"][0].said if "answer" in replies else None
        yield Prediction(text.id, text.text, label, reply, *trouble(replies), confidence, review, novelty, row.cells)


def _keep(summary: PredictionSummary, made: Path, texts: _Texts, file: PredictionFile | None, task: Task) -> Result:
    for row in read_lines(made, Prediction):
        summary.count(row)
        summary.review += row.review
        summary.unfamiliar += (row.novelty or 0) > UNFAMILIAR
    labels = summary.instances - summary.errors - summary.rejected - summary.failed
    if file and file.replace(made, texts.columns, labels, complete=not summary.errors):
        return Result(file.path, msgspec.to_builtins(summary), file.rows)
    kept = in_memory(made, texts.columns, task)
    return Result(None, msgspec.to_builtins(summary), lambda: kept)
