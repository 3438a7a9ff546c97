"""examples/label_with_ray.py, on a real cluster that can reach nothing but itself."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import uncttp
from tests import tickets
from tests.helpers import ROOT, stored

# Its own network, and its own processes, all of which end with the first.
APART = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]


def by_id(rows):
    return sorted(rows, key=lambda row: row["id"])


def test_ray_data_gives_each_row_what_the_classifier_gives_it():
    if not shutil.which("unshare") or subprocess.run([*APART, "true"], capture_output=True).returncode:
        pytest.skip("Ray is started only in a network namespace, and none can be made here")
    uncttp.fit([(text, int(label == "billing")) for text, label in tickets.worded(60)], out="fit", methods="tfidf")
    uncttp.export("fit", out="exported")
    parts = [[text for text, _ in tickets.worded(1200, seed=1, clear=0.8)], ["my billing", ""], [None, None]]
    Path("texts").mkdir()
    for number, texts in enumerate(parts):
        ids = [10_000 * number + at for at in range(len(texts))]
        pq.write_table(pa.table({"id": ids, "text": pa.array(texts, pa.string())}), f"texts/{number}.parquet")
    rows = by_id(pq.read_table("texts").to_pylist())
    found = uncttp.Classifier.load("fit").assess([row["text"] for row in rows])
    expected = [row | {"predicted": one.pop("label")} | one for row, one in zip(rows, found, strict=True)]

    environment = {name: value for name, value in os.environ.items() if not name.startswith(("RAY_", "OMP_"))}
    environment |= {"PYTHONPATH": str(ROOT), "RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    with tempfile.TemporaryDirectory() as temporary:  # the path of a socket must be short
        program = [Path(__file__).with_name("on_loopback.py"), ROOT / "examples" / "label_with_ray.py", temporary]
        done = subprocess.run([*APART, sys.executable, *program], env=environment, capture_output=True, timeout=400)
    assert done.returncode == 0, done.stderr.decode()[-3000:]

    assert by_id(pq.read_table("from-a-folder").to_pylist()) == [pytest.approx(row, abs=1e-3) for row in expected]
    assert [row["predicted"] for row in expected[-4:]] == [1, None, None, None]
    twice = by_id(stored("twice.json"))
    assert len(twice) == len(rows) and {row["threads"] for row in twice} == {"2"}
    labels = [row["predicted"] for row in expected[:-3]]  # pandas has a None of its own for the others
    assert [row["predicted"] for row in twice[:-3]] == [row["again"] for row in twice[:-3]] == labels
