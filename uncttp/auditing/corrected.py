"""The corrected copy of a run's data: made from the source as it is today, or failing that from the run's own rows."""

import logging
import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from uncttp.auditing import copying, own_rows
from uncttp.auditing.copying import TABLES, Correction
from uncttp.data.checking import Invalid, instance_of
from uncttp.data.ingest import reopened
from uncttp.data.label_sets import in_python, reader_of
from uncttp.data.parts import parts_of
from uncttp.data.rows import as_json, distinct, other_cells
from uncttp.data.sources import IN_MEMORY
from uncttp.data.task import Instance, fold
from uncttp.errors import InputError
from uncttp.messages import option
from uncttp.store.manifest import FIT
from uncttp.store.run import Run

log = logging.getLogger(__name__)

_Key = tuple[str, str | None]  # a text and its label


def source_files(run: Run) -> list[Path]:
    """Empty if the data was in memory, or is gone."""
    if (source := run.manifest.data["train"].source) != IN_MEMORY:
        with suppress(InputError):
            return [file for file in parts_of(source) if file.is_file() or file.is_dir()]
    return []


def write(run: Run, files: Sequence[Path], changes: Mapping[Instance, str], to: Path, name: Path) -> None:
    """`files` are the source's. The file `to` will be called `name`."""
    own_ending = [copying.ending_of(files[0])] if len(files) == 1 and files[0].is_file() else []
    endings = list(dict.fromkeys([*own_ending, *TABLES]))
    if (ending := max(filter(name.name.lower().endswith, endings), key=len, default=None)) is None:
        why = " Its files are never moved, so the copy is a table that names them." * any(map(Path.is_dir, files))
        raise InputError(f"For this run's data, {option('out')} must end in {' or '.join(endings)}.{why}")
    if not files:
        _write_own_rows(run, {row.id: label for row, label in changes.items()}, to, ending)
        return
    source = run.manifest.data["train"].source
    correction = Correction(source, own_rows.reading_of(run), run.manifest.task, _in_the_source(run, changes))
    if ending in own_ending:
        correction.write_copy(files[0], to)
    else:
        correction.write_table(to, ending)


def _key(text: str, label: str | None) -> _Key:
    return unicodedata.normalize("NFC", text), label


def _in_the_source(run: Run, changes: Mapping[Instance, str]) -> dict[int, str]:
    """The changes by each row's index today. Rows may have been added, removed, sorted or corrected since the run."""
    keys = {_key(row.text, label) for row, new in changes.items() for label in (row.label, new)}
    then: dict[_Key, list[int]] = defaultdict(list)
    for row in own_rows.labelled_rows(run):
        if (key := _key(row.text, row.label)) in keys:
            then[key].append(row.id)
    now = _indices_in_the_source(run, keys)
    moved = _told_by_their_cells(run, {key: ids for key, ids in then.items() if len(ids) > 1 or len(now[key]) > 1}, now)
    moved |= {ids[0]: now[key][0] for key, ids in then.items() if len(ids) == len(now[key]) == 1}
    found, lost = {}, []
    for row, label in changes.items():
        was, wanted = _key(row.text, row.label), _key(row.text, label)
        if row.id in moved:
            found[moved[row.id]] = label
        elif now[was] or not now[wanted]:  # else it has been corrected by hand
            lost.append(str(row.id))
    if lost:
        raise InputError(
            f"{run.manifest.data['train'].source} has changed since the run, and {len(lost):,} row(s) with a decision "
            f"can no longer be told in it, so nothing is written: id {', '.join(lost[:10])}. Clear those decisions, "
            "or fit and audit the data as it is now."
        )
    return found


def _told_by_their_cells(run: Run, then: Mapping[_Key, list[int]], now: Mapping[_Key, list[int]]) -> dict[int, int]:
    """Today's index for the ids of rows that share a text and a label, as those of two raters may."""
    if not then:
        return {}
    source, ids = run.manifest.data["train"].source, {at for some in then.values() for at in some}
    indices = {at for key in then for at in now[key]}
    had = {row.id: _filled(cells) for row, cells in own_rows.with_cells(run)[1] if row.id in ids}
    today = other_cells(source, own_rows.reading_of(run), run.manifest.task)
    have = {at: _filled(cells) for at, cells in today if at in indices}
    moved: dict[int, int] = {}
    for key, some in then.items():
        for cells in {had[at] for at in some}:
            old = [at for at in some if had[at] == cells]
            new = [at for at in now[key] if cells <= have.get(at, frozenset())]  # a column may have been added
            if set(old) <= set(new) or len(old) == len(new):
                moved |= dict(zip(old, old if set(old) <= set(new) else new, strict=True))
    return moved


def _filled(cells: own_rows.Cells) -> frozenset[tuple[str, bytes]]:
    return frozenset((name, bytes(cell)) for name, cell in cells.items() if bytes(cell) not in (b"null", b'""'))


def _indices_in_the_source(run: Run, keys: set[_Key]) -> dict[_Key, list[int]]:
    task, found = run.manifest.task, defaultdict(list)
    read = reader_of(task)
    with reopened(run.manifest.data["train"].source, own_rows.reading_of(run), task) as (sheet, texts, column):
        for index, (_, cells) in enumerate(sheet.rows):
            with suppress(Invalid):
                text = instance_of(index, [cells[at] for at in texts], task).text
                if (key := _key(text, read(cells[column]))) in keys:
                    found[key].append(index)
    return found


def _write_own_rows(run: Run, changes: Mapping[int, str], to: Path, ending: str) -> None:
    task, source = run.manifest.task, run.manifest.data["train"].source
    if not _holds_every_row(run):
        remedy = "Save the data as a file, and fit that." if source == IN_MEMORY else f"Put {source} back."
        raise InputError(f"The run may hold only some rows of its data, so a copy of them would lose others. {remedy}")
    if source != IN_MEMORY:
        log.warning("%s is gone, so the copy is made from the rows that the run holds.", source)
    columns, rows = own_rows.with_cells(run)
    texts = task.fields or ("text",)
    others = [name for name in columns if fold(name) not in map(fold, task.fields)]
    header = [*texts, "label", *distinct(others, [*texts, "label"])]

    def ours(row: Instance) -> list[object]:
        return [*(row.fields or {"": row.text}).values(), in_python(changes.get(row.id, row.label or ""), task)]

    lines = ([*map(as_json, ours(row)), *(cells[name] for name in others)] for row, cells in rows)
    copying.write_table(to, ending, header, (dict(zip(header, line, strict=True)) for line in lines))


def _holds_every_row(run: Run) -> bool:
    manifest = run.manifest
    # A fit's limit is on its probe.
    limited = manifest.kind != FIT and (manifest.probing.limit or manifest.probing.shard)
    gaps = any(place != row.id for place, row in enumerate(own_rows.labelled_rows(run)))
    return not (manifest.reading.skip_invalid or limited or gaps)
