import json
import socket
import sys
from contextlib import closing, suppress
from pathlib import Path

import httpx
import llama_cpp
import psutil
import pytest

from tests.helpers import DEMO, lines, pairs, save, start, stored, until
from uncttp.engine import cache_tools
from uncttp.engine.cache import open_replies
from uncttp.engine.providers.llama import process as worker_process


@pytest.fixture
def command(tiny):
    return f"probe data.csv --model llama:{tiny['llama']} --threads 1 --max-tokens 4"


def cached():
    with closing(open_replies(Path("cache"))) as store:
        return cache_tools.stats(store).replies


def workers_of(process):
    return psutil.Process(process.pid).children()


def test_two_fresh_runs_give_identical_rows(cli, command):
    save("data.csv", pairs(40))
    for name in "ab":
        cli(f"{command} --out {name} --cache {name}-cache")
    assert lines("a/probes.jsonl") == lines("b/probes.jsonl") and len(lines("a/probes.jsonl")[0]["margins"]) == 3
    assert json.loads(cli(f"{command} --cache a-cache --dry-run --json").stdout)["requests"] == 0


def test_a_text_past_the_context_fails_alone_by_name(cli, command):
    save("data.csv", [*pairs(2), ("long " * 200, "good")])
    assert "id 2: too long" in cli(f"{command} --out run --context 1024").stderr
    cli("resume run --context 4096")
    assert stored("run/summary.json")["rejected"] == 0


def test_no_worker_outlives_a_killed_parent(command):
    save("data.csv", pairs(5000))
    process = start(*command.split(), "--out", "run", "--workers", 2)
    until(cached)
    workers = workers_of(process)
    process.kill()
    process.communicate()

    def gone(worker):
        with suppress(psutil.NoSuchProcess):
            return worker.status() == psutil.STATUS_ZOMBIE
        return True

    assert len(workers) == 2 and until(lambda: all(map(gone, workers)), 20)


FRAGILE = """
import os, signal
from uncttp.engine.providers.llama import worker
answer = worker.Decoder.answer
def fragile(self, jobs):
    prompts = "".join(self._model.text(job[0].prompt) for job in jobs)
    if "poison" in prompts:
        os._exit(9)
    if "unlucky" in prompts and not os.path.exists("killed"):
        open("killed", "w").close()
        os.kill(os.getpid(), signal.SIGKILL)
    return answer(self, jobs)
worker.Decoder.answer = fragile
worker.main()
"""


@pytest.fixture
def fragile(monkeypatch):
    """Workers that die at every text with "poison" in it, and are killed once at one with "unlucky"."""
    Path("fragile.py").write_text(FRAGILE)
    monkeypatch.setenv("PYTHONPATH", str(Path.cwd()))
    monkeypatch.setattr(worker_process, "_MODULE", "fragile")


def test_a_killed_worker_loses_no_row(cli, command, fragile):
    save("data.csv", [*pairs(100), ("unlucky", "good"), *pairs(99, "later")])
    assert "A worker died (exit status -9" in cli(f"{command} --out run --workers 2").stderr
    assert [row["id"] for row in lines("run/probes.jsonl") if row["category"]] == list(range(200))


def test_a_text_that_kills_its_worker_fails_alone_by_name(cli, command, fragile):
    save("data.csv", [*pairs(1), ("poison", "bad")])
    assert "id 1: it killed the worker twice" in cli(f"{command} --out run --samples 0").stderr
    assert [row["category"] is None for row in lines("run/probes.jsonl")] == [False, True]


@pytest.mark.skipif(llama_cpp.llama_supports_gpu_offload(), reason="this build can use a GPU")
def test_a_gpu_beside_a_cpu_build_is_pointed_out(cli, command, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    save("data.csv", pairs(2))
    assert "-DGGML_CUDA=on" in cli(f"{command} --out run").stderr


HELD_BACK = """
import os, sys, time
if any("default_worker" in word for word in sys.orig_argv):
    from uncttp.engine.providers.llama.decoder import Decoder
    answer = Decoder.answer
    def held_back(self, jobs):
        while not os.path.exists(os.path.join(os.path.dirname(__file__), "killed")):
            time.sleep(0.05)
        return answer(self, jobs)
    Decoder.answer = held_back
"""


def test_a_killed_ray_node_loses_no_row(command, monkeypatch):
    Path("sitecustomize.py").write_text(HELD_BACK)  # so that the run cannot end before the node is killed
    monkeypatch.setenv("PYTHONPATH", str(Path.cwd()))
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # which keeps Ray on loopback, on Linux too
    from ray.cluster_utils import Cluster

    # A head's API server asks cloud metadata addresses where it runs, even with usage reporting off.
    monkeypatch.setattr("ray._private.node.Node.start_api_server", lambda *_, **__: None)
    node = {"num_cpus": 1, "node_ip_address": "127.0.0.1", "object_store_memory": 10**8}
    cluster = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
    try:
        assert "dashboard" not in cluster.head_node.all_processes
        second = cluster.add_node(**node)
        save("data.csv", pairs(400))
        process = start(*command.split(), "--out", "run", "--ray", cluster.address)
        raylet = psutil.Process(second.all_processes["raylet"][0].process.pid)
        until(lambda: any("_Actor.answer" in " ".join(child.cmdline()) for child in raylet.children(True)), 300)
        children = raylet.children(True)
        cluster.remove_node(second, allow_graceful=False)
        for child in children:  # they outlive it for a moment, in which they might finish the run
            with suppress(psutil.NoSuchProcess):
                child.kill()
        Path("killed").touch()
        message = process.communicate()[1]
        assert process.returncode == 0 and "A worker died" in message, message
        assert [row["id"] for row in lines("run/probes.jsonl") if row["category"]] == list(range(400))
    finally:
        cluster.shutdown()


@pytest.mark.model
def test_a_real_server_that_ignores_n(cli, gguf):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = f"--host 127.0.0.1 --port {port} --verbose false --interrupt_requests false --n_threads 1".split()
    server = psutil.Popen([sys.executable, "-m", "llama_cpp.server", "--model", gguf, *options])

    def up():
        with suppress(httpx.TransportError):
            return httpx.get(f"http://127.0.0.1:{port}/v1/models", trust_env=False)

    try:
        until(up)
        result = cli(f"probe {DEMO}/train.csv --model openai:m --base-url http://127.0.0.1:{port}/v1 --limit 2 --out r")
    finally:
        server.kill()
    assert "ignores `n`" in result.stderr and stored("r/summary.json")["requests"] == 13  # one for top_k
