"""A race's saving and regret on a real run that was evaluated with --search full. It asks nothing new."""

import argparse
from pathlib import Path

import anyio
import numpy as np

from bench.common import show
from tests.simulation import raced
from uncttp.classify.scoring import Scoring
from uncttp.engine.invocation import Invocation
from uncttp.methods import method_named
from uncttp.stats.race import accuracy
from uncttp.steps.evaluating import prepare
from uncttp.steps.evaluation import Evaluation
from uncttp.steps.materials import materials, with_probes
from uncttp.store.grid import open_run

options = argparse.ArgumentParser(description=__doc__)
options.add_argument("run", type=Path)
run = open_run(options.parse_args().run)
manifest = run.manifest


async def validation_marks():
    asked = manifest.evaluation
    async with Invocation(dry=True).engine(manifest.model, manifest.identity) as engine:
        given = with_probes(materials(run, asked, engine), run)
        experiment = await prepare(run, given, Evaluation(asked, manifest.data), [method_named("ttp-uncertain")], [])
        sets = await experiment.sets(experiment.contenders["ttp-uncertain"], asked.shots[0])
        marks = await Scoring(engine, given.context).mark("", sets, experiment.validation)
        assert not engine.meter.requests, "evaluate this run with --search full first"
    return {name: found.correct for name, found in marks.items()}


correct = anyio.run(validation_marks)
texts, chance = manifest.data["validation"].rows, np.random.default_rng(0)
races = [raced(correct, chance.permutation(texts)) for _ in range(200)]
show(["category", "accuracy"], [[name, f"{accuracy(marks):.1%}"] for name, marks in correct.items()])
share, same = np.mean([(share, ours == fulls) for ours, fulls, share in races], axis=0)
regret = np.mean([accuracy(correct[fulls]) - accuracy(correct[ours]) for ours, fulls, _ in races])
show(
    ["texts", "share of calls", "same winner", "points lost"],
    [[texts, f"{share:.0%}", f"{same:.0%}", f"{100 * regret:.2f}"]],
)
