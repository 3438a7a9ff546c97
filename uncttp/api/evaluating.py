"""Evaluating, from Python."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from msgspec.structs import replace

from uncttp.api.invoking import carry_out, evaluated, invocation, off_the_loop, with_client
from uncttp.api.keywords import EvaluateKeywords, StrPath
from uncttp.api.result import Result
from uncttp.data.sources import Source
from uncttp.engine.invocation import identity_of
from uncttp.errors import InputError
from uncttp.evaluation.options import EvaluationOptions
from uncttp.runs.estimate import estimate
from uncttp.runs.evaluate import CustomSelector, methods_for
from uncttp.runs.folder import RunFolder
from uncttp.runs.models import check_answers, model_options, reconfigured
from uncttp.runs.pipeline import Work
from uncttp.runs.settings import refuse_unknown, take
from uncttp.runs.staging import replace_held_out, scratch_folder, stage_held_out

if TYPE_CHECKING:
    from openai import AsyncOpenAI

log = logging.getLogger(__name__)


async def aevaluate(
    run: StrPath,
    *,
    validation: Source | None = None,
    test: Source | None = None,
    model: str | None = None,
    selectors: Mapping[str, CustomSelector] | None = None,
    client: "AsyncOpenAI | None" = None,
    dry_run: bool = False,
    progress: bool = False,
    **options: Unpack[EvaluateKeywords],
) -> Result:
    """Choose examples on `validation`, and score every method on `test`. There is a row for each method.

    `run` is a probe's result or folder, which keeps both splits for later calls. Another `model` is given
    the run's examples (transfer). `selectors` adds methods: `f(candidates, shots, rng)` returns examples.
    """
    refuse_unknown(options, also=EvaluateKeywords.__optional_keys__)
    given = with_client({**options, "model": model}, client)
    folder = RunFolder(Path(run).expanduser())
    if not folder.labelled_summary()["complete"]:
        raise InputError(f"{folder.path} is not fully probed. First run: uncttp resume {folder.path}")
    manifest, evaluation = folder.manifest(), take(EvaluationOptions, given)
    methods_for(manifest, evaluation)
    chosen, target = model_options(given, manifest.model), None
    if chosen.model == manifest.model.model:
        manifest = replace(reconfigured(manifest, given), evaluation=evaluation)
    else:
        check_answers(manifest.answers, chosen)
        target = chosen, await off_the_loop(identity_of, chosen)
    with scratch_folder() as staged:
        splits = await off_the_loop(stage_held_out, staged, {"validation": validation, "test": test}, manifest, given)
        manifest = replace(manifest, data=manifest.data | splits)
        if missing := [name for name in ("validation", "test") if name not in manifest.data]:
            raise InputError(f"Give --{missing[0]} FILE: labelled texts that are not among those probed.")
        if dry_run:
            for name in manifest.data.keys() - splits.keys():
                staged.adopt(name, folder.split(name))
            found = await estimate(staged, manifest, evaluation, probed=folder, target=target, custom=selectors)
            return Result(None, found)
        with folder.locked():
            replace_held_out(staged, manifest, folder)
            work = Work(folder, manifest, False, evaluation, target, selectors or {})
            earlier = folder.results()
            result = await carry_out([work], invocation(chosen.max_cost, progress, client), lambda: evaluated(work))
            if folder.results() != earlier:
                _warn_of_stale_files(folder)
            return result


def _warn_of_stale_files(folder: RunFolder) -> None:
    for name, command in (("examples.json", "select"), ("report.html", "report")):
        if (folder.path / name).exists():
            log.warning("%s is from before this evaluation. Renew it: uncttp %s %s", name, command, folder.path)
