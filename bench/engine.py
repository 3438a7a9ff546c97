"""Requests timed through the whole engine. As a script, it times those on its input with whichever uncttp it finds."""

import json
import sys
import tempfile
import time

import anyio
import msgspec

from uncttp.engine.invocation import Invocation
from uncttp.engine.options import ModelOptions
from uncttp.engine.request import Decoding, Message, Request


def through_engine(model, requests, first=None, **options):
    """Seconds, with the worker processes and the cache included, and the tokens decoded.

    The `first` requests load the model, and are not counted.
    """
    hellos = 1 + 480 * (options.get("workers", 1) - 1)  # each worker takes two waves at once
    first = first or [Request((Message("user", f"Hello {n}"),), Decoding(1)) for n in range(hellos)]

    async def measure(cache):
        async with Invocation().engine(ModelOptions(model=model, cache=cache, **options), "bench") as engine:
            await engine.fill("", lambda: first, 0)
            started, before = time.monotonic(), engine.backend.decoded
            await engine.fill("", lambda: requests, 0)
            return time.monotonic() - started, engine.backend.decoded - before

    with tempfile.TemporaryDirectory() as cache:
        return anyio.run(measure, cache)


if __name__ == "__main__":
    print(json.dumps(through_engine(sys.argv[1], msgspec.json.decode(sys.stdin.read(), type=list[Request]))))
