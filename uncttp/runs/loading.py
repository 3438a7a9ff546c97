"""Stored runs as the results that the API returns."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import msgspec

from uncttp.engine.invocation import Invocation
from uncttp.engine.meter import total
from uncttp.evaluation.results import Results
from uncttp.files import read_lines
from uncttp.result import Result
from uncttp.runs.grid import ALONE, runs_in
from uncttp.runs.plans import Plan
from uncttp.runs.run import Run


def load(path: Path) -> Result:
    """A grid's rows are those of all its runs, each with its `run`."""
    runs = runs_in(path)
    if ALONE in runs and runs[ALONE].manifest.fit:
        return _fit(runs[ALONE])

    def rows(of_run: Callable[[Run], Iterable[dict[str, Any]]]) -> Iterator[dict[str, Any]]:
        return (row if name == ALONE else {"run": name, **row} for name, run in runs.items() for row in of_run(run))

    def summary(of_run: Callable[[Run], dict[str, Any]]) -> dict[str, Any]:
        each = {name: of_run(run) for name, run in runs.items()}
        if ALONE in each:
            return each[ALONE]
        return {"complete": all(run.results and run.results.complete for run in runs.values()), "runs": each}

    def evaluation() -> Result:
        return Result(path, summary(_evaluations), lambda: rows(lambda run: _plain(run.results)["methods"]))

    own = summary(lambda run: msgspec.to_builtins(run.summary) or {"complete": False})
    return Result(path, own, lambda: rows(_probes), evaluation)


def _fit(run: Run) -> Result:
    """Its rows are the methods. Its summary has the results, and beneath them the probe's counts and the spending."""
    results, counts = _plain(run.results), msgspec.to_builtins(run.summary) or {"complete": False}
    evaluation = Result(run.path, results, lambda: results["methods"])
    return Result(run.path, counts | results | {"complete": counts["complete"]}, lambda: evaluation, lambda: evaluation)


def _probes(run: Run) -> Iterable[dict[str, Any]]:
    return read_lines(run.file(run.protocol.file), dict[str, Any]) if run.summary else ()


def _plain(results: Results | None) -> dict[str, Any]:
    """As results.json has them, with lists for tuples and strings for keys."""
    return msgspec.json.decode(msgspec.json.encode(results)) or {"complete": False, "methods": []}


def _evaluations(run: Run) -> dict[str, Any]:
    return _plain(run.results) | {"transfers": [_plain(file.results) for file in run.result_files if file.is_transfer]}


def probed(plan: Plan, invocation: Invocation) -> Result:
    result = load(plan.out)
    if plan.index:
        ended = all(step.evaluation and step.evaluation.results for step in plan.steps)
        result.summary |= {"complete": ended and result.summary["complete"]} | total(invocation.meters)
    return result


def evaluated(plan: Plan, invocation: Invocation) -> Result:
    """Its rows are the methods that were asked for, and those of its `evaluation` all that the same model has."""
    evaluation = plan.steps[0].evaluation
    asked, stored = map(_plain, (evaluation.results, evaluation.stored) if evaluation else (None, None))
    everything = Result(plan.out, stored, lambda: stored["methods"])
    return Result(plan.out, asked | total(invocation.meters), lambda: asked["methods"], lambda: everything)
