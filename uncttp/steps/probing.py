"""The passes over a run's texts: ask for what is missing, then write the rows, however the asking ended."""

import logging
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import chain, islice, takewhile
from typing import Any, TypeVar

from msgspec.structs import replace

from uncttp.data.task import Instance
from uncttp.engine.engine import NOT_ASKED, Engine, Replies, Requests
from uncttp.engine.providers.table import provider_for
from uncttp.engine.request import Reader, Request
from uncttp.engine.strata import SAMPLE
from uncttp.messages import command
from uncttp.probing import repeats
from uncttp.probing.selfcheck import SelfCheck, unscored
from uncttp.probing.summary import Summary, finished
from uncttp.probing.ttp import Probe, Ttp
from uncttp.store.folder import Stored
from uncttp.store.run import Run
from uncttp.threads import in_thread

log = logging.getLogger(__name__)

T = TypeVar("T")

_MOST_UNASKED = 10_000
_FEWEST_OF_A_LABEL = 9


@dataclass
class _Front:
    id: float = -1  # of the furthest text that has been taken up

    def following(self, texts: Iterable[Instance]) -> Iterator[Instance]:
        for text in texts:
            self.id = max(self.id, text.id)
            yield text


async def probe(run: Run, engine: Engine) -> None:
    summary = await _rows_from_the_cache(run, engine) or await _ask_and_save(run, engine)
    if repeats_due(run) and not engine.dry:
        summary = await engine.reading(lambda: count_flips(run, engine))
    if not engine.dry:
        _tell(run, summary)
    if summary.errors:
        engine.stop_unless_dry(f"{summary.errors} text(s) got no reply, such as {summary.problems[-1]}")
    if summary.rejected == summary.instances:
        engine.stop_unless_dry(f"Every text was rejected, such as {summary.problems[-1]}")
    if run.manifest.probing.selfcheck and isinstance(run.protocol, Ttp):
        await add_selfcheck(run, engine)


async def _ask_and_save(run: Run, engine: Engine) -> Summary:
    front = _Front()
    try:
        asked, front.id = await ask(run, engine, front), math.inf
        if engine.rough and asked:  # the real rows cannot be known, and a few stand in as well as all
            await in_thread(_thin_out, run)
    finally:
        summary = await engine.reading(lambda: _save_as_far_as(front.id, run, engine))
    return summary


async def _rows_from_the_cache(run: Run, engine: Engine) -> Summary | None:
    """A new run's rows, for as long as they need no call. Their prompts are then built and looked up once, not twice.

    Returns None if any text is left. The run is then like one that was stopped there.
    """
    protocol, meter = run.protocol, engine.meter
    if engine.dry or protocol.follow_up or repeats_due(run) or run.file(protocol.file).exists():
        return None

    def replied(texts: Iterable[Instance]) -> Iterator[tuple[Instance, Replies]]:
        return engine.read_while_cached(texts, protocol.requests, run.prompter.answer)

    def rows() -> Iterator[Any]:
        for instance, replies in replied(run.probed()):
            draws = sum(map(len, replies.values()))
            meter.cached += len(replies)
            meter.draws += draws
            meter.cached_draws += draws
            yield protocol.row(instance, replies)

    if not (first := await engine.reading(lambda: list(replied(islice(run.probed(), 1))))):
        return None
    cached = meter.cached
    with engine.watch("probing", run.probed_count * sum(map(len, first[0][1].values())), meter):
        summary = await engine.reading(lambda: run.save_rows(rows(), [meter]))
    if not summary.unasked:
        return summary
    meter.cached = cached  # `ask` counts the requests of finished rows
    return None


def _tell(run: Run, summary: Summary) -> None:
    provider, free = provider_for(run.manifest.model), run.manifest.answers.answers == "free"
    for warning in summary.warnings(free and "choice" in provider.can):
        log.warning("%s", warning)
    if provider.remote and run.manifest.probing.repeats is None and summary.complete:
        said = "Some APIs are not greedy at temperature 0, which looks like uncertainty. To measure that: %s"
        log.info(said, command("resume", run.path, repeats=repeats.USUAL))


async def ask(run: Run, engine: Engine, front: _Front | None = None) -> int:
    """Returns the number of calls. A rough engine leaves the repeats out of it."""
    missing, protocol, reader = await in_thread(_unfinished, run), run.protocol, run.prompter.answer
    again = await in_thread(
        lambda: [repeats.twice(one)["second"] for one in _repeated(run)] if repeats_due(run) else []
    )
    first = next(run.probed())

    async def about(texts: Callable[[], Iterable[Instance]]) -> None:
        await _fill(engine, "probing", texts, missing.count(1), protocol.requests, reader, again)
        if (then := protocol.follow_up) and 1 in missing:
            draws = missing.count(1) * len(then(first, {name: [NOT_ASKED] for name in protocol.requests(first)}))
            await engine.fill("hinting", lambda: engine.following(texts(), protocol.requests, then), draws, reader)

    if engine.rough:  # they are not among those that a sample stands for
        await engine.fill("probing", again.copy, len(again))
        again = []
    before = engine.meter.requests
    await engine.about(lambda: (front or _Front()).following(run.probed(missing)), about)
    engine.meter.cached += missing.count(0) * len(protocol.requests(first))
    return engine.meter.requests - before


def repeats_due(run: Run) -> bool:
    return (run.manifest.probing.repeats or 0) > (run.summary.repeats_asked if run.summary else 0)


def _repeated(run: Run) -> Iterator[Request]:
    count, rows = run.manifest.probing.repeats or 0, run.probed_count
    texts = run.probed(repeats.texts_for(count, rows))
    return repeats.prompts(map(run.protocol.requests, texts), count, rows)


def count_flips(run: Run, engine: Engine) -> Summary:
    """Add them to the summary, which keeps them from then on."""
    assert run.summary
    pairs = [replies for _, replies in engine.read(_repeated(run), repeats.twice)]
    found, whole = repeats.flips(pairs, run.prompter.answer), not any(pair["second"][0].error for pair in pairs)
    if found.compared >= run.summary.repeats:
        rate = found.flipped / found.compared if found.compared else None
        asked = (run.manifest.probing.repeats or 0) if whole else 0
        run.save_summary(replace(run.summary, repeats_asked=asked, repeats=found.compared, repeat_flip_rate=rate), [])
    return run.summary


async def add_selfcheck(run: Run, engine: Engine) -> None:
    """Score the rows that have no SelfCheck yet. `engine` is that of the model that was probed."""
    selfcheck = SelfCheck(run.prompter)
    if 1 not in (missing := await in_thread(bytes, map(unscored, run.rows()))):
        return

    async def about(rows: Callable[[], Iterable[Probe]]) -> None:
        await _fill(engine, "SelfCheck", rows, missing.count(1), selfcheck.requests, selfcheck.verdict)

    paid = engine.meter.requests
    try:
        with engine.meter.scaled(run.probed_count, run.stands_for, run.stands_for) if engine.rough else nullcontext():
            await engine.about(lambda: run.rows(missing), about)
    finally:
        if not (engine.rough and engine.meter.requests > paid):  # the scores, and so the examples, cannot be known
            replied = engine.read(run.rows(), selfcheck.requests, selfcheck.verdict)
            await engine.reading(lambda: run.save_rows((selfcheck.scored(*pair) for pair in replied), [engine.meter]))
    if await in_thread(any, map(unscored, run.rows())):
        engine.stop_unless_dry("Some SelfCheck calls got no reply.")


async def _fill(
    engine: Engine,
    title: str,
    items: Callable[[], Iterable[T]],
    count: int,
    requests_of: Callable[[T], Requests],
    reader: Reader,
    more: Sequence[Request] = (),
) -> None:
    each = sum(request.draws for first in islice(items(), 1) for request in requests_of(first).values())

    def requests() -> Iterator[Request]:
        return chain((one for item in items() for one in requests_of(item).values()), more)

    await engine.fill(title, requests, each * count + len(more), reader)


def _save_as_far_as(front: float, run: Run, engine: Engine) -> Summary:
    """A stop must be quick, so only the first of the texts that were never taken up get a row to say so."""
    last = front + _MOST_UNASKED
    pairs = takewhile(lambda pair: pair[0].id <= last, run.stored_rows())
    later = (row for row in (run.sound_rows() if last < math.inf else ()) if row.id > last)
    return run.save_rows(chain(_rows(run, engine, pairs), later), [engine.meter])


def _thin_out(run: Run) -> None:
    """For a dry run: go on with a part of the texts, which has enough of each label to draw examples from."""
    if run.probed_count > SAMPLE:
        step, seen, ids = -(-2 * run.probed_count // SAMPLE), Counter[str | None](), []
        for place, text in enumerate(run.probed()):
            if not place % step or seen[text.label] < _FEWEST_OF_A_LABEL:
                seen[text.label] += 1
                ids.append(text.id)
        run.manifest = replace(run.manifest, probed=tuple(ids))
        run.forget()


def _unfinished(run: Run) -> bytes:
    if not (path := run.file(run.protocol.file)).exists():
        return b"\1" * run.probed_count
    missing, lost = bytearray(), 0
    for _, row in run.stored_rows():
        missing.append(not (row and finished(row)))
        lost += row is None
    lost -= run.summary.unasked if lost and run.summary else 0
    if lost > 0 and not run.drafts:  # a dry run comes here several times
        log.warning("%d row(s) of %s are missing or damaged, and are made again.", lost, path)
    return bytes(missing)


def _rows(run: Run, engine: Engine, pairs: Iterable[Stored]) -> Iterator[Any]:
    """Invariant: a finished row stays as it is, and a rejection is never replaced by the lack of a reply."""
    protocol, then = run.protocol, run.protocol.follow_up

    def requests(pair: Stored) -> Requests:
        return {} if pair[1] and finished(pair[1]) else protocol.requests(pair[0])

    following = (lambda pair, replies: then(pair[0], replies)) if then else None
    for (instance, old), replies in engine.read(pairs, requests, run.prompter.answer, following):
        new = run.protocol.row(instance, replies) if replies else old
        yield old if old and old.rejected and new.error else new
