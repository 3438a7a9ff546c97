"""The same workers, as Ray actors."""

import logging
import os
import threading
from collections import deque
from typing import Any

import anyio
import ray
from msgspec.structs import replace
from ray.exceptions import RayError

from uncttp.engine.options import ModelOptions
from uncttp.engine.providers.llama.worker_api import Decoded, Ready, Refusal, Setup, Worker, WorkerDied
from uncttp.engine.request import Job
from uncttp.errors import InputError

_PLACEMENT_SECONDS = 120  # for the cluster to find room for an actor; loading the model is not timed


class _Actor:
    def placed(self) -> None:
        self._decoding = threading.Lock()

    def load(self, setup: Setup) -> Ready | Refusal:
        from uncttp.engine.providers.llama.decoder import Decoder

        try:
            self._decoder = Decoder(setup)
        except InputError as error:
            return Refusal(str(error))
        return self._decoder.ready

    def answer(self, wave: list[Job]) -> Decoded | Refusal:
        prepared = self._decoder.prepare(wave)  # while the actor's other thread decodes
        try:
            with self._decoding:
                return self._decoder.answer(prepared)
        except InputError as error:
            return Refusal(str(error))


class RayWorker:
    def __init__(self, setup: Setup, gpus: int) -> None:
        self._setup = setup
        self._kind = ray.remote(_Actor).options(
            num_cpus=setup.threads, num_gpus=gpus, max_concurrency=2, scheduling_strategy="SPREAD"
        )
        self._actor: Any = None
        self._pending: deque[Any] = deque()

    async def start(self) -> Ready:
        self._actor = self._kind.remote()
        with anyio.move_on_after(_PLACEMENT_SECONDS) as waiting:
            await _result(self._actor.placed.remote())
        if waiting.cancelled_caught:
            raise WorkerDied("the cluster has no room for it")
        ready: Ready = await _result(self._actor.load.remote(self._setup))
        return ready

    async def submit(self, wave: list[Job]) -> None:
        self._pending.append(self._actor.answer.remote(wave))

    async def collect(self) -> Decoded:
        answers: Decoded = await _result(self._pending.popleft())
        return answers

    async def stop(self) -> None:
        self._pending.clear()
        if self._actor is not None:
            ray.kill(self._actor)
            self._actor = None


async def _result(reference: Any) -> Any:
    try:
        message = await reference
    except RayError as error:
        raise WorkerDied(str(error).strip().splitlines()[-1]) from None
    if isinstance(message, Refusal):
        raise InputError(message.reason)
    return message


def ray_workers(options: ModelOptions, setup: Setup) -> list[Worker]:
    """One for each GPU of the cluster (each set, with --devices 0+1), or else for each node."""
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        ray.init(options.ray, ignore_reinit_error=True, log_to_driver=False, logging_level=logging.ERROR)
    except (ConnectionError, ValueError) as error:
        raise InputError(f"No Ray cluster answers at {options.ray}: {error}") from error
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
    gpus_each = (options.devices or "").partition(",")[0].count("+") + 1
    with_gpus = [node for node in nodes if node.get("GPU", 0) >= gpus_each and not setup.cpu_only]
    nodes = with_gpus or nodes
    if not nodes:
        raise InputError(f"The Ray cluster at {options.ray} has no node with a CPU to work on.")
    count = options.workers or sum(int(node["GPU"]) // gpus_each for node in with_gpus) or len(nodes)
    a_node = -(-count // len(nodes))
    threads = options.threads or max(1, int(min(node["CPU"] for node in nodes)) // a_node)
    return [RayWorker(replace(setup, threads=threads), gpus_each if with_gpus else 0) for _ in range(count)]
