"""vLLM as a peer. It runs in an environment of its own, with no network but loopback, and reports no usage."""

import json
import os
import subprocess
import time
from contextlib import ExitStack, contextmanager
from ctypes.util import find_library
from pathlib import Path

from bench.common import WORK, peer_python
from bench.peers.llama import chat

ISOLATED = ["unshare", "--net", "--map-root-user", "sh", "-c", 'ip link set lo up && exec "$@"', "-"]
QUIET = {"VLLM_NO_USAGE_STATS": "1", "DO_NOT_TRACK": "1", "HF_HUB_OFFLINE": "1", "VLLM_HOST_IP": "127.0.0.1"}


@contextmanager
def started(folder, threads, copies=1, preload=True, env=None, **settings):
    """Yields a function from runs of requests to the seconds and the prompt tokens that they took.

    Several `copies` share out the cores and the runs. Each keeps its model loaded, and empties its prefix cache.
    `preload` gives it Intel's OpenMP, and tcmalloc if that is installed, as its manual advises.
    """
    cores = sorted(os.sched_getaffinity(0))[:threads]
    script = Path(__file__).with_name("vllm_job.py")
    command = [*ISOLATED, peer_python("vllm"), "-P", script, json.dumps(settings | {"model": str(folder)})]
    libraries = [find_library("tcmalloc_minimal"), *(WORK / "peers" / "vllm" / "lib").glob("libiomp5.so")]
    env = {"LD_PRELOAD": ":".join(str(one) for one in libraries if one and preload)} | (env or {})
    with ExitStack() as stack:
        log, processes = stack.enter_context((WORK / "vllm.log").open("a")), []
        for copy in range(copies):
            own = {"VLLM_CPU_KVCACHE_SPACE": "1", "VLLM_CPU_OMP_THREADS_BIND": ",".join(map(str, cores[copy::copies]))}
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": log, "text": True, "bufsize": 1}
            process = subprocess.Popen(command, env=os.environ | QUIET | own | env, **pipes)
            processes.append(stack.enter_context(process))

        def answer(runs):
            for copy, process in enumerate(processes):
                chats = [chat(request) | {"n": request.draws} for run in runs[copy::copies] for request in run]
                print(json.dumps(chats), file=process.stdin)
            seconds, tokens = zip(*(json.loads(process.stdout.readline()) for process in processes), strict=True)
            time.sleep(2)  # its idle threads spin for a while, on the cores that the next tool needs
            return max(seconds), sum(tokens)

        yield answer
