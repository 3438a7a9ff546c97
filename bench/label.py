"""The share of texts that `label` puts to the model, beside BARGAIN.

BARGAIN's proxy is our head, taught on a random sample. It gets the size of sample and the number of thresholds
that need the fewest calls, in hindsight. It may spend the whole allowance on the texts outside that sample.
"""

import json
import subprocess
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from statistics import fmean

import numpy as np

from bench import lookups
from bench.common import parser, peer_python, show
from uncttp.classify.embedding.models import ENGLISH
from uncttp.classify.features import Embedder
from uncttp.data.task import Instance
from uncttp.files import write_lines
from uncttp.reports.progress import counting
from uncttp.teaching.pile import Pile
from uncttp.teaching.pool import Pool

CASES = {
    "Banking77": (0.95, 0.98),
    "CLINC": (0.95, 0.98),
    "recorded banking": (0.95, 0.98),
    "recorded misinformation": (0.95,),
}
TAUGHT_ON = (0.05, 0.1, 0.15, 0.2, 0.3, 0.4)  # shares of the texts
THRESHOLDS = (20, 50)


def ours(data, name, batch, seed):
    """For each agreement: calls, true agreement, accuracy against the data set's own labels, and rounds."""
    (texts, answers), truth, found = lookups.load(data, name), lookups.load(data, name, "label")[1], []
    for agreement in CASES[name]:
        calls, summary, fared, labels = lookups.run(texts, answers, agreement=agreement, seed=seed, batch=batch)
        accuracy = fmean(label == truth[text] for text, label in zip(texts, labels, strict=True))
        found.append([calls / len(texts), fared.agreement, accuracy, summary["rounds"]])
    return found


def bargains(data, name, seed):
    """By sample size, agreement and number of thresholds: calls, and true agreement."""
    texts, answers = lookups.load(data, name)
    labels, found = sorted(set(answers.values())), []
    with tempfile.TemporaryDirectory() as folder:
        write_lines(path := Path(folder, "texts"), (Instance(*row) for row in enumerate(texts)))
        pile = Pile(path, seed)
        order = np.random.default_rng(seed).permutation(len(pile))
        pool = Pool(
            pile, order, Embedder.of(ENGLISH, lookups.CACHE), lookups.CACHE, len(labels), partial(counting, shown=False)
        )
        gold = np.array([labels.index(answers[text.text]) for text in pile.texts(order)], np.int16)
        for share in TAUGHT_ON:
            new = np.arange(len(pool.pupil.learnt), taught := round(share * len(pile)))
            pool.pupil.learn(new, gold[new], np.ones(len(new), bool))
            guessed, margins = pool.guesses(pool.pupil.taught()[0])
            job = {"guesses": guessed[taught:].tolist(), "scores": margins[taught:].tolist(), "seed": seed}
            job |= {"answers": gold[taught:].tolist(), "thresholds": THRESHOLDS}
            job["targets"] = [1 - (1 - one) * len(pile) / (len(pile) - taught) for one in CASES[name]]
            command = [peer_python("bargain"), Path(__file__).with_name("peers") / "bargain_job.py"]
            outcome = np.array(json.loads(subprocess.check_output(command, input=json.dumps(job), text=True)))
            found.append(np.stack([(taught + outcome[..., 0]) / len(texts), 1 - outcome[..., 1] / len(pile)], -1))
    return found


def main():
    options = parser(__doc__)
    options.add_argument("--seeds", type=int, default=5)
    given, rows, ratios = options.parse_args(), [], []
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as workers:

        def mean(function, *arguments):
            return np.mean(list(workers.map(partial(function, given.data, *arguments), range(given.seeds))), axis=0)

        for name, agreements in CASES.items():
            (texts, answers), truth = lookups.load(given.data, name), lookups.load(given.data, name, "label")[1]
            Embedder.of(ENGLISH, lookups.CACHE).encoder.embed(texts, lookups.CACHE)
            live, batched, peer = mean(ours, name, False), mean(ours, name, True), mean(bargains, name)
            for at, agreement in enumerate(agreements):
                theirs = min(peer[:, at].reshape(-1, 2).tolist())
                accuracies = live[at, 2], fmean(answers[text] == truth[text] for text in texts)
                shares = (agreement, live[at, 0], batched[at, 0], theirs[0], live[at, 1], theirs[1], *accuracies)
                rows.append([name, *(f"{share:.1%}" for share in shares), f"{live[at, 3]:.0f}, {batched[at, 3]:.0f}"])
                ratios.append(live[at, 0] / theirs[0])
                print(*rows[-1], flush=True)
    calls, truly = ["calls", "with --batch", "BARGAIN's"], ["true agreement", "BARGAIN's", "accuracy", "the model's"]
    show(["answers", "agreement", *calls, *truly, "rounds"], rows)
    print(f"\nOn average, label makes {1 - fmean(ratios):.0%} fewer calls than BARGAIN.")


if __name__ == "__main__":
    main()
