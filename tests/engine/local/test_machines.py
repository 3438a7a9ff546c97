"""Tight devices, containers and clusters, as far as a CPU can stand in for them."""

import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import llama_cpp
import psutil
import pytest

from tests.helpers import pairs, save
from tests.tiny_models import python_path, write_tiny
from uncttp import InputError
from uncttp.engine.options import ModelOptions
from uncttp.engine.providers.local import machine
from uncttp.engine.providers.local.llama import model
from uncttp.engine.providers.local.workers import devices
from uncttp.engine.providers.local.workers import process as worker_process
from uncttp.engine.providers.local.workers.seating import Node, seats

LOUD = """
import sys
from pathlib import Path
from uncttp.engine.providers.local.llama import context, model
loaded = model.Model(Path(sys.argv[1]), gpu_layers=0)
model.llama.llama_log_set(model.llama.llama_log_callback(), None)
context.Context(loaded, 4096, 1, 2048)
"""


def test_a_large_vocabulary_takes_room_for_the_logits_of_a_wave_and_not_of_a_batch():
    path = write_tiny(Path("large.gguf"), "gemma3", tokens=262_144)
    log = subprocess.run([sys.executable, "-c", LOUD, path], capture_output=True, text=True, check=True).stderr
    assert 256 <= max(map(float, re.findall(r"compute buffer size = *([\d.]+) MiB", log))) < 400


TIGHT = """
import llama_cpp
from uncttp.engine.providers.local.workers import worker
start = llama_cpp.llama_init_from_model
llama_cpp.llama_init_from_model = lambda model, asked: start(model, asked) if asked.n_ctx <= 1024 else None
worker.main()
"""


def test_a_context_that_does_not_fit_is_halved_and_said(cli, tiny, monkeypatch):
    Path("tight.py").write_text(TIGHT)
    monkeypatch.setenv("PYTHONPATH", python_path())
    monkeypatch.setattr(worker_process, "_MODULE", "tight")
    result = cli(f"probe {save('d.csv', pairs(2))} --model llama:{tiny['llama']} --context 4096 --gpu-layers 1 --out r")
    assert "a context of 1024 tokens, not 4096" in result.stderr


@pytest.mark.parametrize(("layers", "asked"), [(None, -1), (20, 20), (0, 0)])
def test_a_model_that_is_too_large_for_the_gpu_points_to_gpu_layers(tiny, monkeypatch, layers, asked):
    seen = []
    monkeypatch.setattr(model, "can_offload", lambda: True)
    monkeypatch.setattr(llama_cpp, "llama_model_load_from_file", lambda _, given: seen.append(given.n_gpu_layers))
    with pytest.raises(InputError) as raised:
        model.Model(tiny["llama"], gpu_layers=layers)
    assert seen == [asked] and ("gpu_layers" in str(raised.value)) == bool(asked)


def test_a_cpu_build_beside_gpus_has_one_worker_with_every_core(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,1")
    monkeypatch.setattr(devices, "cores", lambda: 64)
    assert [at.threads for at in devices.placements(ModelOptions(model="llama:m"), lambda: False)] == [64]


GIB = 2**30


@pytest.mark.parametrize(
    ("groups", "files", "cores", "memory"),
    [
        ("0::/", {"cpu.max": "max 100000", "memory.max": "max"}, 64, 512),
        ("0::/", {"cpu.max": "250000 100000", "memory.max": 4 * GIB}, 2, 4),
        ("0::/job/step", {"job/cpu.max": "50000 100000", "job/memory.max": GIB, "job/step/memory.max": "max"}, 1, 1),
        (
            "4:cpu,cpuacct:/docker/1\n3:memory:/docker/1",
            {"cpu,cpuacct/cpu.cfs_quota_us": 800000, "cpu,cpuacct/cpu.cfs_period_us": 100000}
            | {"memory/memory.limit_in_bytes": 16 * GIB},
            8,
            16,
        ),
        ("4:cpu:/", {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100000}, 64, 512),
    ],
)
def test_the_limits_of_a_container_or_a_job_count(tmp_path, monkeypatch, groups, files, cores, memory):
    for name, content in {"proc/self/cgroup": groups, **{f"sys/fs/cgroup/{k}": v for k, v in files.items()}}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    large = psutil.virtual_memory()._replace(total=512 * GIB)
    monkeypatch.setattr(psutil.Process, "cpu_affinity", lambda _: range(128), raising=False)
    monkeypatch.setattr(psutil, "cpu_count", lambda logical: 64)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: large)
    assert (machine.cores(tmp_path), machine.memory(tmp_path)) == (cores, memory * GIB)


UNEVEN = [Node("big", 16, 8), Node("small", 16, 1), Node("plain", 64, 0)]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, {("big", 2, None): 8, ("small", 16, None): 1}),
        ({"devices": "0,2"}, {("big", 8, "0"): 1, ("big", 8, "2"): 1, ("small", 16, "0"): 1}),
        ({"devices": "2+3", "workers": 3}, {("big", 5, "2+3"): 3}),
        ({"devices": "cpu"}, {("big", 16, None): 1, ("small", 16, None): 1, ("plain", 64, None): 1}),
        ({"workers": 2, "threads": 32}, {("big", 32, None): 1, ("small", 32, None): 1}),
        ({"workers": 27}, {("big", 1, None): 24, ("small", 5, None): 3}),
    ],
)
def test_every_worker_has_a_seat_on_uneven_nodes(options, expected):
    found = seats(ModelOptions(model="llama:m", **options), UNEVEN)
    assert Counter((seat.node, seat.threads, seat.devices) for seat in found) == expected
    for node in UNEVEN:
        own = [seat for seat in found if seat.node == node.name]
        assert sum(seat.cpus for seat in own) <= node.cpus and sum(seat.gpus for seat in own) <= node.gpus


def test_a_gpu_that_no_node_has_is_named():
    with pytest.raises(InputError, match="no node has"):
        seats(ModelOptions(model="llama:m", devices="0,8"), UNEVEN)
