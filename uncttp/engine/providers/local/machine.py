"""The cores and the memory that this process may use. In a container or a Slurm job, they are not the machine's."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil


@cache
def cores(root: Path = Path("/")) -> int:
    """Physical ones. A machine with four threads or fewer needs them all."""
    process = psutil.Process()
    allowed = len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else os.cpu_count() or 1
    quotas = [*_limits(root, "cpu.max"), *_limits(root, "cpu.cfs_quota_us", "cpu.cfs_period_us")]
    # Rounded down, since threads wait for each other, and all stall when one is throttled.
    granted = [max(1, math.floor(quota / period)) for quota, period in quotas]
    return min(allowed, max(psutil.cpu_count(logical=False) or allowed, 4), *granted)


def memory(root: Path = Path("/")) -> int:
    limits = [*_limits(root, "memory.max"), *_limits(root, "memory.limit_in_bytes")]
    return int(min([psutil.virtual_memory().total, *(limit for (limit,) in limits)]))


def has_bf16() -> bool:
    """Whether the CPU has instructions that multiply in bfloat16."""
    return not _cpu_flags().isdisjoint({"avx512_bf16", "amx_bf16", "bf16"})


def has_int8() -> bool:
    """Whether it has instructions for dot products of bytes."""
    return not _cpu_flags().isdisjoint({"avx512_vnni", "avx_vnni", "asimddp"})


@cache
def _cpu_flags() -> frozenset[str]:
    """Only Linux tells them."""
    with suppress(OSError):
        return frozenset(Path("/proc/cpuinfo").read_text().split())
    return frozenset()


def _limits(root: Path, *files: str) -> Iterator[list[int]]:
    """The numbers in these files, for each control group of this process or above it that sets them."""
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            group = Path(name.lstrip("/"))
            for folder in (root / "sys/fs/cgroup" / controllers / level for level in (group, *group.parents)):
                with suppress(OSError):
                    words = [word for file in files for word in (folder / file).read_text().split()]
                    if all(map(str.isdigit, words)):  # no limit is written as "max" or -1
                        yield list(map(int, words))
