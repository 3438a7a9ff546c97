"""Choosing the example file, and labelling with it, from Python."""

import hashlib
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import msgspec

from uncttp.api.invoking import invocation, off_the_loop, stops_resumably, with_client
from uncttp.api.keywords import PredictKeywords, StrPath
from uncttp.api.result import Result
from uncttp.data.ingest import ingest
from uncttp.data.options import DataOptions
from uncttp.data.sources import Source
from uncttp.engine.invocation import identity_of, open_engine
from uncttp.errors import InputError, Stopped
from uncttp.files import check_output, write_json
from uncttp.probing.options import AnswerOptions
from uncttp.runs import examples as example_files
from uncttp.runs.estimate import counted
from uncttp.runs.folder import RunFolder
from uncttp.runs.models import check_answers, model_options
from uncttp.runs.predict import Predictor, check_out
from uncttp.runs.settings import refuse_unknown, take
from uncttp.runs.staging import describe, scratch_folder

if TYPE_CHECKING:
    from openai import AsyncOpenAI


def select(run: StrPath, *, method: str | None = None, shots: int | None = None, out: StrPath | None = None) -> Result:
    """Write the best validated example set of an evaluated run, by default to examples.json in its folder.

    The summary is the file's content, with ready chat `messages`. The rows are the examples.
    """
    folder = RunFolder(Path(run).expanduser())
    chosen = example_files.select(folder, method, shots)
    if out:
        check_output(Path(out).expanduser(), "an example file", rb'(?s)(?=.*"messages":).*"scores":')
    write_json(path := Path(out).expanduser() if out else folder.path / "examples.json", chosen)
    summary: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(chosen))
    return Result(path, summary, lambda: summary["examples"])


async def apredict(
    examples: StrPath,
    data: Source,
    *,
    model: str | None = None,
    out: StrPath | None = None,
    client: "AsyncOpenAI | None" = None,
    dry_run: bool = False,
    progress: bool = False,
    **options: Unpack[PredictKeywords],
) -> Result:
    """Label new texts with an example file, or with the result of `select`. There is a row for each text.

    The rows are kept in memory, unless `out` names a .csv or .jsonl file. The model is the file's own
    unless another is given. The server never is: a file from someone else must not steer your key.
    """
    refuse_unknown(options, also=PredictKeywords.__optional_keys__)
    chosen = example_files.load(Path(examples).expanduser())
    given = with_client({**options, "model": model or chosen.model}, client)
    answers, using = take(AnswerOptions, given, chosen.answers), model_options(given)
    check_answers(answers, using)
    if path := Path(out).expanduser() if out else None:
        if isinstance(data, str | Path) and path.resolve() == Path(data).expanduser().resolve():
            raise InputError("--out is the data file itself, which would be overwritten. Give another name.")
        check_out(path)
    with scratch_folder() as staged:
        texts = staged.split("texts")
        await off_the_loop(ingest, data, take(DataOptions, given), texts, task=chosen.task, labelled=False)
        identity, count = await off_the_loop(identity_of, using), describe(texts, ()).rows
        # With no run folder, open batches are noted beside the cache, each model's apart.
        state = using.cache_folder / "predictions" / hashlib.sha256(identity.encode()).hexdigest()[:16]
        calling = invocation(using.max_cost, progress, client)
        async with open_engine(using, identity, calling, state=state, dry=dry_run) as engine:
            predictor = Predictor(chosen, answers, texts, engine, path)
            if dry_run:
                await predictor.fill(count)
                return Result(None, {"dry_run": True, "instances": count} | counted(engine, using))
            result = partial(_result, predictor, path)
            with stops_resumably(result):
                await predictor.run(count)
                if predictor.summary["errors"]:
                    raise Stopped(f"{predictor.summary['errors']} text(s) got no reply.")
            return result()


def _result(predictor: Predictor, path: Path | None) -> Result:
    return Result(path, predictor.summary, predictor.rows)
