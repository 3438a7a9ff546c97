"""The peak memory of a probe with an hf: model, the driver and its worker together, beside the size of the weights."""

import re
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
import torch

from bench.common import UNCTTP, numbered, parser, read, show, smol, write
from uncttp.engine.providers.local.hf import content, folder, formats


def peak(command):
    """Bytes: the sum of each process's own peak, as Linux records it."""
    peaks = {}
    with psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.Error, OSError, TypeError):  # it has just ended
                for one in (process, *process.children(recursive=True)):
                    peaks[one.pid] = int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{one.pid}/status").read_text())[1])
            time.sleep(0.2)
    assert process.returncode == 0
    return 1024 * sum(peaks.values())


options = parser(__doc__)
options.add_argument("--model", default=smol("135M"))
options.add_argument("--texts", type=int, nargs="+", default=[100, 500])
given, flags = options.parse_known_args()
weights = content.parameter_count(folder.pull(given.model)) * getattr(torch, formats.fastest_dtype(None)).itemsize
rows, table = read(given.data / "sarcasm" / "train.csv"), []
for count in given.texts:
    with tempfile.TemporaryDirectory() as name:
        data, where = write(Path(name) / "data.csv", numbered(rows, count)), ["--cache", name, "--out", f"{name}/run"]
        found = peak([*UNCTTP, "probe", data, "--task", "sarcasm", "--model", f"hf:{given.model}", *where, *flags])
    table.append([count, f"{weights / 1e9:.2f}", f"{found / 1e9:.2f}"])
show(["texts", "weights, GB", "peak, GB"], table)
