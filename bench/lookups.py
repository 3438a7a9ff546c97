"""What the benchmarks of `label` share: texts with recorded answers, and a loopback server that looks them up."""

import csv
import logging
import tempfile
import uuid

import uncttp
from bench.common import WORK
from tests.lookup import fared, looking_up
from uncttp.bench.provider.behaviour import Behaviour
from uncttp.bench.provider.server import SimulatedProvider

CACHE = WORK / "label-cache"  # runs share their embeddings, and no reply: each names its model anew
SETS = {  # their files, and the column that the model answers with
    "Banking77": (["banking/train.csv", "banking/test.csv"], "label"),
    "CLINC": (["clinc/train.csv"], "label"),
    "recorded banking": (["recorded/banking.csv"], "answer"),
    "recorded misinformation": (["recorded/misinformation.csv"], "answer"),
    "sarcasm": (["sarcasm/train.csv", "sarcasm/validation.csv"], "label"),
}


def load(data, name, column=None):
    """The rows' texts, and the answer for each."""
    files, answered_in = SETS[name]
    rows = []
    for file in files:
        with (data / file).open(encoding="utf-8", newline="") as opened:
            rows += csv.DictReader(opened)
    texts = [row["text"].strip().replace("\r\n", "\n") for row in rows]
    return texts, dict(zip(texts, (row[column or answered_in] for row in rows), strict=True))


def run(texts, answers, **options):
    """The calls that the server answered, the summary, how it fared, and each row's label."""
    logging.disable(logging.WARNING)
    server = SimulatedProvider(Behaviour(), looking_up(answers), record=False)
    with server.running() as running, tempfile.TemporaryDirectory() as folder:
        where = {"model": f"openai:{uuid.uuid4()}", "base_url": running.url, "cache": CACHE, "out": f"{folder}/run"}
        result = uncttp.label(texts, labels=sorted(set(answers.values())), no_report=True, **where, **options)
        return running.counts.answered, result.summary, fared(result, answers), [row["label"] for row in result]
