"""Where each worker runs."""

import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from functools import cache

import psutil

from uncttp.engine.options import ModelOptions
from uncttp.errors import InputError
from uncttp.messages import option

_THREADS_BESIDE_A_GPU = 4


@dataclass(frozen=True)
class Placement:
    gpus: tuple[str, ...]  # CUDA devices; with none, llama.cpp still uses Metal or Vulkan if it can
    threads: int
    cpu_only: bool = False

    @property
    def environment(self) -> dict[str, str]:
        visible = {"CUDA_VISIBLE_DEVICES": ",".join(self.gpus)} if self.gpus or self.cpu_only else {}
        # numpy's own thread pool would spin on the cores that llama.cpp needs.
        return {**os.environ, "OPENBLAS_NUM_THREADS": "1", **visible}


def visible_gpus() -> list[str]:
    if (named := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return [gpu for gpu in named.split(",") if gpu not in ("", "-1")]
    if not shutil.which("nvidia-smi"):
        return []
    listing = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True, timeout=30, check=False)
    return re.findall(r"^GPU (\d+):", listing.stdout, flags=re.MULTILINE)


@cache
def cores() -> int:
    """Physical cores that this process may use. A machine with four threads or fewer needs them all."""
    process = psutil.Process()
    allowed = len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else os.cpu_count() or 1
    return min(allowed, max(psutil.cpu_count(logical=False) or allowed, 4))


def placements(options: ModelOptions) -> list[Placement]:
    gpu_sets = _gpu_sets(options.devices)
    count = options.workers or len(gpu_sets)
    share = max(1, cores() // count)
    threads = options.threads or (min(share, _THREADS_BESIDE_A_GPU) if gpu_sets[0] else share)
    return [Placement(gpu_sets[i % len(gpu_sets)], threads, options.devices == "cpu") for i in range(count)]


def _gpu_sets(devices: str | None) -> list[tuple[str, ...]]:
    if devices == "cpu":
        return [()]
    gpus = visible_gpus()
    if devices is None:
        return [(gpu,) for gpu in gpus] or [()]
    if not re.fullmatch(r"\d+([,+]\d+)*", devices):
        raise InputError(f"{option('devices', devices)}: write 0,1 (a worker on each), 0+1 (one model on both) or cpu.")
    try:
        return [tuple(gpus[int(index)] for index in some.split("+")) for some in devices.split(",")]
    except IndexError:
        raise InputError(
            f"{option('devices', devices)} names a GPU that is not there: {len(gpus)} are visible."
        ) from None
