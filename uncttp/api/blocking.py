"""Running the async API from ordinary code, also where an event loop is already running (Jupyter)."""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from functools import cache, wraps
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


@cache
def _loop() -> asyncio.AbstractEventLoop:
    """One for the life of the process, since a user's client keeps its connections from call to call."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="uncttp", daemon=True).start()
    return loop


def blocking(function: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, T]:
    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        unwound = threading.Event()

        async def work() -> T:
            try:
                return await function(*args, **kwargs)
            finally:
                unwound.set()

        future = asyncio.run_coroutine_threadsafe(work(), _loop())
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
