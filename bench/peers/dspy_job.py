"""DSPy's BootstrapFewShot: TRAIN.csv TEST.csv OUT.json URL. It writes a label for each test text."""

import csv
import json
import random
import sys
from pathlib import Path
from typing import Literal

import dspy

train, test = (list(csv.DictReader(Path(name).open(encoding="utf-8", newline=""))) for name in sys.argv[1:3])  # noqa: SIM115
labels = tuple(sorted({row["label"] for row in train}))
random.Random(0).shuffle(train)


class Served(dspy.LM):
    supported_params = frozenset({"temperature", "max_tokens"})  # so that DSPy leaves the reply's format to the grammar


# So small a model cannot keep to DSPy's formats by itself, so its replies are held to them.
grammar = "root ::= " + " | ".join(json.dumps(json.dumps({"label": label}, indent=2)) for label in labels)
model = Served(
    "hosted_vllm/local", api_base=sys.argv[4], api_key="none", temperature=0, extra_body={"grammar": grammar}
)
dspy.configure_cache(enable_disk_cache=False)
dspy.configure(lm=model, adapter=dspy.JSONAdapter())
fields = {"text": (str, dspy.InputField()), "label": (Literal[labels], dspy.OutputField())}
signature = dspy.Signature(fields, f"Determine whether the text is {' or '.join(labels)}.")
optimiser = dspy.BootstrapFewShot(metric=lambda gold, said, trace=None: gold.label == said.label)
program = optimiser.compile(dspy.Predict(signature), trainset=[dspy.Example(**r).with_inputs("text") for r in train])


Path(sys.argv[3]).write_text(json.dumps([program(text=row["text"]).label for row in test]))
