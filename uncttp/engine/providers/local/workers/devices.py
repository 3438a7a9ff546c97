"""Where each worker runs."""

import os
import re
import shutil
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from uncttp.engine.options import ModelOptions
from uncttp.engine.providers.local.machine import cores
from uncttp.errors import InputError
from uncttp.messages import option

_THREADS_BESIDE_A_GPU = 4
# Libraries read these when a worker starts. A user's own values win.
TUNING = {
    # A thread that waits for another soon sleeps. By default it spins, on the very core that the other is waiting for
    # once anything else runs on the machine. The first is for GCC's OpenMP, and the second for LLVM's and Intel's.
    "GOMP_SPINCOUNT": "1000",
    "KMP_BLOCKTIME": "0",
    # glibc keeps freed activations for the next layer, which would else take a page fault for each of their pages.
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "MALLOC_TRIM_THRESHOLD_": str(2**28),
    # oneDNN, and torch in front of it, keep a kernel for each shape of matrix, and nearly every pass has new shapes.
    "ONEDNN_PRIMITIVE_CACHE_CAPACITY": "64",
    "LRU_CACHE_CAPACITY": "64",
}


@dataclass(frozen=True)
class Placement:
    gpus: tuple[str, ...]  # CUDA devices; with none, the library still uses Metal or Vulkan if it can
    threads: int
    cpu_only: bool = False

    @property
    def environment(self) -> dict[str, str]:
        visible = {"CUDA_VISIBLE_DEVICES": ",".join(self.gpus)} if self.gpus or self.cpu_only else {}
        # numpy's own thread pool would spin on the cores that the model needs.
        return {**TUNING, **os.environ, "OPENBLAS_NUM_THREADS": "1", **visible}


def visible_gpus() -> list[str]:
    if (named := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return [gpu for gpu in named.split(",") if gpu not in ("", "-1")]
    if not shutil.which("nvidia-smi"):
        return []
    listing = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True, timeout=30, check=False)
    return re.findall(r"^GPU (\d+):", listing.stdout, flags=re.MULTILINE)


def gpu_layers(options: ModelOptions) -> int | None:
    return 0 if options.devices == "cpu" else options.gpu_layers


def placements(options: ModelOptions, can_use_gpus: Callable[[], bool]) -> list[Placement]:
    """Those on this machine. A library that is built for the CPU gets all the cores, whatever GPUs there are."""
    sets = [()] if gpu_layers(options) == 0 else gpu_sets(options.devices, visible_gpus())
    sets = sets if sets[0] and can_use_gpus() else [()]
    count = options.workers or len(sets)
    share = max(1, cores() // count)
    threads = options.threads or (min(share, _THREADS_BESIDE_A_GPU) if sets[0] and not options.gpu_layers else share)
    return [Placement(sets[i % len(sets)], threads, gpu_layers(options) == 0) for i in range(count)]


def named_sets(devices: str) -> list[tuple[int, ...]]:
    if not re.fullmatch(r"\d+([,+]\d+)*", devices):
        raise InputError(f"{option('devices', devices)}: write 0,1 (a worker on each), 0+1 (one model on both) or cpu.")
    return [tuple(map(int, some.split("+"))) for some in devices.split(",")]


def gpu_sets(devices: str | None, gpus: Sequence[str]) -> list[tuple[str, ...]]:
    if devices is None:
        return [(gpu,) for gpu in gpus] or [()]
    try:
        return [tuple(gpus[index] for index in some) for some in named_sets(devices)]
    except IndexError:
        raise InputError(
            f"{option('devices', devices)} names a GPU that is not there: {len(gpus)} are visible."
        ) from None
