"""Fits with SmolLM2-360M. The benchmarks that need them share their folders and their cache."""

import uncttp
from bench.common import TASKS, WORK, smol
from uncttp.store.grid import open_run

OUT = WORK / "fit"
NO_CALLS = {"model": None, "methods": "majority,tfidf,embedding,stacked"}


def fitted(name, data, **options):
    options = {"model": f"llama:{smol('360M')}", "cache": OUT / "cache", "progress": True, **options}
    return open_run(uncttp.fit(data, out=OUT / name, **options).path).results


def on_its_test(data, name, task, train=None, **options):
    preset = {"task": task} if task in TASKS else {}
    return fitted(name, train or data / task / "train.csv", test=data / task / "test.csv", **preset, **options)
