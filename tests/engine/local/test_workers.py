import json
import os
import socket
import sys
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import anyio
import httpx
import llama_cpp
import psutil
import pytest

from tests.helpers import DEMO, lines, pairs, save, start, stored, until
from tests.tiny_models import python_path
from uncttp.engine.cache import open_replies, tools
from uncttp.engine.invocation import Invocation
from uncttp.engine.options import ModelOptions
from uncttp.engine.providers.local.worker_api import Setup
from uncttp.engine.providers.local.workers import process as worker_process
from uncttp.engine.request import Decoding, Message, Request


@pytest.fixture
def command(tiny):
    return f"probe data.csv --model llama:{tiny['llama']} --threads 1 --max-tokens 4"


def cached():
    with closing(open_replies(Path("cache"))) as store:
        return tools.stats(store).replies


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
from uncttp.engine.providers.local.workers import worker
answer = worker.Decoder.answer
def fragile(self, jobs):
    prompts = "".join(self.chat.vocabulary.text(job[0].prompt) for job in jobs)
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
    monkeypatch.setenv("PYTHONPATH", python_path())
    monkeypatch.setattr(worker_process, "_MODULE", "fragile")


def test_a_killed_worker_loses_no_row(cli, command, fragile):
    save("data.csv", [*pairs(100), ("unlucky", "good"), *pairs(99, "later")])
    assert "A worker died (exit status -9" in cli(f"{command} --out run --workers 2").stderr
    assert [row["id"] for row in lines("run/probes.jsonl") if row["category"]] == list(range(200))


def test_a_text_that_kills_its_worker_fails_alone_by_name(cli, command, fragile):
    save("data.csv", [*pairs(1), ("poison", "bad")])
    assert "id 1: it kept killing the worker" in cli(f"{command} --out run --samples 0").stderr
    assert [row["category"] is None for row in lines("run/probes.jsonl")] == [False, True]


SLOW = """
import os, time
from uncttp.engine.providers.local.workers import worker
with open("starts", "a") as starts:
    starts.write("x")
if os.environ["SLOW"]:
    while not os.path.exists("loaded"):
        time.sleep(0.05)
worker.main()
"""


def test_a_worker_that_is_still_loading_when_a_pass_ends_is_not_started_again(tiny, monkeypatch):
    Path("slow.py").write_text(SLOW)
    monkeypatch.setattr(worker_process, "_MODULE", "slow")
    environments = [os.environ | {"PYTHONPATH": python_path(), "SLOW": slow} for slow in ("", "yes")]

    async def passes():
        async with Invocation().engine(ModelOptions(model=f"llama:{tiny['llama']}", cache="cache"), "m") as engine:
            workers = [worker_process.ProcessWorker(Setup("llama", str(tiny["llama"]), 1), one) for one in environments]
            engine.backend.workers = workers
            for text in "abc":
                await engine.fill("", [Request((Message("user", text),), Decoding(1))].copy, 1)
                until(lambda: len(Path("starts").read_text()) >= 2)
            Path("loaded").touch()
            return await workers[1].start()

    assert anyio.run(passes).wave and Path("starts").read_text() == "xx"


@pytest.mark.skipif(llama_cpp.llama_supports_gpu_offload(), reason="this build can use a GPU")
def test_a_gpu_beside_a_cpu_build_is_pointed_out(cli, command, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    save("data.csv", pairs(2))
    assert "-DGGML_CUDA=on" in cli(f"{command} --out run").stderr


HELD_BACK = """
import os, sys, time
if any("default_worker" in word for word in sys.orig_argv):
    from uncttp.engine.providers.local.decoding.decoder import Decoder
    answer = Decoder.answer
    def held_back(self, jobs):
        while not os.path.exists(os.path.join(os.path.dirname(__file__), "killed")):
            time.sleep(0.05)
        return answer(self, jobs)
    Decoder.answer = held_back
"""


@contextmanager
def ray_cluster(monkeypatch, patch, **node):
    """Yields the cluster, and a function that adds a node. Every process of it runs the `patch` first."""
    Path("sitecustomize.py").write_text(patch)
    monkeypatch.setenv("PYTHONPATH", python_path())
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # which keeps Ray on loopback, on Linux too
    from ray.cluster_utils import Cluster

    # A head's API server asks cloud metadata addresses where it runs, even with usage reporting off.
    monkeypatch.setattr("ray._private.node.Node.start_api_server", lambda *_, **__: None)
    node |= {"node_ip_address": "127.0.0.1", "object_store_memory": 10**8}
    cluster = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
    try:
        assert "dashboard" not in cluster.head_node.all_processes
        yield cluster, lambda: cluster.add_node(**node)
    finally:
        cluster.shutdown()


TELLING = """
import os, sys
if any("default_worker" in word for word in sys.orig_argv):
    from uncttp.engine.providers.local.decoding.decoder import Decoder
    load = Decoder.__init__
    def telling(self, setup):
        with open(os.path.join(os.path.dirname(__file__), "gpus"), "a") as file:
            print(os.environ.pop("CUDA_VISIBLE_DEVICES"), setup.threads, file=file)
        load(self, setup)
    Decoder.__init__ = telling
"""


def test_under_ray_a_worker_gets_the_gpus_that_are_named(command, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,5,6")
    with ray_cluster(monkeypatch, TELLING, num_cpus=1, num_gpus=3) as (cluster, _):
        save("data.csv", pairs(2))
        process = start(*command.split(), "--out", "run", "--ray", cluster.address, "--devices", "1+2")
        message = process.communicate()[1]
    assert process.returncode == 0 and Path("gpus").read_text() == "5,6 1\n", message


def test_a_killed_ray_node_loses_no_row(command, monkeypatch):
    # The workers are held back, so that the run cannot end before the node is killed.
    with ray_cluster(monkeypatch, HELD_BACK, num_cpus=1) as (cluster, add_node):
        second = add_node()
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
    assert "ignores `n`" in result.stderr and [len(row["samples"]) for row in lines("r/probes.jsonl")] == [3, 3]
    # One call is for top_k. A sample that names no label takes more, to check that it is the model's own.
    assert stored("r/summary.json")["requests"] >= 13
