"""Install a wheel or a git URL into a clean environment with no compiler, and go from a file to a report."""

import os
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

from uncttp.bench.provider.behaviour import Behaviour
from uncttp.bench.provider.server import in_a_process

DATA = Path(__file__).resolve().parent.parent / "uncttp" / "data" / "demo" / "train.csv"

source = sys.argv[1] if "://" in sys.argv[1] else str(Path(sys.argv[1]).resolve())
with tempfile.TemporaryDirectory() as name, in_a_process(Behaviour()) as url:
    folder = Path(name)
    environment = os.environ | {"CC": "false", "CXX": "false", "OPENAI_BASE_URL": url, "OPENAI_API_KEY": "none"}
    environment |= {"UNCTTP_CACHE": str(folder / "cache")}

    def run(program, *arguments, status=0):
        command = [folder / "env" / "bin" / program, *arguments]
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=False)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    venv.create(folder / "env", with_pip=True)
    run("pip", "install", source)
    assert not {"torch", "llama_cpp_python", "ray"} & set(run("pip", "list").split())
    run("uncttp", "run", DATA, "--model", "openai:m", "--out", "run")
    assert '"method": "similarity"' in (folder / "run" / "results.json").read_text(encoding="utf-8")
    assert "role-mark" in (folder / "run" / "report.html").read_text(encoding="utf-8")
    run("uncttp", "fit", DATA, "--methods", "embedding", "--out", "fit")
    run("uncttp", "predict", "fit", DATA)
    run("uncttp", "label", DATA, "--labels", "good,bad", "--model", "openai:m", "--out", "labelled")
    assert '"kernel"' in (folder / "labelled" / "classifier.json").read_text(encoding="utf-8")
    run("uncttp", "predict", "labelled", DATA)
    (folder / "model.gguf").write_bytes(b"GGUF")
    assert "[local]" in run("uncttp", "demo", "--model", "llama:model.gguf", status=2)
    assert "[hf]" in run("uncttp", "demo", status=2)
print(f"{source} works with no extras.")
