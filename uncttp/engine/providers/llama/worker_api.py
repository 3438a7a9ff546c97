"""What the driver and a worker say to each other."""

from typing import Protocol

from msgspec import Struct

from uncttp.engine.request import Job, Reply

SMALLEST_CONTEXT = 2048  # that is chosen to save memory
SMALLEST_BATCH = 256  # it must hold a token of every sequence


class Setup(Struct, frozen=True):
    model: str
    threads: int
    context: int | None = None
    batch: int | None = None  # tokens in one pass over the weights
    gpu_layers: int | None = None  # by default, all
    content_hash: str | None = None  # checked by workers on other machines
    from_shell: bool = False  # whether its messages name flags or keywords


class Ready(Struct, frozen=True, tag=True):
    wave: int
    on_gpu: bool
    context: int  # tokens that it has room for
    context_wanted: int
    batch: int


class Decoded(Struct, frozen=True, tag=True):
    replies: list[list[Reply]]  # for each job, for each draw
    decoded: int  # tokens that went through the model


class Refusal(Struct, frozen=True, tag=True):
    """The model or the task is at fault, so that a restart would not help."""

    reason: str


class WorkerDied(Exception):
    pass


class Worker(Protocol):
    """Answers waves in the order submitted. Any method may raise WorkerDied; `stop` and `start` may then follow."""

    setup: Setup  # for its next start

    async def start(self) -> Ready:
        """If it is cancelled, the model goes on loading, and the next call waits for that."""

    async def submit(self, wave: list[Job]) -> None: ...

    async def collect(self) -> Decoded: ...

    async def stop(self) -> None: ...
