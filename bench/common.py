"""What the benchmarks share: the data, running a command, and printing a table."""

import argparse
import csv
import os
import subprocess
import sys
import time
from collections import Counter
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path

import httpx
from tabulate import tabulate

from uncttp.data import taskfile
from uncttp.data.task import Instance
from uncttp.probing.options import AnswerOptions, ProbeOptions
from uncttp.probing.prompts import Prompter
from uncttp.probing.ttp import Ttp

os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # installed packages are compiled once, and so must a checkout be

WORK = Path(__file__).parent / "work"
TASKS = ("phrasebank", "sarcasm", "humor")
UNCTTP = [sys.executable, "-m", "uncttp"]


def smol(size):
    return f"HuggingFaceTB/SmolLM2-{size}-Instruct"


def parser(description):
    found = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    found.add_argument("--data", type=Path, default=Path("../shared/data"), help="holds TASK/SPLIT.csv")
    return found


def read(path, count=None):
    """Pairs of text and label; with `count`, the first of each label. A larger cut holds a smaller one."""
    with path.open(encoding="utf-8", newline="") as file:
        rows = [(row["text"], row["label"]) for row in csv.DictReader(file)]
    each, seen = (count or len(rows) ** 2) // len({label for _, label in rows}), Counter()
    return [row for row in rows if seen.update([row[1]]) or seen[row[1]] <= each]


def write(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["text", "label"])
        writer.writerows(rows)
    return path


def uncttp(*arguments):
    subprocess.run([*UNCTTP, *map(str, arguments)], check=True)


@dataclass
class Usage:
    seconds: float
    cpu: float
    megabytes: float
    status: int


def measured(command, during=lambda process: None, **options):
    """Run a command quietly, and return what it used, start-up included."""
    started = time.monotonic()
    with subprocess.Popen(
        list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options
    ) as p:
        during(p)
        _, status, used = os.wait4(p.pid, 0)
    return Usage(time.monotonic() - started, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024, status)


def show(header, rows):
    print("\n" + tabulate(rows, header, "github", disable_numparse=True), flush=True)


def peer_python(name):
    return WORK / "peers" / name / "bin" / "python"


def numbered(rows, count):
    """As many distinct texts as are wanted, from a few real ones."""
    return ((f"{text} ({number})", label) for number, (text, label) in zip(range(count), cycle(rows)))


def requests_for(task, rows, **answers):
    """For each text, its probing requests: no label, the samples, the right label and the wrong one."""
    protocol = Ttp(Prompter(taskfile.load(task).task(()), AnswerOptions(**answers)), ProbeOptions())
    return [list(protocol.requests(Instance(number, *row)).values()) for number, row in enumerate(rows)]


def counts(url):
    return httpx.get(url.replace("/v1", "/counts"), trust_env=False).json()
