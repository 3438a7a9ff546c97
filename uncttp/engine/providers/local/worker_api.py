"""What the driver and a worker say to each other."""

from collections.abc import Callable
from pathlib import Path
from typing import Protocol

from msgspec import Struct

from uncttp.engine.request import Job, Reply
from uncttp.errors import InputError

SMALLEST_CONTEXT = 2048  # that is chosen to save memory
SMALLEST_BATCH = 256  # it must hold a token of every sequence


class Setup(Struct, frozen=True):
    kind: str  # the package that loads it: llama or hf
    model: str
    threads: int
    context: int | None = None
    batch: int | None = None  # tokens in one pass over the weights
    gpu_layers: int | None = None  # by default, all
    dtype: str | None = None  # for hf
    workers: int = 1  # that share this machine's memory
    content_hash: str | None = None  # checked by workers on other machines
    from_shell: bool = False  # whether its messages name flags or keywords

    def check_content(self, path: Path, hash_of: Callable[[Path], str]) -> None:
        if self.content_hash and hash_of(path) != self.content_hash:
            raise InputError(f"{path} on this node is not the model that the driver has. Copy or pull it again.")


class Ready(Struct, frozen=True, tag=True):
    wave: int
    on_gpu: bool
    context: int  # tokens that it has room for
    context_wanted: int
    batch: int
    notes: tuple[str, ...] = ()  # for the user, such as why this model is slow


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
