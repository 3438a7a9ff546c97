"""Devices that run out of memory, as far as a CPU can stand in for them."""

import subprocess
import sys
from pathlib import Path

import gguf
import llama_cpp
import pytest

from tests.helpers import lines, pairs, save
from tests.tiny_models import python_path, write_tiny
from uncttp.engine.providers.local.decoding.decoder import Decoder
from uncttp.engine.providers.local.llama import model
from uncttp.engine.providers.local.worker_api import Setup
from uncttp.engine.providers.local.workers import process

PRELUDE = """
import os
import llama_cpp as llama
import numpy as np
from uncttp.engine.providers.local.llama import model
from uncttp.engine.providers.local.workers import worker
decode, synchronize, get_logits = llama.llama_decode, llama.llama_synchronize, llama.llama_get_logits
"""

# As in ggml-metal-context.m: the call succeeds, and waiting for its result logs an error.
METAL = """
failed = []
def late(context, batch):
    failed.append(llama.llama_n_ctx(context) > 4096)
    return decode(context, batch)
def waiting(context):
    synchronize(context)
    if any(failed):
        model._keep_errors(4, b"error: Insufficient Memory", None)
def undefined(context):
    waiting(context)
    logits = get_logits(context)
    if any(failed):
        logits[2] = 100
    return logits
llama.llama_decode, llama.llama_synchronize, llama.llama_get_logits = late, waiting, undefined
"""

# As in ggml-cuda.cu, where a pool that cannot grow ends the process.
CUDA = """
def aborting(context, batch):
    if llama.llama_n_ctx(context) > 4096 or llama.llama_n_ubatch(context) > 256:
        os._exit(134)
    return decode(context, batch)
llama.llama_decode = aborting
"""

BAD_TEXT = """
answer = worker.Decoder.answer
def fragile(self, jobs):
    if any("poison" in self.chat.vocabulary.text(job[0].prompt) for job in jobs):
        os._exit(9)
    return answer(self, jobs)
worker.Decoder.answer = fragile
"""


@pytest.fixture
def probe_with(cli, tiny, monkeypatch):
    def probe(patch, out):
        Path(f"{out}_worker.py").write_text(f"{PRELUDE}{patch}worker.main()")
        monkeypatch.setenv("PYTHONPATH", python_path())
        monkeypatch.setattr(process, "_MODULE", f"{out}_worker")
        options = f"--threads 1 --max-tokens 4 --samples 0 --context 16384 --out {out} --cache {out}-cache"
        cli(f"probe data.csv --model llama:{tiny['llama']} {options}")
        return lines(f"{out}/probes.jsonl")

    return probe


@pytest.mark.parametrize("device", [METAL, CUDA], ids=["metal", "cuda"])
def test_a_device_that_runs_out_of_memory_gives_the_same_rows_with_a_smaller_context(probe_with, device):
    save("data.csv", pairs(2))
    found, expected = probe_with(device, "short"), probe_with("", "ample")
    assert [row.pop("margins") for row in found] == [pytest.approx(row.pop("margins"), abs=0.01) for row in expected]
    assert found == expected


def test_a_bad_text_does_not_cost_the_others_their_context(probe_with):
    save("data.csv", [("poison", "bad"), ("long " * 450, "good")])
    assert [bool(row["category"]) for row in probe_with(BAD_TEXT, "fragile")] == [False, True]


def test_logits_that_are_not_numbers_give_no_reply(cli):
    reader = gguf.GGUFReader(write_tiny("broken.gguf", "llama"), "r+")
    next(one for one in reader.tensors if one.name == "output_norm.weight").data[0] = float("nan")
    reader.data.flush()
    save("data.csv", pairs(2))
    options = "--model llama:broken.gguf --threads 1 --max-tokens 4 --samples 0 --context 2048 --limit 1"
    assert "logits are not numbers" in cli(f"probe data.csv {options} --out run", 3).stderr


@pytest.mark.parametrize(("spare_cells", "layers", "context"), [(8192, None, 4096), (0, None, 2048), (0, 1, 2304)])
def test_the_context_takes_half_of_what_the_weights_leave_of_a_gpu(tiny, monkeypatch, spare_cells, layers, context):
    sizes = model.Model(tiny["llama"])
    memory = sizes.weight_bytes + spare_cells * sizes.cache_bytes_a_token
    memory = memory if layers is None else (memory + 2 * context * sizes.cache_bytes_a_token) // 2
    monkeypatch.setattr(llama_cpp, "llama_supports_gpu_offload", lambda: True)
    monkeypatch.setattr("uncttp.engine.providers.local.llama.ggml.gpus", lambda: [0])
    monkeypatch.setattr("uncttp.engine.providers.local.llama.ggml.total_memory", lambda _: memory)
    assert Decoder(Setup("llama", str(tiny["llama"]), 1, gpu_layers=layers)).ready.context == context


def test_a_device_tells_its_memory():
    from uncttp.engine.providers.local.llama import ggml

    assert max(map(ggml.total_memory, ggml.devices())) > 2**29


AS_ON_WINDOWS = """
import ctypes, sys
import llama_cpp
llama_cpp.llama_cpp._lib = ctypes.pythonapi  # it has none of ggml's functions, and nor has llama.dll
from uncttp.engine.providers.local.decoding.decoder import Decoder
from uncttp.engine.providers.local.worker_api import Setup
from uncttp.engine.request import Decoding, Job, Message, Request
decoder = Decoder(Setup("llama", sys.argv[1], 1))
request = Request((Message("user", "Hi"),), Decoding(1, depths=(50,)))
print(len(decoder.answer(decoder.prepare([Job(request, [b"key"])])).replies[0][0].state))
"""


def test_ggmls_functions_are_found_where_llamas_library_does_not_pass_them_on(tiny):
    done = subprocess.run([sys.executable, "-c", AS_ON_WINDOWS, tiny["llama"]], capture_output=True, text=True)
    assert done.stdout == "128\n", done.stderr
