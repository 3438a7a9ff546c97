"""The public functions. Each blocking one is its `a` twin, run to the end."""

import os
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import msgspec

from uncttp.data.sources import Source
from uncttp.engine.invocation import Invocation
from uncttp.errors import InputError
from uncttp.files import as_path
from uncttp.keywords import (
    EvaluateKeywords,
    FitKeywords,
    PredictKeywords,
    ProbeKeywords,
    ResumeKeywords,
    RunKeywords,
    StrPath,
)
from uncttp.reports.progress import Progress
from uncttp.result import Result
from uncttp.runs import grid, loading, plans
from uncttp.runs import merge as merging
from uncttp.runs.examples import EXAMPLES
from uncttp.runs.pipeline import carry_out
from uncttp.runs.run import Run
from uncttp.runs.spec import RunSpec
from uncttp.selectors.method import CustomSelector
from uncttp.selectors.pool import Candidate as Candidate
from uncttp.threads import blocking, in_thread

if TYPE_CHECKING:
    from openai import AsyncOpenAI


async def arun(
    data: Source,
    *,
    out: StrPath,
    validation: Source | None = None,
    test: Source | None = None,
    client: "AsyncOpenAI | None" = None,
    progress: bool = False,
    **options: Unpack[RunKeywords],
) -> Result:
    """Split, probe, evaluate, select and report. The result is that of `load(out)`, with the report's path.

    `data` may be a TOML file of data sets and models. Several models, or several tasks, make a grid of runs.
    """
    spec, invocation = _start("run", options, client, progress)
    plan = partial(plans.to_run, spec.on(train=data, validation=validation, test=test), as_path(out))
    return await carry_out(plan, invocation, loading.probed)


async def afit(
    data: Source,
    *,
    out: StrPath,
    test: Source | None = None,
    client: "AsyncOpenAI | None" = None,
    progress: bool = False,
    **options: Unpack[FitKeywords],
) -> Result:
    """Find the best way to label such texts, score it once on a test set, and save it. The rows are the methods.

    Without `test`, a part of `data` is held out. The summary names the `chosen` method.
    """
    spec, invocation = _start("fit", options, client, progress)
    return await carry_out(
        partial(plans.to_fit, spec.on(train=data, test=test), as_path(out)), invocation, loading.probed
    )


async def aprobe(
    data: Source,
    *,
    out: StrPath | None = None,
    client: "AsyncOpenAI | None" = None,
    progress: bool = False,
    **options: Unpack[ProbeKeywords],
) -> Result:
    """Ask about each text three ways, and give it a category. The rows are those of probes.jsonl.

    `data` is a path, a list, a pandas or polars frame, or a Hugging Face data set. The keywords are the
    flags of `uncttp probe`. Raises `InputError` before anything is paid for, and `Stopped` after.
    """
    spec, invocation = _start("probe", options, client, progress)
    plan = partial(plans.to_probe, spec.on(train=data), _path(out))
    return await carry_out(plan, invocation, loading.probed)


async def aresume(
    run: StrPath, *, client: "AsyncOpenAI | None" = None, progress: bool = False, **options: Unpack[ResumeKeywords]
) -> Result:
    """Go on with a run or a grid, asking only for what is missing. The keywords change its limits."""
    spec, invocation = _start("resume", options, client, progress)
    return await carry_out(partial(plans.to_resume, spec, as_path(run)), invocation, loading.probed)


async def aevaluate(
    run: StrPath,
    *,
    validation: Source | None = None,
    test: Source | None = None,
    selectors: Mapping[str, CustomSelector] | None = None,
    client: "AsyncOpenAI | None" = None,
    progress: bool = False,
    **options: Unpack[EvaluateKeywords],
) -> Result:
    """Choose examples on `validation`, and score methods on `test`. There is a row for each method asked for.

    `run` is a probe's result or folder, which keeps both splits and adds these results to its earlier ones.
    Another `model` is given the run's examples (transfer). `selectors` adds methods: `f(candidates, shots, rng)`
    returns examples.
    """
    spec, invocation = _start("evaluate", options, client, progress)
    plan = partial(plans.to_evaluate, spec.on(validation=validation, test=test), as_path(run), selectors or {})
    return await carry_out(plan, invocation, loading.evaluated)


async def apredict(
    examples: StrPath,
    data: Source,
    *,
    out: StrPath | None = None,
    to_label: StrPath | None = None,
    client: "AsyncOpenAI | None" = None,
    progress: bool = False,
    **options: Unpack[PredictKeywords],
) -> Result:
    """Label new texts with a fit's folder or an example file. Each row of `data` gets a row, with its other columns.

    `data` may also be a list of `Path`s. The rows are kept in memory, unless `out` names a .csv or .jsonl file.
    The model is the stored one unless another is given. A remote server never is, lest a file steer your key.
    `to_label` names a .csv file for the texts that are most worth labelling, in order.
    """
    await in_thread(__import__, "uncttp.runs.predict")  # numpy is slow to import, and a probe needs none
    from uncttp.runs import predict as predicting

    spec, invocation = _start("predict", options, client, progress)
    return await predicting.predict(spec.on(texts=data), as_path(examples), _path(out), _path(to_label), invocation)


run, probe, resume = blocking(arun), blocking(aprobe), blocking(aresume)
fit, evaluate, predict = blocking(afit), blocking(aevaluate), blocking(apredict)


def load(run: StrPath) -> Result:
    """A stored run or grid, with no call and no cache: its summary and rows, and its `evaluation`."""
    return loading.load(as_path(run))


def select(
    run: StrPath,
    *,
    method: str | None = None,
    shots: str | int | Sequence[int] | None = None,
    out: StrPath | None = None,
) -> Result:
    """Write the best validated example set of an evaluated run, by default to examples.json in its folder.

    The summary is the file's content, with ready chat `messages`. The rows are the examples: none if
    no set did better than zero-shot, and for a `method` that retrieves, all that it chooses from.
    """
    among = RunSpec.parse("evaluate", {"shots": shots}, environment=False).evaluation.shots if shots else ()
    path = as_path(out) if out else as_path(run) / EXAMPLES
    chosen = Run.open(as_path(run)).select(path, method, among)
    summary: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(chosen))
    return Result(path, summary, lambda: summary["examples"])


def report(*runs: StrPath | Iterable[StrPath], export: StrPath | None = None) -> Path:
    """Write report.html in the first folder, and return its path. `export` is a folder for tables and figures."""
    folders = _paths(runs)
    first, *others = (one for folder in folders for one in grid.runs_in(folder).values())
    return first.report(folders[0], others, _path(export))


def audit(
    run: StrPath, *, out: StrPath | None = None, apply: StrPath | None = None, encoding: str | None = None
) -> Result:
    """Rank the labelled rows by how likely their label is wrong, by default in audit.csv in the run's folder.

    With `apply`, such a list with its decisions filled in, write a corrected copy of the data to `out` instead.
    The rows are then the changes. `encoding` is that of the list, if it is not UTF-8.
    """
    opened = Run.open(as_path(run))
    if apply:
        from uncttp.runs import decisions

        return decisions.apply(opened, as_path(apply), encoding, _path(out))
    return opened.audit(_path(out) or opened.path / "audit.csv")


def merge(*shards: StrPath | Iterable[StrPath], out: StrPath) -> Result:
    """Put the shards of a run together again. The result is that of `load(out)`."""
    merging.merge(list(map(Run.open, _paths(shards))), as_path(out))
    return load(out)


def _start(
    command: str, options: Mapping[str, Any], client: "AsyncOpenAI | None", progress: bool
) -> tuple[RunSpec, Invocation]:
    spec = RunSpec.parse(command, {**options, "base_url": str(client.base_url)} if client else options)
    return spec, Invocation(watch=Progress() if progress else None, client=client)


def _path(given: StrPath | None) -> Path | None:
    return as_path(given) if given else None


def _paths(given: Sequence[StrPath | Iterable[StrPath]]) -> list[Path]:
    paths = [as_path(one) for some in given for one in ([some] if isinstance(some, str | os.PathLike) else some)]
    if not paths:
        raise InputError("Name at least one run's folder.")
    return paths
