"""`run` and `resume`: whole experiments, for the command line."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from uncttp.api.invoking import carry_out, invocation, off_the_loop, probed
from uncttp.api.predicting import select
from uncttp.api.result import Result
from uncttp.errors import InputError
from uncttp.runs import grid
from uncttp.runs.estimate import estimate, total
from uncttp.runs.examples import best_set
from uncttp.runs.folder import Manifest, RunFolder
from uncttp.runs.models import check_answers, reconfigured
from uncttp.runs.pipeline import Work
from uncttp.runs.settings import Given
from uncttp.runs.staging import move_in, scratch_folder, warn_of_changed_sources

Runs = Mapping[str, tuple[RunFolder, Manifest]]  # by their folders' names within the output folder


async def arun(data: str, models: Sequence[str], out: Path, given: Given, *, dry_run: bool, progress: bool) -> Result:
    out, cells = out.expanduser(), grid.cells(data, models, given)
    sources = {cell.folder: cell.examples_from for cell in cells}
    with ExitStack() as stack:
        staged = {}
        for cell in cells:  # every file is checked before the first call
            scratch = stack.enter_context(scratch_folder())
            staged[cell.folder] = scratch, await off_the_loop(grid.stage_cell, scratch, cell)
        if dry_run:
            return await _estimate(staged, sources)
        if (RunFolder(out).exists and "." not in staged) or (grid.read_index(out) and "." in staged):
            raise InputError(f"{out} holds a run with other models or data sets. Give another --out.")
        runs = {}
        for name, (scratch, manifest) in staged.items():
            stack.enter_context((folder := RunFolder(out / name)).locked())
            runs[name] = folder, move_in(scratch, manifest, folder)
        if "." not in staged:
            grid.extend_index(out, cells)
        return await _finish(out, runs, sources, progress)


async def aresume(out: Path, given: Given, *, dry_run: bool, progress: bool) -> Result:
    out = out.expanduser()
    sources = grid.read_index(out) or {".": None}
    runs = {}
    for name in sources:
        folder = RunFolder(out / name)
        runs[name] = folder, await off_the_loop(reconfigured, folder.manifest(), given)
        warn_of_changed_sources(runs[name][1])
    if dry_run:
        return await _estimate(runs, sources)
    with ExitStack() as stack:
        for folder, manifest in runs.values():
            stack.enter_context(folder.locked())
            folder.save(manifest)
        return await _finish(out, runs, sources, progress)


def _transfers(runs: Runs, sources: Mapping[str, str | None]) -> list[Work]:
    works = []
    for name, source in sources.items():
        if source:
            (folder, manifest), taker = runs[source], runs[name][1]
            check_answers(manifest.answers, taker.model)
            works.append(Work(folder, manifest, False, taker.evaluation, (taker.model, taker.identity)))
    return works


async def _estimate(runs: Runs, sources: Mapping[str, str | None]) -> Result:
    own = [await estimate(folder, manifest, manifest.evaluation) for folder, manifest in runs.values()]
    more = [await estimate(w.folder, w.manifest, w.evaluation, target=w.target) for w in _transfers(runs, sources)]
    return Result(None, total(own + [found | {"instances": 0} for found in more]))


async def _finish(out: Path, runs: Runs, sources: Mapping[str, str | None], progress: bool) -> Result:
    works = [Work(folder, manifest, evaluation=manifest.evaluation) for folder, manifest in runs.values()]
    transfers = _transfers(runs, sources)
    using = invocation(works[0].manifest.model.max_cost, progress)

    def result() -> Result:
        if "." in runs:
            return probed(works[0])
        spent = [some for work in works + transfers for some in work.spent]
        each: dict[str, Any] = {name: folder.summary() for name, (folder, _) in runs.items()}
        return Result(out, {"complete": all(w.results for w in works + transfers), "runs": each} | total(spent))

    await carry_out(works, using, result)
    finished = await carry_out(transfers, using, result)
    if works[0].manifest.pipeline:
        from uncttp.reports.page import write_report

        for work in works:
            if work.results and best_set(work.results):
                select(work.folder.path)
        finished.summary["report"] = str(await off_the_loop(write_report, [out]))
    return finished
