"""Small things that many tests share."""

import csv
import io
import json
import subprocess
import sys
import time
import zipfile
from pathlib import Path

ROOT = Path(__file__).parent.parent
DEMO = ROOT / "uncttp" / "data" / "demo"
LABELS = ("good", "bad")


def pairs(count, stem="text", labels=LABELS):
    return [(f"{stem} number {i}", labels[i % len(labels)]) for i in range(count)]


def save(path, rows, header=("text", "label")):
    with Path(path).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def zipped(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def lines(path):
    return [json.loads(line) for line in Path(path).read_bytes().splitlines()]


def stored(path):
    return json.loads(Path(path).read_bytes())


def start(*arguments, **options):
    """The command in a process of its own, for tests that signal it or limit it."""
    command = [sys.executable, "-m", "uncttp", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return found
