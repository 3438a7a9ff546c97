"""llama.cpp's use of BLAS, where it is built with that."""

import ctypes

import llama_cpp
import pytest

from uncttp.engine.providers.local.llama import ggml, model
from uncttp.engine.providers.local.llama.context import Context


def has_blas():
    return bool(ggml.function("ggml_backend_reg_by_name", ctypes.c_void_p, ctypes.c_char_p)(b"BLAS"))


@pytest.mark.parametrize(
    ("bits", "bf16", "int8", "gains"),
    [
        (16, False, True, True),
        (16, True, True, False),
        (8.5, False, False, True),
        (8.5, False, True, False),
        (4.5, False, False, False),
    ],
)
def test_it_is_for_formats_that_the_cpu_has_no_instructions_for(tiny, monkeypatch, bits, bf16, int8, gains):
    loaded = model.Model(tiny["llama"], gpu_layers=0)
    monkeypatch.setattr(model.Model, "weight_bytes", loaded.parameter_count * bits / 8)
    monkeypatch.setattr(model, "has_bf16", lambda: bf16)
    monkeypatch.setattr(model, "has_int8", lambda: int8)
    assert loaded.gains_from_blas == gains


@pytest.mark.skipif(not has_blas() or llama_cpp.llama_supports_gpu_offload(), reason="not a build for CPUs with BLAS")
@pytest.mark.parametrize("gains", [True, False])
def test_a_context_has_it_only_where_it_gains_and_no_pass_could_stop_early(tiny, monkeypatch, gains):
    seen, start = [], llama_cpp.llama_init_from_model
    monkeypatch.setattr(llama_cpp, "llama_init_from_model", lambda *given: seen.append(has_blas()) or start(*given))
    monkeypatch.setattr(model.Model, "gains_from_blas", gains)
    context = Context(model.Model(tiny["llama"]), 256, 1, 256)
    context.read_states((50,))
    context.read_states((50, 100))
    assert seen == [gains, False, gains] and has_blas()
