"""Reading the files of earlier releases, so that they open whole. `rereading.py` mends rows that they misread.

A field that was added since needs nothing here: its default says what its absence meant.
Two releases had the number 0.1. The first stored version 1 of every format, and the second version 2 of some.
"""

import logging
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from uncttp.classify.embedding.models import AUTO, ENGLISH
from uncttp.engine.credentials import hidden
from uncttp.engine.receipts import open_receipts, receipts_folder
from uncttp.errors import InputError
from uncttp.files import Versioned, read_json
from uncttp.methods import method_named
from uncttp.probing import summary as summaries
from uncttp.probing.candidate import Candidate
from uncttp.probing.summary import Summary
from uncttp.selectors.options import EvaluationOptions
from uncttp.stats.results import FORMAT, Conditions, MethodResult, Results
from uncttp.store.manifest import FIT, Manifest

log = logging.getLogger(__name__)

Candidates = Callable[[set[int]], Iterable[Candidate]]  # a run's, by their ids

UNGROUPED = (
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


def results(path: Path, manifest: Manifest, candidates: Candidates, is_transfer: bool) -> Results:
    if read_json(path, Versioned, newest=FORMAT).format == 2:
        stored = _with_examples_in_full(path, candidates)
    else:
        stored = replace(read_json(path, Results, newest=FORMAT), format=FORMAT)
    if is_ungrouped(manifest):
        stored = replace(stored, notes=[*stored.notes, UNGROUPED])
    stored = replace(stored, methods=list(map(_described, stored.methods)))
    return stored if stored.identity or stored.data else _with_their_data(stored, manifest, is_transfer)


def is_ungrouped(manifest: Manifest) -> bool:
    """Such a fit may have scored texts that it had learnt from."""
    return manifest.kind == FIT and not manifest.grouped


def _described(result: MethodResult) -> MethodResult:
    """Results once said nothing of a method but its name."""
    if result.description is not None or not (method := method_named(result.method)):
        return result
    if result.conditions and result.shots and not method.has_shots:  # a user's own selector of the same name
        return result
    return replace(result, description=method.description, retrieves=method.retrieves)


def _with_examples_in_full(path: Path, candidates: Candidates) -> Results:
    """Version 2 gave each example set as a string of ids."""
    stored = read_json(path, dict[str, Any], newest=FORMAT)
    try:
        scores = [*stored["methods"], *stored["validation"]]
        ids = [[list(map(int, some.split())) for some in score["examples"]] for score in scores]
        known = {one.id: one for one in candidates({at for sets in ids for some in sets for at in some})}
        for score, sets in zip(scores, ids, strict=True):
            score["examples"] = [[known[at] for at in some] for some in sets]
        return msgspec.convert(stored | {"format": FORMAT}, Results, str_keys=True)
    except (LookupError, AttributeError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged, or names an example that is not in {path.parent}: {error}") from error


def _with_their_data(stored: Results, manifest: Manifest, is_transfer: bool) -> Results:
    """The first release did not say what results were of. They are of the stored splits, if they are as many."""
    options = manifest.evaluation or EvaluationOptions()
    first = next((result.shots for result in stored.methods if result.shots), options.shots[0])
    same = "test" in manifest.data and all(result.texts == manifest.data["test"].rows for result in stored.methods)

    model = ENGLISH if options.embedding_model == AUTO else options.embedding_model

    def conditions(name: str, shots: int) -> Conditions:
        method = method_named(name)
        embedder = model if method and method.wants("embeddings") else None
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


def is_of(transfer: Results, path: Path, model: str, identity: str) -> bool:
    """The first release stored only the name of a transfer's model."""
    if transfer.identity or transfer.model != model:
        return False
    log.warning("%s names no server, and is taken to be of %s. If not, move it.", path, hidden(identity))
    return True
