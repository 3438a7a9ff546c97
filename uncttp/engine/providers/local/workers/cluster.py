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
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from uncttp.engine.options import ModelOptions
from uncttp.engine.providers.local.worker_api import Decoded, Ready, Refusal, Setup, Worker, WorkerDied
from uncttp.engine.providers.local.workers.devices import TUNING, gpu_sets, visible_gpus
from uncttp.engine.providers.local.workers.seating import Node, Seat, seats
from uncttp.engine.request import Job
from uncttp.errors import InputError

_RAY_LEAVES_GPUS = "RAY_EXPERIMENTAL_NOSET_CUDA_VISIBLE_DEVICES"  # else it shows an actor only those that it chose
_PLACEMENT_SECONDS = 120  # for the cluster to find room for an actor; loading the model is not timed


class _Actor:
    def __init__(self) -> None:
        self._decoding = threading.Lock()

    def placed(self) -> None:
        pass

    def load(self, setup: Setup, devices: str | None) -> Ready | Refusal:
        try:
            if devices:
                os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(gpu_sets(devices, visible_gpus())[0])
            from uncttp.engine.providers.local.decoding.decoder import Decoder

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
    def __init__(self, setup: Setup, seat: Seat) -> None:
        self.setup, self._seat = setup, seat
        tuning = {name: os.environ.get(name, value) for name, value in TUNING.items()}
        self._kind = ray.remote(_Actor).options(
            num_cpus=seat.cpus,
            num_gpus=seat.gpus,
            max_concurrency=2,
            scheduling_strategy=NodeAffinitySchedulingStrategy(seat.node, soft=True),  # elsewhere, if it is lost
            runtime_env={"env_vars": tuning | ({_RAY_LEAVES_GPUS: "1"} if seat.devices else {})},
        )
        self._actor: Any = None
        self._pending: deque[Any] = deque()

    async def start(self) -> Ready:
        if self._actor is None:
            self._actor, self._deadline = self._kind.remote(), anyio.current_time() + _PLACEMENT_SECONDS
            self._placed = self._actor.placed.remote()
            self._loaded = self._actor.load.remote(self.setup, self._seat.devices)
        with anyio.CancelScope(deadline=max(self._deadline, anyio.current_time() + 1)) as waiting:
            await _result(self._placed)
        if waiting.cancelled_caught:
            raise WorkerDied("the cluster has no room for it")
        ready: Ready = await _result(self._loaded)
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
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        ray.init(options.ray, ignore_reinit_error=True, log_to_driver=False, logging_level=logging.ERROR)
    except (ConnectionError, ValueError) as error:
        raise InputError(f"No Ray cluster answers at {options.ray}: {error}") from error
    alive = {node["NodeID"]: node["Resources"] for node in ray.nodes() if node["Alive"]}
    nodes = [
        Node(name, int(has["CPU"]), int(has.get("GPU", 0))) for name, has in alive.items() if has.get("CPU", 0) >= 1
    ]
    if not nodes:
        raise InputError(f"The Ray cluster at {options.ray} has no node with a CPU to work on.")
    return [RayWorker(replace(setup, threads=seat.threads), seat) for seat in seats(options, nodes)]
