"""What the API's functions have in common: the start and the end of an invocation."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

import anyio.to_thread
import msgspec

from uncttp.api.result import Result
from uncttp.engine.budget import Budget
from uncttp.engine.invocation import Invocation
from uncttp.engine.meter import unwatched
from uncttp.errors import Stopped
from uncttp.files import read_lines
from uncttp.reports.progress import Progress
from uncttp.runs.estimate import total
from uncttp.runs.pipeline import Work, run_all
from uncttp.runs.settings import Given

if TYPE_CHECKING:
    from openai import AsyncOpenAI

P = ParamSpec("P")
T = TypeVar("T")


async def off_the_loop(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Reading a large file must neither stall the caller's other tasks nor delay a Ctrl-C."""
    return await anyio.to_thread.run_sync(partial(function, *args, **kwargs), abandon_on_cancel=True)


def with_client(given: Given, client: "AsyncOpenAI | None") -> Given:
    return {**given, "base_url": str(client.base_url)} if client else given


def invocation(max_cost: float | None, progress: bool, client: "AsyncOpenAI | None" = None) -> Invocation:
    return Invocation(Budget(max_cost), Progress().watch if progress else unwatched, client)


@contextmanager
def stops_resumably(result: Callable[[], Result]) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Stopped(f"Cannot write: {error}. If the disk is full, free some space.") from error
    except Stopped as stop:
        stop.result = result()
        raise


async def carry_out(works: Sequence[Work], using: Invocation, result: Callable[[], Result]) -> Result:
    with stops_resumably(result):
        try:
            await run_all(works, using)
        finally:
            for work in works:  # summary.json tells what this invocation spent, its evaluation included
                if work.spent and work.evaluation and not work.target and (summary := work.folder.summary()):
                    work.folder.save_summary(summary | total(work.spent))
    return result()


def probed(work: Work) -> Result:
    path = work.folder.stances if work.manifest.probing.unlabelled else work.folder.probes
    return Result(work.folder.path, work.folder.summary() or {}, partial(read_lines, path, dict[str, Any]))


def evaluated(work: Work) -> Result:
    summary: dict[str, Any] = msgspec.to_builtins(work.results) if work.results else {"complete": False, "methods": []}
    return Result(work.folder.path, summary | total(work.spent), lambda: summary["methods"])
