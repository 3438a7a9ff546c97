"""Labelling new texts with an example file."""

import hashlib
import logging
import tempfile
from collections.abc import Callable, Iterator
from itertools import zip_longest
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import astuple, replace

from uncttp.data.ingest import ingest, read_instances
from uncttp.data.task import Instance
from uncttp.engine.engine import Engine, Requests, trouble
from uncttp.engine.invocation import Invocation
from uncttp.engine.meter import total
from uncttp.engine.providers import provider_for
from uncttp.engine.request import Request
from uncttp.errors import InputError
from uncttp.files import as_path, count_lines, read_lines, write_lines, writing_lines
from uncttp.messages import option
from uncttp.outputs import check_output, output, read_csv, write_csv
from uncttp.probing.prompts import Prompter
from uncttp.probing.summary import Summary, cut_off_in
from uncttp.result import Result
from uncttp.runs import examples
from uncttp.runs.models import settled
from uncttp.runs.spec import RunSpec
from uncttp.threads import in_thread

log = logging.getLogger(__name__)


class Prediction(Struct, frozen=True, forbid_unknown_fields=True, gc=False):
    id: int
    text: str
    label: str | None
    reply: str | None
    rejected: str | None
    error: str | None

    @property
    def failed(self) -> bool:
        return self.reply is not None and self.label is None


async def predict(spec: RunSpec, example_file: Path, out: Path | None, invocation: Invocation) -> Result:
    chosen, source = await in_thread(examples.load, example_file), spec.sources["texts"]
    answers = spec.over(chosen.answers)
    model = replace(spec.model, model=spec.model.model or chosen.model)
    if chosen.extra_body and model.model == chosen.model and "extra_body" not in spec.given:
        log.info("Sending the example file's extra fields with each call: %s", chosen.extra_body)
        model = replace(model, extra_body=chosen.extra_body)
    model = await in_thread(settled, model, answers)
    earlier = await in_thread(_labels_in, out, source) if out else 0
    prompter, result = Prompter(chosen.task, answers), Result(None, {})
    shown = prompter.examples(example.instance for example in chosen.examples)

    def requests(text: Instance) -> Requests:
        return {"answer": prompter.plain(text, shown)}

    def every_request() -> Iterator[Request]:
        return (requests(text)["answer"] for text in read_instances(texts))

    def predictions(engine: Engine) -> Iterator[Prediction]:
        for text, replies in engine.read(read_instances(texts), requests, prompter.answer):
            (reply,) = replies["answer"]
            summary.count_cuts(text.id, cut_off_in(replies), reply.truncated)
            yield Prediction(text.id, text.text, prompter.answer(reply), reply.said, *trouble(replies))

    with tempfile.TemporaryDirectory(prefix="uncttp-", ignore_cleanup_errors=True) as scratch:
        texts, made = Path(scratch) / "texts", Path(scratch) / "predictions"
        await in_thread(ingest, source, spec.reading, texts, task=chosen.task, labelled=False)
        identity, count = await in_thread(provider_for(model).identity), await in_thread(count_lines, texts)
        # With no run folder, open batches are on record beside the cache, each model's apart.
        state = model.cache_folder / "predictions" / hashlib.sha256(identity.encode()).hexdigest()[:16]
        invocation.budget.cap, invocation.dry = model.max_cost, spec.call.dry_run
        with invocation.resumable(lambda: result):
            async with invocation.engine(model, identity, state) as engine:
                try:
                    await engine.fill("predicting", every_request, count, prompter.answer)
                finally:
                    if not engine.dry:
                        summary = Summary(**total([engine.meter]))
                        result = await engine.reading(lambda: _keep(predictions(engine), summary, made, out, earlier))
            if engine.dry:
                return Result(None, {"dry_run": True, "instances": count} | invocation.estimate())
            if summary.errors:
                engine.stop_unless_dry(f"{summary.errors} text(s) got no reply.")
            if summary.rejected == summary.instances:
                engine.stop_unless_dry(f"Every text was rejected, such as {summary.problems[-1]}")
    for warning in summary.warnings(can_choose=False) if summary.probably_cut else ():
        log.warning("%s", warning)
    return result


def _keep(rows: Iterator[Prediction], summary: Summary, spool: Path, out: Path | None, earlier: int) -> Result:
    """`earlier` is how many labels `out` holds. Fewer replace them only when complete, and never without a copy."""
    write: Callable[[Prediction], Prediction]
    with writing_lines(spool) as write:
        for row in rows:
            summary.count(write(row))
    fewer = summary.instances - summary.errors - summary.rejected - summary.failed < earlier
    if out and fewer and summary.errors:
        log.warning("%s has more predictions than this invocation got, and is left as it is.", out)
        out = None
    if out is None:
        kept = list(read_lines(spool, dict[str, Any]))
        return Result(None, msgspec.to_builtins(summary), lambda: kept)
    with output(out, keep_old=fewer or bool(earlier and summary.errors and _loses_a_label(out, spool))) as scratch:
        if _is_csv(out):
            write_csv(scratch, Prediction.__struct_fields__, map(astuple, read_lines(spool, Prediction)))
        else:
            write_lines(scratch, read_lines(spool, Prediction))
    return Result(out, msgspec.to_builtins(summary), lambda: _read(out))


def _loses_a_label(out: Path, spool: Path) -> bool:
    pairs = zip_longest(_read(out), read_lines(spool, Prediction))
    return any(old and old["label"] and not (new and new.label and new.text == old["text"]) for old, new in pairs)


def _is_csv(path: Path) -> bool:
    return path.suffix.lower() == ".csv"


def _read(path: Path) -> Iterator[dict[str, Any]]:
    if not _is_csv(path):
        return read_lines(path, dict[str, Any])
    return ({name: cell or None for name, cell in row.items()} | {"id": int(row["id"])} for row in read_csv(path))


def _labels_in(out: Path, source: object) -> int:
    """Refuse any file but one of predictions, with no column added. Returns how many of them have a label."""
    another = f"Give another {option('out')}."
    if out.suffix.lower() not in (".csv", ".jsonl"):
        raise InputError(f"{option('out')} must end in .csv or .jsonl, and {out} does not.")
    if isinstance(source, str | Path) and out.resolve() == as_path(source).resolve():
        raise InputError(f"{out} is the data file itself, which would be overwritten. {another}")
    check_output(out, "a file of predictions", rb'id,text,label,reply,|\{"id":\d+,"text":.*"reply":')
    try:
        return sum(bool(msgspec.convert(row, Prediction).label) for row in (_read(out) if out.exists() else ()))
    except (ValueError, KeyError, InputError) as error:
        raise InputError(f"{out} has been changed since it was written ({error}), and is kept. {another}") from None
