"""All that is done so that the files of earlier releases open whole, and so that their mistakes are not carried on.

A field that was added since needs nothing here: its default says what its absence meant.
Two releases had the number 0.1. The first stored version 1 of every format, and the second version 2 of some.
"""

import logging
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from uncttp.data.task import Instance
from uncttp.engine.credentials import hidden
from uncttp.engine.providers import provider_for
from uncttp.engine.receipts import open_receipts, receipts_folder
from uncttp.errors import InputError
from uncttp.evaluation.options import EvaluationOptions
from uncttp.evaluation.results import FORMAT, Conditions, Results
from uncttp.files import read_json, write_json
from uncttp.messages import command
from uncttp.probing import summary as summaries
from uncttp.probing.following import HintedSummary
from uncttp.probing.parse import PARSER
from uncttp.probing.summary import Summary
from uncttp.probing.ttp import Probe
from uncttp.runs import probing, rereading
from uncttp.selectors.pool import Candidate

if TYPE_CHECKING:
    from uncttp.classifiers.stored import Saved
    from uncttp.runs.result_files import ResultFile
    from uncttp.runs.run import Run

log = logging.getLogger(__name__)

_UNGROUPED = (
    "This fit was split without regard to repeated texts and near copies, so its score and any promise may not hold. "
    "Give the same fit command again, which takes what it can from the cache."
)


def summary(path: Path, kind: type[Summary]) -> Summary:
    """The first release counted no cut replies, and the second left that count null where it had none to make."""
    stored = read_json(path, dict[str, Any], newest=summaries.FORMAT)
    of_the_first = "cut_off" not in stored
    stored |= {"cut_off": stored.get("cut_off") or 0, "superseded": stored.get("superseded", of_the_first)}
    try:
        return msgspec.convert(stored, kind)
    except msgspec.ValidationError as error:
        raise InputError(f"{path} is not a file that uncttp wrote, or is damaged: {error}") from error


def update(run: "Run") -> None:
    """Rows that another version of the parser read are read again, before anything is made of them."""
    if not (stored := run.summary) or stored.parser >= PARSER or run.manifest.fit:
        return
    if not (changed := rereading.changes(run)):
        _note_the_parser(run)
        return
    with run.locked():
        rereading.rewrite(run, kept := rereading.next_folder(run))
        evaluated = _set_results_aside(run, kept)
    renewing = f" Its results rested on them, and are made again by: {command('resume', run.path)}" * evaluated
    said = "%d row(s) of %s had been misread, and are now read anew. The old ones are kept in %s.%s"
    log.warning(said, changed, run.path, kept, renewing)


def _note_the_parser(run: "Run") -> None:
    assert run.summary
    now = replace(run.summary, parser=PARSER)
    if isinstance(now, HintedSummary) and now.follow_rate is None:
        tallied: Any = run.protocol.tally(row for _, row in probing.stored_rows(run) if row)
        now.follow_rate, now.informative = tallied.follow_rate, tallied.informative
    with suppress(InputError, OSError), run.locked():  # a folder that cannot be written is read again next time
        write_json(run.path / "summary.json", now)
    run.summary = now


def _set_results_aside(run: "Run", kept: Path) -> bool:
    found = rereading.results_of(run.path)
    rereading.move([*found, run.path / "examples.json"] if found else [], kept, run)
    return bool(found)


def drop_superseded_rows(run: "Run") -> None:
    """Before a run of the first release is probed further: its requests may since have been corrected.

    Rows that rest on a wrong prompt are made again. So are those with trimmed samples, if whole ones would join them.
    """
    if not (run.summary and run.summary.superseded):
        return
    provider = provider_for(run.manifest.model)
    done = sum(1 for _, row in probing.stored_rows(run) if row and summaries.finished(row))
    spared = "samples" if done == run.probed_count else None

    def is_sound(text: Instance) -> bool:
        requests = (request for name, request in run.protocol.requests(text).items() if name != spared)
        return not any(provider.revision(one.decoding) or provider.revision_for(one.messages) for one in requests)

    now = run.summary
    if not all(is_sound(text) for text, row in probing.stored_rows(run) if row):
        if not run.drafts:  # a dry run has drafts, and leaves the folder alone
            rereading.keep_rows(run, kept := rereading.next_folder(run))
            _set_results_aside(run, kept)
            log.warning("Some rows rest on requests that were at fault, and are made again. See %s.", kept)
        now = run.save_rows((row for text, row in probing.stored_rows(run) if row and is_sound(text)), [])
    run.save_summary(replace(now, superseded=False), [])


def check_resumable(run: "Run") -> None:
    """A fit whose rows were not grouped may have scored texts that it had learnt from."""
    if run.manifest.fit and not run.manifest.grouped:
        if not run.holds_its_fit:
            raise InputError(_UNGROUPED)
        log.warning("%s", _UNGROUPED)


def check_promise(classifier: "Saved") -> None:
    """It keeps its labels, its confidences and its threshold."""
    if classifier.promise and classifier.promise.threshold is not None and not classifier.grouped:
        log.warning("%s", _UNGROUPED)


def results(path: Path, run: "Run", is_transfer: bool) -> Results:
    if read_json(path, _Versioned, newest=FORMAT).format == 2:
        stored = _with_examples_in_full(path, run)
    else:
        stored = replace(read_json(path, Results, newest=FORMAT), format=FORMAT)
    if run.stored and run.stored.fit and not run.stored.grouped:
        stored = replace(stored, notes=[*stored.notes, _UNGROUPED])
    return stored if stored.identity or stored.data else _with_their_data(stored, run, is_transfer)


class _Versioned(Struct):
    format: int


def _with_examples_in_full(path: Path, run: "Run") -> Results:
    """Version 2 gave each example set as a string of ids."""
    stored = read_json(path, dict[str, Any], newest=FORMAT)
    try:
        scores = [*stored["methods"], *stored["validation"]]
        ids = [[list(map(int, some.split())) for some in score["examples"]] for score in scores]
        known = {one.id: one for one in _candidates(run, {at for sets in ids for some in sets for at in some})}
        for score, sets in zip(scores, ids, strict=True):
            score["examples"] = [[known[at] for at in some] for some in sets]
        return msgspec.convert(stored | {"format": FORMAT}, Results, str_keys=True)
    except (LookupError, AttributeError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged, or names an example that is not in {run.path}: {error}") from error


def _candidates(run: "Run", ids: set[int]) -> Iterator[Candidate]:
    """Each training text, and then again with what its row says, if it has one."""
    for one in run.instances("train"):
        if one.id in ids:
            yield Candidate(one.id, one.text, one.label or "", None, fields=one.fields)
    for row in run.rows() if run.file(run.protocol.file).exists() else ():
        if row.id in ids and isinstance(row, Probe) and not row.failed:
            yield Candidate(row.id, row.text, row.label, row.category, row.samples_right, row.selfcheck, row.fields)


def _with_their_data(stored: Results, run: "Run", is_transfer: bool) -> Results:
    """The first release did not say what results were of. They are of the stored splits, if they are as many."""
    manifest = run.stored or run.manifest
    options = manifest.evaluation or EvaluationOptions()
    first = next((result.shots for result in stored.methods if result.shots), options.shots[0])
    same = "test" in manifest.data and all(result.texts == manifest.data["test"].rows for result in stored.methods)

    def conditions(method: str, shots: int) -> Conditions:
        embedder = options.embedding_model if method == "similarity" else None
        return Conditions(shots or first, stored.seeds, stored.search, embedder)

    return replace(
        stored,
        identity=None if is_transfer else hidden(manifest.identity),
        data={name: split.fingerprint for name, split in manifest.data.items() if same or name == "train"},
        methods=[replace(r, conditions=conditions(*r.key), complete=stored.complete) for r in stored.methods],
        validation=[replace(score, complete=stored.complete) for score in stored.validation],
    )


def move_batches(folder: Path) -> None:
    """The first release named a transfer's folder by the model alone, with no hash after it."""
    for receipt in open_receipts(receipts_folder(folder.with_name(folder.name.rpartition("-")[0]))):
        receipts_folder(folder).mkdir(parents=True, exist_ok=True)
        receipt.replace(receipts_folder(folder) / receipt.name)


def is_of(transfer: "ResultFile", model: str, identity: str) -> bool:
    """The first release stored only the name of a transfer's model."""
    if transfer.results.identity or transfer.results.model != model:
        return False
    log.warning("%s names no server, and is taken to be of %s. If not, move it.", transfer.path, hidden(identity))
    return True
