"""How results.json holds its example sets: in full (format 1), or by their ids where that would be large (format 2)."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from uncttp.errors import InputError
from uncttp.evaluation.results import FORMAT, Results
from uncttp.files import read_json, write_json
from uncttp.probing.ttp import Probe
from uncttp.selectors.pool import Candidate

if TYPE_CHECKING:
    from uncttp.runs.run import Run

BY_ID = 2
_MOST_IN_FULL = 1_000_000  # bytes
_AROUND_A_TEXT = 200


class _Format(Struct):
    format: int


def write(path: Path, results: Results) -> None:
    scores = [*results.methods, *results.validation]
    size = sum(len(one.text) + _AROUND_A_TEXT for score in scores for some in score.examples for one in some)
    if size <= _MOST_IN_FULL:
        write_json(path, results)
        return

    def by_id(score: Any) -> Any:
        """As one string for a set, which takes a line where a list would take one for each id."""
        return replace(score, examples=[" ".join(str(one.id) for one in some) for some in score.examples])

    methods, validation = list(map(by_id, results.methods)), list(map(by_id, results.validation))
    write_json(path, replace(results, format=BY_ID, methods=methods, validation=validation))


def read(path: Path, run: "Run") -> Results:
    if read_json(path, _Format, newest=BY_ID).format < BY_ID:
        return read_json(path, Results, newest=FORMAT)
    stored = read_json(path, dict[str, Any], newest=BY_ID)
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
    yield from (
        Candidate(one.id, one.text, one.label or "", None, fields=one.fields)
        for one in run.instances("train")
        if one.id in ids
    )
    for row in run.rows() if run.file(run.protocol.file).exists() else ():
        if row.id in ids and isinstance(row, Probe) and not row.failed:
            yield Candidate(row.id, row.text, row.label, row.category, row.samples_right, row.selfcheck, row.fields)
