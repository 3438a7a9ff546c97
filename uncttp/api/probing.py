"""Probing, from Python."""

import hashlib
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

import msgspec

from uncttp.api.invoking import carry_out, invocation, off_the_loop, probed, with_client
from uncttp.api.keywords import ProbeKeywords, StrPath
from uncttp.api.result import Result
from uncttp.data.ingest import ingest
from uncttp.data.options import DataOptions
from uncttp.data.sources import Source
from uncttp.probing.options import ProbeOptions
from uncttp.runs.estimate import estimate
from uncttp.runs.folder import Manifest, RunFolder, slug
from uncttp.runs.models import model_options
from uncttp.runs.pipeline import Work
from uncttp.runs.settings import refuse_unknown, take
from uncttp.runs.staging import move_in, scratch_folder, stage

if TYPE_CHECKING:
    from openai import AsyncOpenAI


async def aprobe(
    data: Source,
    *,
    model: str,
    out: StrPath | None = None,
    client: "AsyncOpenAI | None" = None,
    dry_run: bool = False,
    progress: bool = False,
    **options: Unpack[ProbeKeywords],
) -> Result:
    """Ask about each text three ways, and give it a category. The rows are those of probes.jsonl.

    `data` is a path, a list, a pandas or polars frame, or a Hugging Face data set. The keywords are the
    flags of `uncttp probe`. Raises `InputError` before anything is paid for, and `Stopped` after.
    """
    refuse_unknown(options, also=ProbeKeywords.__optional_keys__)
    given = with_client({**options, "model": model}, client)
    model_options(given)  # a mistake here should not wait for a large file to be read
    labelled = not take(ProbeOptions, given).unlabelled
    with scratch_folder() as staged:
        task = await off_the_loop(ingest, data, take(DataOptions, given), staged.split("train"), labelled=labelled)
        manifest = await off_the_loop(stage, staged, data, task, given)
        if dry_run:
            return Result(None, await estimate(staged, manifest))
        folder = RunFolder(Path(out).expanduser() if out else _default_folder(manifest))
        with folder.locked():
            work = Work(folder, move_in(staged, manifest, folder))
            return await carry_out([work], invocation(manifest.model.max_cost, progress, client), lambda: probed(work))


def _default_folder(manifest: Manifest) -> Path:
    """The same for the same run, and another for another."""
    run = (manifest.identity, manifest.task, manifest.probing, manifest.answers, manifest.data["train"].fingerprint)
    digest = hashlib.sha256(msgspec.json.encode(run)).hexdigest()[:8]
    return Path("uncttp-runs") / f"{slug(manifest.name)}-{slug(manifest.model.name)}-{digest}"
