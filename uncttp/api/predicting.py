"""Choosing the example file, and labelling with it, from Python."""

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
from uncttp.engine.session import identity_of, open_engine
from uncttp.errors import InputError, Stopped
from uncttp.files import write_json
from uncttp.probing.options import AnswerOptions
from uncttp.runs import examples as example_files
from uncttp.runs.estimate import counted
from uncttp.runs.folder import RunFolder
from uncttp.runs.models import check_answers, model_options
from uncttp.runs.predict import Predictor
from uncttp.runs.settings import refuse_unknown, take
from uncttp.runs.staging import describe, scratch_folder

if TYPE_CHECKING:
    from openai import AsyncOpenAI


def select(run: StrPath, *, method: str | None = None, shots: int | None = None, out: StrPath | None = None) -> Result:
    """Write the best validated example set of an evaluated run, by default to examples.json in its folder.

    The summary is the file's content, with ready chat `messages`. The rows are the examples.
    """
    chosen = example_files.select(RunFolder(Path(run)), method, shots)
    path = Path(out) if out else Path(run) / "examples.json"
    write_json(path, chosen)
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
    chosen = example_files.load(Path(examples))
    given = with_client({**options, "model": model or chosen.model}, client)
    answers, using = take(AnswerOptions, given, chosen.answers), model_options(given)
    check_answers(answers, using)
    path = Path(out) if out else None
    if path and path.suffix.lower() not in (".csv", ".jsonl"):
        raise InputError(f"--out must end in .csv or .jsonl, and {path} does not.")
    if path and isinstance(data, str | Path) and path.resolve() == Path(data).resolve():
        raise InputError("--out is the data file itself, which would be overwritten. Give another name.")
    with scratch_folder() as staged:
        texts = staged.split("texts")
        await off_the_loop(ingest, data, take(DataOptions, given), texts, task=chosen.task, labelled=False)
        identity, count = await off_the_loop(identity_of, using), describe(texts, ()).rows
        async with open_engine(using, identity, invocation(using.max_cost, progress, client), dry=dry_run) as engine:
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
