"""Reading a run's cached replies again, with this release's parser. No call is made, and nothing is lost."""

import logging
import shutil
from collections.abc import Iterator
from copy import copy
from itertools import count
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from uncttp.engine.engine import Engine
from uncttp.engine.invocation import Invocation
from uncttp.errors import InputError
from uncttp.files import replacing, scratch_folder
from uncttp.messages import command, option
from uncttp.probing.summary import finished
from uncttp.probing.ttp import Probe
from uncttp.runs import probing
from uncttp.runs.evaluating import Evaluation
from uncttp.runs.run import Run

log = logging.getLogger(__name__)


async def reread(run: Run, invocation: Invocation, evaluation: Evaluation | None) -> None:
    kept = next(path for number in count(1) if not (path := run.path / "earlier" / f"reread-{number}").exists())
    async with Invocation(dry=True).engine(run.manifest.model, run.manifest.identity) as engine:
        changed = await engine.reading(lambda: _rewrite(run, engine, kept))
    if run.result_files:
        await _evaluate_again(run, invocation, evaluation, kept, changed)
    if changed or any(kept.glob("results*")):
        log.info("What the run held before is kept in %s.", kept)
    else:
        shutil.rmtree(kept)


def _rewrite(run: Run, engine: Engine, kept: Path) -> int:
    """Returns how many rows have other answers now. A row whose replies are not all cached stays as it is."""
    read = changed = 0

    def rows(*, counting: bool) -> Iterator[Any]:
        nonlocal read, changed
        for (instance, old), replies in probing.with_replies(run, engine, probing.stored_rows(run), anew=True):
            new = run.protocol.row(instance, replies)
            if old and not finished(new):
                new = old
            elif old:
                new = replace(new, selfcheck=old.selfcheck) if isinstance(new, Probe) else new
                read += counting
                changed += counting and replace(new, cut_off=old.cut_off) != old
            yield new

    texts = sum(1 for _ in rows(counting=True))
    if not read:
        raise InputError(f"The cache has no replies of {run.path}. If it has moved, name it with {option('cache')}.")
    for name in (run.protocol.file, "summary.json"):
        if (run.path / name).exists():
            with replacing(kept / name) as scratch:
                shutil.copyfile(run.path / name, scratch)
    run.save_rows(rows(counting=False), [engine.meter])
    if run.summary and run.summary.repeats:
        probing.count_flips(run, engine)
    log.info("The replies of %d of %d text(s) were read again, and %d row(s) changed.", read, texts, changed)
    return changed


async def _evaluate_again(
    run: Run, invocation: Invocation, evaluation: Evaluation | None, kept: Path, rows_changed: int
) -> None:
    """Results rest on the old reading too. They are made again if that is free, and stay if nothing differs."""
    old = {result.key: result.by_seed for result in run.results.methods} if run.results else {}
    _move([path for file in run.result_files for path in (file.path, file.answers)], kept, run)
    calls = await _calls_for(run, evaluation) if evaluation else None
    if evaluation and calls == 0:
        async with invocation.engine(run.manifest.model, run.manifest.identity, run.path) as engine:
            await run.evaluate(engine, invocation, evaluation)
    fresh = run.results.methods if run.results else []
    if not rows_changed and all(old.get(result.key) == result.by_seed for result in fresh):
        _move([*kept.glob("results*"), *kept.glob("answers*")], run.path, run)
    elif not fresh:
        said = "Other rows give other examples, whose evaluation takes about %s new call(s). To make them: %s"
        log.warning(said, f"{calls or 0:,}", command("resume", run.path))


async def _calls_for(run: Run, evaluation: Evaluation) -> int:
    with scratch_folder() as scratch:
        rehearsal, dry = copy(run), Invocation(dry=True)
        rehearsal.drafts = [scratch]
        async with dry.engine(run.manifest.model, run.manifest.identity) as engine:
            await rehearsal.evaluate(engine, dry, copy(evaluation))
        return engine.meter.requests


def _move(paths: list[Path], folder: Path, run: Run) -> None:
    for path in filter(Path.exists, paths):
        path.replace(folder / path.name)
    run.forget()
