"""The local peers. Each takes lanes of requests, and returns the seconds that it took, without loading."""

import asyncio
import socket
import subprocess
import time
from contextlib import contextmanager, suppress

import aiohttp
import httpx
import llama_cpp

from bench.common import WORK

NATIVE = WORK / "native" / "bin"


def chat(request):
    decoding = request.decoding
    return {
        "messages": [{"role": message.role, "content": message.content} for message in request.messages],
        "temperature": decoding.temperature,
        # A label's first token tells it from the others, which is all that choice mode decodes.
        "max_tokens": 1 if decoding.choices else decoding.max_tokens,
    }


def loop(gguf, threads, requests):
    """llama-cpp-python, one call after another. It keeps the prefix that a prompt shares with the one before."""
    llama = llama_cpp.Llama(
        str(gguf),
        n_ctx=2048,
        n_gpu_layers=-1,
        n_threads=threads,
        n_threads_batch=threads,
        flash_attn=True,
        verbose=False,
    )
    llama.create_chat_completion(**chat(requests[0]))
    started = time.monotonic()
    for request in requests:
        for _ in range(request.draws):
            llama.create_chat_completion(**chat(request))
    return time.monotonic() - started


@contextmanager
def server(gguf, threads, slots):
    with socket.create_server(("127.0.0.1", 0)) as free:
        url = f"http://127.0.0.1:{(port := free.getsockname()[1])}"
    flags = f"--host 127.0.0.1 --port {port} -t {threads} -ngl 999 -np {slots} -c {1024 * slots} --cache-ram 0"
    with subprocess.Popen([NATIVE / "llama-server", "-m", gguf, *flags.split()], stderr=subprocess.DEVNULL) as process:
        try:
            for _ in range(1200):
                with suppress(httpx.TransportError):
                    if httpx.get(f"{url}/health", trust_env=False).status_code == 200:
                        break
                time.sleep(0.1)
            yield url
        finally:
            process.kill()


def through_server(url, lanes):
    """Each lane has a slot to itself, so that the prompt cache holds what the lane's last request began with."""

    async def lane(session, slot, requests):
        for request in requests:
            for _ in range(request.draws):
                body = chat(request) | {"id_slot": slot, "cache_prompt": True}
                async with session.post(f"{url}/v1/chat/completions", json=body) as response:
                    assert (await response.json())["choices"]

    async def all_lanes():
        async with aiohttp.ClientSession() as session:
            await asyncio.gather(*(lane(session, slot, requests) for slot, requests in enumerate(lanes)))

    started = time.monotonic()
    asyncio.run(all_lanes())
    return time.monotonic() - started
