"""results.json names the examples of each set by their ids, since sets with many labels or shots are large."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec.structs import replace

from uncttp.errors import InputError
from uncttp.evaluation.results import FORMAT, Results
from uncttp.files import read_json, write_json
from uncttp.probing.ttp import Probe
from uncttp.runs import migrations
from uncttp.selectors.pool import Candidate

if TYPE_CHECKING:
    from uncttp.runs.run import Run


def write(path: Path, results: Results) -> None:
    def by_id(score: Any) -> Any:
        """As one string for a set, which takes a line where a list would take one for each id."""
        return replace(score, examples=[" ".join(str(one.id) for one in some) for some in score.examples])

    methods, validation = list(map(by_id, results.methods)), list(map(by_id, results.validation))
    write_json(path, replace(results, format=FORMAT, methods=methods, validation=validation))


def read(path: Path, run: "Run") -> Results:
    stored = read_json(path, dict[str, Any], newest=FORMAT)
    try:
        if not migrations.has_examples_in_full(stored):
            _fill_in([*stored["methods"], *stored["validation"]], run)
        return msgspec.convert(stored | {"format": FORMAT}, Results, str_keys=True)
    except (LookupError, AttributeError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged, or names an example that is not in {run.path}: {error}") from error


def _fill_in(scores: list[dict[str, Any]], run: "Run") -> None:
    ids = [[list(map(int, some.split())) for some in score["examples"]] for score in scores]
    wanted = {at for sets in ids for some in sets for at in some}
    known = {one.id: one for one in _candidates(run, wanted)} if wanted else {}
    for score, sets in zip(scores, ids, strict=True):
        score["examples"] = [[known[at] for at in some] for some in sets]


def _candidates(run: "Run", ids: set[int]) -> Iterator[Candidate]:
    """Each training text, and then again with what its row says, if it has one."""
    yield from (
        Candidate(one.id, one.text, one.label or "", None, fields=one.fields)
        for one in run.instances("train")
        if one.id in ids
    )
    for row in run.rows() if not run.manifest.fit and run.file(run.protocol.file).exists() else ():
        if row.id in ids and isinstance(row, Probe) and not row.failed:
            yield Candidate(row.id, row.text, row.label, row.category, row.samples_right, row.selfcheck, row.fields)
