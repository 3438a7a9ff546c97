"""Are a fit's score and its promise true on messy files?

Each fit gets a file of its own, made from the humour data set, with CLINC's intents for a long tail. Its classifier
then labels fresh rows that were made in the same way. `--methods tfidf` keeps a fit to seconds.
"""

import csv
import logging
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from statistics import fmean

from bench.common import parser, read, show
from tests import messy


def one_fit(kind, pool, tail, max_error, seed):
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as folder:
        return messy.trial(kind, pool, tail, seed, f"{folder}/fit", rows=1500, fresh_rows=12_000, max_error=max_error)


def summed_up(outcomes, max_error):
    below, broken = sum(one.accuracy < one.low for one in outcomes), sum(one.error > max_error for one in outcomes)
    means = (fmean(getattr(one, name) for one in outcomes) for name in ("reported", "accuracy"))
    certified, answered = sum(one.answered > 0 for one in outcomes), fmean(one.answered for one in outcomes)
    return [*(f"{mean:.1%}" for mean in means), below, certified, broken, f"{answered:.1%}"]


def main():
    options = parser(__doc__)
    options.add_argument("--fits", type=int, default=100)
    options.add_argument("--max-error", type=float, default=0.1)
    options.add_argument("--kinds", nargs="+", default=messy.KINDS, choices=messy.KINDS)
    given = options.parse_args()
    with (given.data / "raw" / "humor.csv").open(encoding="utf-8", newline="") as file:
        pool = list({row["text"]: (row["text"], row["humor"]) for row in csv.DictReader(file)}.values())
    tail, rows = read(given.data / "clinc" / "train.csv"), []
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as workers:
        for kind in given.kinds:
            fits = workers.map(partial(one_fit, kind, pool, tail, given.max_error), range(given.fits), chunksize=5)
            rows.append([kind.replace("_", " "), *summed_up(list(fits), given.max_error)])
            print(*rows[-1], flush=True)
    show(["file", "reported", "on fresh rows", "below the interval", "certified", "promise broken", "answered"], rows)


if __name__ == "__main__":
    main()
