"""What the benchmarks of the server share: starting one, and a client that takes little of the CPU."""

import asyncio
import json
import os
import re
import socket
import subprocess
import time
from contextlib import contextmanager

import httpx

OFFLINE = {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}


@contextmanager
def server(command, variables=(), output=subprocess.DEVNULL):
    """Yields the process and its port, once it has given a label. The command must take --port."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    environment, started = os.environ | OFFLINE | dict(variables), time.monotonic()
    command = [*map(str, command), "--port", str(port)]
    with subprocess.Popen(command, env=environment, stdout=output, stderr=output) as process:
        try:
            while not _answers(port):
                assert process.poll() is None and time.monotonic() < started + 300, f"it did not start: {command}"
                time.sleep(0.05)
            yield process, port
        finally:
            process.terminate()


def _answers(port):
    try:
        socket.create_connection(("127.0.0.1", port)).close()
    except OSError:
        return False
    return httpx.post(f"http://127.0.0.1:{port}/predict", json={"texts": ["hello"]}, trust_env=False, timeout=200)


def request(body, declared=None):
    head = f"Host: localhost\r\nContent-Type: application/json\r\nContent-Length: {declared or len(body)}"
    return f"POST /predict HTTP/1.1\r\n{head}\r\n\r\n".encode() + body


def of_texts(texts):
    return request(json.dumps({"texts": texts}).encode())


class Client:
    """One connection."""

    @classmethod
    async def to(cls, port):
        client = cls()
        client.reader, client.writer = await asyncio.open_connection("127.0.0.1", port)
        return client

    async def send(self, sent):
        """The status and the body."""
        self.writer.write(sent)
        head = await self.reader.readuntil(b"\r\n\r\n")
        length = int(re.search(rb"content-length: (\d+)", head.lower())[1])
        return int(head[9:12]), await self.reader.readexactly(length)

    def close(self):
        self.writer.transport.abort()
