"""Install a wheel or a git URL into a clean environment with no compiler, and go from a file to a service."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

from uncttp.bench.provider.behaviour import Behaviour
from uncttp.bench.provider.server import in_a_process

DATA = Path(__file__).resolve().parent.parent / "uncttp" / "data" / "demo" / "train.csv"

# In a process of its own, which has only the new environment, and is started with no network but loopback.
SERVING = """
import json, signal, subprocess, sys, urllib.request
command = [sys.executable, "-m", "uncttp", "serve", "moved", "--port", "0"]
with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
    try:
        url = server.stdout.readline().split()[-1]
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        print(direct.open(url + "/predict", json.dumps({"texts": sys.argv[1:]}).encode(), 120).read().decode())
    finally:
        server.send_signal(signal.SIGTERM)
        assert server.wait(120) == 0
"""
# Where the system allows no namespace, each of the environment's processes refuses to reach out.
NO_NETWORK = """
import sys
def refuse(event, arguments):
    host = {"socket.connect": lambda: arguments[1][0], "socket.getaddrinfo": lambda: arguments[0]}.get(event)
    if host and host() != "127.0.0.1":
        raise SystemExit(f"it reached for {host()}")
sys.addaudithook(refuse)
"""
LOOPBACK_UP = (
    "import fcntl, os, socket, struct, sys; "
    "fcntl.ioctl(socket.socket(), 0x8914, struct.pack('16sH22x', b'lo', 0x41)); os.execv(sys.argv[1], sys.argv[1:])"
)


def isolation():
    """What to start a command with, so that it has a network namespace with only loopback."""
    prefix = ["unshare", "--map-root-user", "--net", sys.executable, "-c", LOOPBACK_UP]
    works = shutil.which("unshare") and not subprocess.run([*prefix, sys.executable, "-c", ""], check=False).returncode
    return prefix if works else []


source = sys.argv[1] if "://" in sys.argv[1] else str(Path(sys.argv[1]).resolve())
with tempfile.TemporaryDirectory() as name, in_a_process(Behaviour()) as url:
    folder = Path(name)
    environment = os.environ | {"CC": "false", "CXX": "false", "OPENAI_BASE_URL": url, "OPENAI_API_KEY": "none"}
    environment |= {"UNCTTP_CACHE": str(folder / "cache")}

    def run(program, *arguments, status=0, within=()):
        command = [*within, folder / "env" / "bin" / program, *arguments]
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=False)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    venv.create(folder / "env", with_pip=True)
    run("pip", "install", source)
    assert not {"torch", "llama_cpp_python", "ray"} & set(run("pip", "list").split())
    run("uncttp", "run", DATA, "--model", "openai:m", "--out", "run")
    assert '"method": "similarity"' in (folder / "run" / "results.json").read_text(encoding="utf-8")
    assert "role-mark" in (folder / "run" / "report.html").read_text(encoding="utf-8")
    run("uncttp", "fit", DATA, "--methods", "stacked", "--out", "fit")
    run("uncttp", "predict", "fit", DATA, "--out", "expected.jsonl")
    run("uncttp", "export", "fit", "--out", "exported")
    run("uncttp", "label", DATA, "--labels", "good,bad", "--model", "openai:m", "--out", "labelled")
    assert '"kernel"' in (folder / "labelled" / "classifier.json").read_text(encoding="utf-8")
    run("uncttp", "predict", "labelled", DATA)
    (folder / "model.gguf").write_bytes(b"GGUF")
    assert "[local]" in run("uncttp", "demo", "--model", "llama:model.gguf", status=2)
    assert "[hf]" in run("uncttp", "demo", status=2)

    shutil.rmtree(folder / "fit")
    (folder / "exported").rename(folder / "moved")
    (home := folder / "home").mkdir()
    (next(folder.glob("env/lib/*/site-packages")) / "sitecustomize.py").write_text(NO_NETWORK)
    environment = dict.fromkeys(["HOME", "TMPDIR"], str(home)) | {"PATH": os.environ["PATH"]}
    expected = list(map(json.loads, (folder / "expected.jsonl").read_bytes().splitlines()))
    said = run("python", "-c", SERVING, *(row["text"] for row in expected), within=(namespace := isolation()))
    served = json.loads(said.splitlines()[0])["predictions"]
    assert [one["label"] for one in served] == [row["label"] for row in expected] and not list(home.iterdir())
how = "in a network namespace of its own" if namespace else "with every connection but to loopback refused"
print(f"{source} works with no extras, and serves an exported fit {how}.")
