"""A worker on this machine, as the driver sees it."""

import sys
import tempfile
from contextlib import suppress
from typing import TypeVar

import anyio
import msgspec
from anyio.abc import Process
from anyio.streams.buffered import BufferedByteReceiveStream

from uncttp.engine.providers.local.worker_api import Decoded, Ready, Refusal, Setup, WorkerDied
from uncttp.engine.request import Job
from uncttp.errors import InputError

T = TypeVar("T", Ready, Decoded)

_MODULE = "uncttp.engine.providers.local.workers.worker"
_decode = msgspec.json.Decoder(Ready | Decoded | Refusal).decode


class ProcessWorker:
    def __init__(self, setup: Setup, environment: dict[str, str]) -> None:
        self.setup = setup
        self._environment = environment
        self._process: Process | None = None

    async def start(self) -> Ready:
        if not self._process:
            # -P: a file in the user's folder must not shadow a module.
            command = [sys.executable, "-P", "-m", _MODULE, msgspec.json.encode(self.setup).decode()]
            self._stderr = tempfile.TemporaryFile()  # noqa: SIM115 (closed by `stop`)
            with anyio.CancelScope(shield=True):
                # In a session of its own, Ctrl-C reaches only the driver, which then ends it.
                self._process = await anyio.open_process(
                    command, stderr=self._stderr, env=self._environment, start_new_session=True
                )
            assert self._process and self._process.stdout
            self._output = BufferedByteReceiveStream(self._process.stdout)
        return await self._receive(Ready)

    async def submit(self, wave: list[Job]) -> None:
        assert self._process and self._process.stdin
        with suppress(anyio.BrokenResourceError, anyio.ClosedResourceError, OSError):  # `collect` reports it
            await self._process.stdin.send(msgspec.json.encode(wave) + b"\n")

    async def collect(self) -> Decoded:
        return await self._receive(Decoded)

    async def stop(self) -> None:
        if self._process:
            with suppress(ProcessLookupError):
                self._process.kill()
            await self._process.aclose()
            self._stderr.close()
            self._process = None

    async def _receive(self, kind: type[T]) -> T:
        assert self._process
        try:
            message = _decode(await self._output.receive_until(b"\n", 2**31))
        except (anyio.IncompleteRead, anyio.ClosedResourceError):
            status = await self._process.wait()
            self._stderr.seek(0)
            printed: list[str] = self._stderr.read().decode(errors="replace").strip().splitlines()
            raise WorkerDied(": ".join([f"exit status {status}", *printed[-1:]])) from None
        if isinstance(message, Refusal):
            raise InputError(message.reason)
        assert isinstance(message, kind)
        return message
