"""DSPy's BootstrapFewShot: TRAIN.csv TEST.csv OUT.json URL. It writes a label, or null, for each test text."""

import csv
import json
import random
import sys
from pathlib import Path
from typing import Literal

import dspy
from dspy.utils.exceptions import AdapterParseError

train, test = (list(csv.DictReader(Path(name).open(encoding="utf-8", newline=""))) for name in sys.argv[1:3])  # noqa: SIM115
labels = tuple(sorted({row["label"] for row in train}))
random.Random(0).shuffle(train)

dspy.configure_cache(enable_disk_cache=False)
dspy.configure(lm=dspy.LM("hosted_vllm/local", api_base=sys.argv[4], api_key="none", temperature=0, max_tokens=32))
fields = {"text": (str, dspy.InputField()), "label": (Literal[labels], dspy.OutputField())}
signature = dspy.Signature(fields, f"Determine whether the text is {' or '.join(labels)}.")
optimiser = dspy.BootstrapFewShot(metric=lambda gold, said, trace=None: gold.label == said.label, max_errors=1000)
program = optimiser.compile(dspy.Predict(signature), trainset=[dspy.Example(**r).with_inputs("text") for r in train])


def label(text):
    try:
        return program(text=text).label
    except AdapterParseError:
        return None


Path(sys.argv[3]).write_text(json.dumps([label(row["text"]) for row in test]))
