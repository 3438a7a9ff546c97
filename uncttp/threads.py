"""Between blocking and async code, in both directions. An event loop never waits on either."""

import asyncio
import os
import threading
from collections import deque
from collections.abc import Callable, Coroutine, Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import cache, partial, wraps
from typing import Any, ParamSpec, TypeVar

import anyio.to_thread

from uncttp.errors import InputError

P = ParamSpec("P")
T = TypeVar("T")
X = TypeVar("X")

_THREAD = "uncttp"


async def in_thread(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """For work that grows with the data. Ctrl-C does not wait for it, so it must write nothing that is kept."""
    return await anyio.to_thread.run_sync(partial(function, *args, **kwargs), abandon_on_cancel=True)


async def to_the_end(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """The same for writing results, which goes on through a Ctrl-C."""
    with anyio.CancelScope(shield=True):
        return await anyio.to_thread.run_sync(partial(function, *args, **kwargs))
    raise AssertionError("nothing cancels this scope")


@cache
def _loop(process: int) -> asyncio.AbstractEventLoop:
    """One for a process's life, as a user's client keeps its connections. A forked child inherits no thread."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=_keep_running, args=(loop,), name=_THREAD, daemon=True).start()
    return loop


def _keep_running(loop: asyncio.AbstractEventLoop) -> None:
    """asyncio stops a loop when a task raises one of these. The task still holds it, for whoever waits."""
    while True:
        with suppress(SystemExit, KeyboardInterrupt):
            loop.run_forever()


def in_background(work: Coroutine[Any, Any, T]) -> Future[T]:
    return asyncio.run_coroutine_threadsafe(work, _loop(os.getpid()))


async def on_own_loop(work: Coroutine[Any, Any, T]) -> T:
    """For what outlives one call, such as a connection, which belongs to the loop that opened it."""
    return await (work if threading.current_thread().name == _THREAD else asyncio.wrap_future(in_background(work)))


def blocking(function: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, T]:
    """The function as an ordinary one, which also works where an event loop is already running (Jupyter)."""

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        if threading.current_thread().name == _THREAD:
            raise InputError(f"uncttp.{call.__name__} would wait for ever here. Await uncttp.{function.__name__}.")
        unwound = threading.Event()

        async def work() -> T:
            try:
                return await function(*args, **kwargs)
            finally:
                unwound.set()

        future = in_background(work())
        try:
            while not unwound.wait(0.5):  # a wait with no end cannot be interrupted on Windows
                pass
        except KeyboardInterrupt:
            future.cancel()
            unwound.wait()  # for replies to be stored and rows written; a second Ctrl-C does not wait
            raise
        return future.result()

    call.__name__ = call.__qualname__ = function.__name__.removeprefix("a")
    return call


def interruptibly(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """`in_thread` for blocking code. Python hears no Ctrl-C while the main thread is in a native call."""
    return blocking(in_thread)(function, *args, **kwargs)


def side_by_side(function: Callable[[X], T], items: Sequence[X], threads: int) -> list[T]:
    """`map` for native work, on this thread and on others that last only as long, so that a fork loses none."""
    waiting, results, errors = deque(enumerate(items)), dict[int, T](), list[BaseException]()

    def work() -> None:
        while not errors:
            try:
                at, item = waiting.popleft()
            except IndexError:
                return
            try:
                results[at] = function(item)
            except BaseException as error:
                errors.append(error)

    others = [threading.Thread(target=work) for _ in range(min(threads, len(items)) - 1)]
    for thread in others:
        thread.start()
    work()
    for thread in others:
        thread.join()
    if errors:
        raise errors[0]
    return [results[at] for at in range(len(items))]
