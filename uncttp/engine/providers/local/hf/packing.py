"""Weights laid out once for oneDNN's matrix products on a CPU. Otherwise each product lays them out anew."""

import ctypes
import mmap
import platform
import sys
from collections import Counter

import torch
from torch import Tensor, nn

from uncttp.engine.providers.local.machine import has_bf16

_TYPICAL_ROWS = 512


class _PackedLinear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        found: Tensor = torch.ops.mkldnn._linear_pointwise(input, self.weight, self.bias, "none", [], "")
        return found


def can_pack(device: torch.device, dtype: torch.dtype) -> bool:
    is_x86 = device.type == "cpu" and platform.machine() in ("x86_64", "AMD64")
    has_kernels = dtype == torch.float32 or (dtype == torch.bfloat16 and has_bf16())
    return is_x86 and has_kernels and hasattr(torch.ops.mkldnn, "_linear_pointwise")


@torch.no_grad()
def pack(model: nn.Module) -> None:
    """An output matrix that is also the embedding has to be held twice, so it is packed only if it is a small part."""
    uses = Counter(one.data_ptr() for _, one in model.named_parameters(remove_duplicate=False))
    total = sum(one.numel() for one in model.parameters())
    for module in model.modules():
        if type(module) is nn.Linear:
            plain, is_shared = module.weight, uses[module.weight.data_ptr()] > 1
            if is_shared and plain.numel() > total / 4:
                continue
            packed = torch.ops.mkldnn._reorder_linear_weight(plain, _TYPICAL_ROWS)
            module.weight, module.__class__ = nn.Parameter(packed, requires_grad=False), _PackedLinear
            if not is_shared:
                _let_go(plain)


@torch.no_grad()
def unpack(model: nn.Module) -> None:
    for module in model.modules():
        if isinstance(module, _PackedLinear):
            module.weight = nn.Parameter(module.weight.to_dense(), requires_grad=False)
            module.__class__ = nn.Linear  # type: ignore[assignment]


def _let_go(unused: Tensor) -> None:
    """Weights are views of one mapped file, whose pages would stay in memory for as long as any view lives."""
    if sys.platform == "linux" and unused.is_contiguous():
        start = -(-unused.data_ptr() // mmap.PAGESIZE) * mmap.PAGESIZE
        length = (unused.data_ptr() + unused.nbytes - start) // mmap.PAGESIZE * mmap.PAGESIZE
        ctypes.CDLL(None).madvise(ctypes.c_void_p(start), ctypes.c_size_t(max(length, 0)), mmap.MADV_DONTNEED)
