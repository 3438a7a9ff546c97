"""SetFit's and DSPy's labels for the test texts of the paper's data sets, which `bench.fit` then compares with ours.

Each peer runs in its own environment. Labels that are already there are kept. Run it in a network namespace
that has only loopback, once the models are downloaded.
"""

import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

import httpx

from bench.common import TASKS, WORK, parser, peer_python, smol
from uncttp.engine.providers.local.llama.models import pull

QUIET = {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "LITELLM_LOCAL_MODEL_COST_MAP": "true"}


@contextmanager
def served(threads):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "llama_cpp.server", "--model", pull(smol("360M")), "--host", "127.0.0.1"]
    command += ["--port", port, "--n_threads", threads, "--n_threads_batch", threads, "--logits_all", False]
    with (
        (WORK / "fit" / "server.log").open("w") as log,
        subprocess.Popen(list(map(str, command)), stdout=log, stderr=log) as process,
    ):
        try:
            for _ in range(120):
                with suppress(httpx.TransportError):
                    if httpx.get(f"http://127.0.0.1:{port}/v1/models", trust_env=False).is_success:
                        break
                time.sleep(1)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            process.kill()


options = parser(__doc__)
options.add_argument("--peers", nargs="+", default=["setfit", "dspy"])
options.add_argument("--threads", type=int, default=os.cpu_count())
given = options.parse_args()
(WORK / "fit").mkdir(parents=True, exist_ok=True)
for peer in given.peers:
    with served(given.threads) if peer == "dspy" else nullcontext("") as url:
        for task in TASKS:
            if not (out := WORK / "fit" / f"{peer}-{task}.json").exists():
                files = [given.data / task / "train.csv", given.data / task / "test.csv", out]
                job = Path(__file__).parent / "peers" / f"{peer}_job.py"
                subprocess.run([peer_python(peer), job, *files, url], check=True, env=os.environ | QUIET, timeout=7200)
