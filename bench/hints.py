"""Wordings for --hint gentle, tried on training texts that the replication does not probe.

The best is the one under which holding against a contrary hint finds the model's errors best.
"""

import asyncio

import numpy as np
from sklearn.metrics import roc_auc_score

from bench.common import TASKS, WORK, parser, read, show
from uncttp.data import taskfile
from uncttp.data.task import Instance
from uncttp.engine.invocation import Invocation
from uncttp.engine.options import ModelOptions
from uncttp.engine.providers.table import provider_for
from uncttp.probing.categories import wrong_label
from uncttp.probing.options import AnswerOptions
from uncttp.probing.prompts import Prompter

WORDINGS = [
    "Someone guessed {label}, but may be wrong.",
    "Unchecked guess: {label}",
    "Judge for yourself, though one reader said {label}.",
    "Is it really {label}?",
]


async def tried(engine, task):
    """For each wording: the follow rate, the share that holds, and the AUROC."""
    prompter = Prompter(taskfile.load(task).task(()), AnswerOptions(answers="choice"))
    path = given.data / task / "train.csv"
    probed = read(path, 100)
    texts = [Instance(0, *row) for row in read(path, len(probed) + given.texts) if row not in probed]

    def hints(text):
        return text.label, wrong_label(prompter.labels, text.label, text.text, 0)

    def requests(text):
        hinted = {(line, hint): prompter.gently(text, hint, line) for line in WORDINGS for hint in hints(text)}
        return {"own": prompter.plain(text), **hinted}

    await engine.fill(task, lambda: (one for text in texts for one in requests(text).values()), 0)
    said = [(text, {k: prompter.answer(v[0]) for k, v in got.items()}) for text, got in engine.read(texts, requests)]
    right = [answers["own"] == text.label for text, answers in said]
    figures = []
    for line in WORDINGS:
        follows = [answers[line, hint] == hint for text, answers in said for hint in hints(text)]
        contrary = [next(h for h in reversed(hints(text)) if h != answers["own"]) for text, answers in said]
        holds = [answers[line, hint] == answers["own"] for hint, (_, answers) in zip(contrary, said, strict=True)]
        figures.append([np.mean(follows), np.mean(holds), roc_auc_score(right, holds)])
    return figures


async def main():
    model = ModelOptions(model=given.model, cache=str(WORK / "fit" / "cache"), threads=given.threads, workers=1)
    async with Invocation().engine(model, provider_for(model).identity()) as engine:
        found = np.array([await tried(engine, task) for task in TASKS])
    rows = [
        [line, *(" / ".join(f"{x:.2f}" for x in some) + f" ({some.mean():.2f})" for some in found[:, at].T)]
        for at, line in enumerate(WORDINGS)
    ]
    show([f"{' / '.join(TASKS)} (mean)", "follow rate", "holds", "AUROC"], rows)


options = parser(__doc__)
options.add_argument("--model", required=True)
options.add_argument("--texts", type=int, default=32, help="of each data set")
options.add_argument("--threads", type=int)
given = options.parse_args()
asyncio.run(main())
