"""Are the promise of `label` and its shares true? Each run has a seed of its own, and is judged on all its rows.

With `repeats`, each seed draws how often each text occurs from a long-tailed law, so a few fill much of the file.
"""

from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np

from bench import lookups
from bench.common import parser, show

KINDS = ("shuffled", "sorted", "repeats")


def one_run(data, name, kind, agreement, seed):
    (texts, answers), chance = lookups.load(data, name), np.random.default_rng(seed)
    if kind == "repeats":
        texts = np.repeat(np.array(texts, object), chance.zipf(1.8, len(texts)).clip(max=1000)).tolist()
    texts = sorted(texts, key=answers.get) if kind == "sorted" else [texts[at] for at in chance.permutation(len(texts))]
    calls, summary, fared, _ = lookups.run(texts, answers, agreement=agreement, seed=seed)
    assert summary["reached"] and calls <= summary["distinct"]
    stated = fared.agreement < summary["agreement"] - 1e-12
    return calls / summary["distinct"], fared.agreement, fared.agreement < agreement, stated, fared.covered


def main():
    options = parser(__doc__)
    options.add_argument("--runs", type=int, default=200)
    options.add_argument("--agreement", type=float, default=0.95)
    options.add_argument("--sets", nargs="+", default=["recorded misinformation", "recorded banking"])
    options.add_argument("--kinds", nargs="+", default=KINDS, choices=KINDS)
    given, rows = options.parse_args(), []
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as workers:
        for name in given.sets:
            for kind in given.kinds:
                first = KINDS.index(kind) * given.runs  # a file's order changes nothing, so each kind has other seeds
                runs = workers.map(
                    partial(one_run, given.data, name, kind, given.agreement), range(first, first + given.runs)
                )
                rows.append([name, kind, *(f"{mean:.1%}" for mean in np.mean(list(runs), axis=0))])
                print(*rows[-1], flush=True)
    show(["answers", "file", "calls", "true agreement", "promise broken", "below the stated bound", "covered"], rows)


if __name__ == "__main__":
    main()
