"""Which device and number format a machine runs a model in. torch is imported only where there may be a GPU."""

import platform
import sys

from uncttp.engine.options import Dtype
from uncttp.engine.providers.local.machine import has_bf16
from uncttp.engine.providers.local.workers.devices import visible_gpus


def gpu_kind() -> str | None:
    """As torch names the device."""
    if not visible_gpus() and (sys.platform, platform.machine()) != ("darwin", "arm64"):
        return None
    import torch

    return "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else None


def fastest_dtype(gpu: str | None) -> Dtype:
    """Without instructions for a 16-bit format, a device is several times slower in it than in float32."""
    if not gpu:
        return "bfloat16" if has_bf16() else "float32"
    import torch

    if gpu == "cuda":
        return "bfloat16" if torch.cuda.is_bf16_supported(including_emulation=False) else "float16"
    return "bfloat16" if torch.backends.mps.is_macos_or_newer(14, 0) else "float16"
