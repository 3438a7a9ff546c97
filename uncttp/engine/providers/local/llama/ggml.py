"""ggml, the tensor library beneath llama.cpp. The bindings declare none of its functions."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from llama_cpp import llama_cpp as bindings

_GPU, _INTEGRATED_GPU = 1, 2  # of ggml_backend_dev_type


def function(name: str, result: Any, *arguments: Any) -> Any:
    library = next(one for one in _libraries() if hasattr(one, name))
    return ctypes.CFUNCTYPE(result, *arguments)((name, library))


def _libraries() -> Iterator[ctypes.CDLL]:
    """Windows finds a function only in the library that has it. Other systems search the libraries that it links too.

    There they must not be loaded by their names, under which a wheel holds second copies, with a state of their own.
    """
    yield bindings._lib
    for name in ("ggml-base", "ggml"):
        yield bindings.load_shared_library(name, bindings._base_path)


def devices() -> list[int]:
    """The CPU included."""
    device = function("ggml_backend_dev_get", ctypes.c_void_p, ctypes.c_size_t)
    return [device(index) for index in range(function("ggml_backend_dev_count", ctypes.c_size_t)())]


@contextmanager
def without_blas() -> Iterator[None]:
    """A context takes every device that is registered when it is opened, and has no switch for this one."""
    if blas := function("ggml_backend_reg_by_name", ctypes.c_void_p, ctypes.c_char_p)(b"BLAS"):
        function("ggml_backend_unload", None, ctypes.c_void_p)(blas)
    try:
        yield
    finally:
        if blas:
            function("ggml_backend_register", None, ctypes.c_void_p)(blas)


def gpus() -> list[int]:
    """Those that llama.cpp uses: integrated ones only if there is no other."""
    kind = function("ggml_backend_dev_type", ctypes.c_int, ctypes.c_void_p)
    return [one for one in devices() if kind(one) == _GPU] or [one for one in devices() if kind(one) == _INTEGRATED_GPU]


def total_memory(device: int) -> int:
    """In bytes, or 0 if it does not say. For Metal, it is as much as can be used at once."""
    size = ctypes.POINTER(ctypes.c_size_t)
    free, total = ctypes.c_size_t(), ctypes.c_size_t()
    function("ggml_backend_dev_memory", None, ctypes.c_void_p, size, size)(device, free, total)
    return total.value
