"""The life of the server: loading, listening, and finishing what it has when it is told to stop."""

import asyncio
import errno
import gc
import logging
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from aiohttp import web
from msgspec.structs import replace

from uncttp.errors import InputError
from uncttp.messages import option
from uncttp.predicting.loaded import Loaded
from uncttp.reports.console import say, stderr
from uncttp.serving.admission import Access, address
from uncttp.serving.options import PATIENCE, TIMEOUT, ServerOptions
from uncttp.serving.service import Service
from uncttp.steps.spec import RunSpec

_STOPS = (signal.SIGINT, signal.SIGTERM)
_USUAL_THRESHOLD = 2000
_LAST_WRITES = 5.0  # seconds for the answers that are on their way out
_IDLE_CONNECTION = 620.0  # seconds; longer than load balancers keep theirs, lest they send into one that is closing


def serve(stored: Path, spec: RunSpec) -> None:
    options: ServerOptions = spec.own
    access, loaded = Access(options.host), Loaded(stored, spec)
    timeout = spec.model.timeout if "timeout" in spec.given else TIMEOUT
    loaded.model = replace(loaded.model, timeout=timeout, patience=spec.model.patience or PATIENCE)
    loaded.labeller.context.on_disk = False
    asyncio.run(_run(loaded, options, access))


async def _run(loaded: Loaded, options: ServerOptions, access: Access) -> None:
    service = Service(loaded, options, access, lambda said: say(f"warning: {said}", to=stderr, style="yellow"))
    runner = web.AppRunner(
        service.app(),
        access_log=None,
        auto_decompress=False,
        handler_cancellation=True,  # no more is worked on, or paid for, once a client has gone
        keepalive_timeout=_IDLE_CONNECTION,
        shutdown_timeout=_LAST_WRITES,
    )
    await runner.setup()
    try:
        await service.session.warm_up()
        # Other commands put off the search for cycles. Here, those of failed requests would pile up for hours.
        gc.freeze()
        gc.set_threshold(_USUAL_THRESHOLD)
        stop, loop = asyncio.Event(), asyncio.get_running_loop()
        with _silenced("aiohttp", "asyncio", "uncttp.engine"), _on_a_stop(lambda: loop.call_soon_threadsafe(stop.set)):
            site = await _listening(runner, options)
            say(_greeting(loaded, address(options.host, runner.addresses[0][1]), access))
            await stop.wait()
            await site.stop()
            say("Finishing the requests that have come.", to=stderr)
            await service.finish()
            await runner.shutdown()
    finally:
        await runner.cleanup()
        await service.session.aclose()


async def _listening(runner: web.AppRunner, options: ServerOptions) -> web.TCPSite:
    site = web.TCPSite(runner, options.host, options.port, backlog=2048)
    try:
        await site.start()
    except (OSError, UnicodeError) as error:
        reason = "another program has that port" if getattr(error, "errno", None) == errno.EADDRINUSE else error
        raise InputError(
            f"Cannot listen on {address(options.host, options.port)}: {reason}. "
            f"Give another {option('port')} or {option('host')}."
        ) from None
    return site


def _greeting(loaded: Loaded, url: str, access: Access) -> str:
    saved = loaded.saved
    asks = f" It asks {loaded.model.name}." if saved.pipeline.asks else ""
    return (
        f"Serving at {url}\nThe classifier is {loaded.id}: {saved.method}, with {len(saved.task.labels):,} "
        f"labels.{asks}\nPost texts to /predict{', with the token' * access.has_a_token}. /openapi.json describes it."
    )


@contextmanager
def _silenced(*names: str) -> Iterator[None]:
    """These loggers quote malformed requests and the words of a model's server, which may hold a text."""
    levels = {logger: logger.level for logger in map(logging.getLogger, names)}
    for logger in levels:
        logger.setLevel(logging.CRITICAL + 1)
    try:
        yield
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)


@contextmanager
def _on_a_stop(stop: Callable[[], object]) -> Iterator[None]:
    """A second Ctrl-C ends the process at once. SIGTERM may come twice, from a supervisor and from its child."""

    def first(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        stop()

    before = {number: signal.signal(number, first) for number in _STOPS}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
