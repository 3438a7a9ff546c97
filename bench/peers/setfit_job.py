"""SetFit on MiniLM: TRAIN.csv TEST.csv OUT.json. It writes a label for each test text."""

import csv
import json
import sys
import tempfile
from pathlib import Path

from datasets import Dataset
from setfit import SetFitModel, Trainer, TrainingArguments

PAIRS_A_TEXT = 10  # its default is every pair, which is 125,000 for 500 texts

train, test = (list(csv.DictReader(Path(name).open(encoding="utf-8", newline=""))) for name in sys.argv[1:3])  # noqa: SIM115
model = SetFitModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
with tempfile.TemporaryDirectory() as folder:
    arguments = TrainingArguments(folder, num_iterations=PAIRS_A_TEXT, report_to="none", save_strategy="no")
    Trainer(model=model, args=arguments, train_dataset=Dataset.from_list(train)).train()
Path(sys.argv[3]).write_text(json.dumps(list(map(str, model.predict([row["text"] for row in test])))))
