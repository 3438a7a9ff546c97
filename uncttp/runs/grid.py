"""What `uncttp run` is asked for: data sets by models, from flags or a TOML file."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from uncttp.data.ingest import ingest, resolve
from uncttp.data.options import DataOptions, SplitOptions
from uncttp.data.splits import SPLITS, split
from uncttp.data.taskfile import PRESETS, read_toml
from uncttp.engine.options import ModelOptions
from uncttp.errors import InputError
from uncttp.evaluation.options import EvaluationOptions
from uncttp.files import read_json, write_json
from uncttp.probing.options import AnswerOptions, ProbeOptions
from uncttp.runs.evaluate import methods_for
from uncttp.runs.folder import Manifest, RunFolder, slug
from uncttp.runs.settings import Given, refuse_unknown, take
from uncttp.runs.staging import describe, stage, stage_held_out

log = logging.getLogger(__name__)

FORMAT = 1


KINDS = (DataOptions, SplitOptions, ProbeOptions, AnswerOptions, EvaluationOptions, ModelOptions)


@dataclass(frozen=True)
class Cell:
    """One model on one data set. `given` holds `data`, perhaps `validation` and `test`, and the options."""

    folder: str  # within the output folder
    given: Given
    data_name: str | None = None
    examples_from: str | None = None  # the folder of the run whose examples this model is to be given too


class Index(Struct, frozen=True):
    """grid.json: the runs within a folder."""

    format: int
    runs: dict[str, str | None]  # each with its `examples_from`


def cells(data: Any, models: Sequence[str], given: Given) -> list[Cell]:
    """`data` is a source, or a TOML file whose settings the flags in `given` override."""
    given = {name: value for name, value in given.items() if value is not None}
    shared: dict[str, Any] = {}
    datasets: list[dict[str, Any]] = [{"data": data}]
    model_tables: list[dict[str, Any]] = [{"model": model} for model in models]
    if isinstance(data, str | Path) and str(data).lower().endswith(".toml"):
        shared, datasets, listed = _read(Path(data))
        model_tables = model_tables or listed
    if not model_tables:
        raise InputError("Name a model with --model: openai:NAME, llama:FILE.gguf or llama:OWNER/REPO.")
    data_names = _distinct([d.get("name") or Path(d.get("task") or str(d["data"])[:200]).stem for d in datasets])
    model_names = _distinct([m.get("name") or str(m["model"]).partition(":")[2] for m in model_tables])
    found = []
    for dataset, data_name in zip(datasets, data_names, strict=True):
        prefix = f"{data_name}/" if len(datasets) > 1 else ""
        for model, model_name in zip(model_tables, model_names, strict=True):
            source = model.get("examples_from")
            if source and slug(source) not in set(model_names) - {model_name}:
                raise InputError(f"examples_from must name another model of the file: {', '.join(model_names)}.")
            folder = prefix + model_name if prefix or len(model_tables) > 1 else "."
            settings = shared | dataset | model | given
            found.append(Cell(folder, settings, dataset.get("name"), prefix + slug(source) if source else None))
    return found


def _read(path: Path) -> tuple[dict[str, Any], list[dict[str, Any]], list[dict[str, Any]]]:
    shared = read_toml(path)
    datasets, models = shared.pop("datasets", []), shared.pop("models", [])
    for tables, section, key in ((datasets, "datasets", "data"), (models, "models", "model")):
        if not isinstance(tables, list) or not all(isinstance(t, dict) and isinstance(t.get(key), str) for t in tables):
            raise InputError(f'In {path}, each [[{section}]] table needs a line {key} = "...".')
    if not datasets:
        raise InputError(f"{path} has no [[datasets]] table. If it is a task file, give it with --task.")
    refuse_unknown(shared, *KINDS)
    for table in datasets:
        refuse_unknown(table, *KINDS, also=["name", "data", "validation", "test"])
    for table in models:
        refuse_unknown(table, *KINDS, also=["name", "examples_from"])
    for table in [shared, *datasets, *models]:  # paths are relative to the file
        if "max_cost" in table and table is not shared:
            raise InputError(f"In {path}, max_cost caps the whole invocation, so it goes at the top.")
        for key in ("data", "validation", "test", "task", "cache"):
            if isinstance(value := table.get(key), str) and value not in PRESETS and not value.startswith("hf://"):
                table[key] = str(path.parent / Path(value).expanduser())
        if (gguf := path.parent / table.get("model", "").removeprefix("llama:")).is_file():
            table["model"] = f"llama:{gguf}"
    return shared, datasets, models


def _distinct(names: Sequence[str]) -> list[str]:
    slugs = [slug(str(name)) for name in names]
    return [name if name not in slugs[:i] else f"{name}-{slugs[:i].count(name) + 1}" for i, name in enumerate(slugs)]


def stage_cell(staged: RunFolder, cell: Cell) -> Manifest:
    given, data = cell.given, cell.given["data"]
    reading, probing = take(DataOptions, given), take(ProbeOptions, given)
    if probing.shard or probing.unlabelled:
        raise InputError(
            "--shard and --unlabelled are for `uncttp probe`: a whole run needs every text, with its label."
        )
    held_out = {name: given.get(name) for name in SPLITS[1:]}
    if sum(source is None for source in held_out.values()) == 1:
        raise InputError("Give both --validation and --test, or neither to have one file split.")
    task = ingest(data, reading, staged.split("train"))
    if held_out["test"] is not None:
        if take(SplitOptions, given).sizes:
            log.warning("--sizes is for splitting one file. With --validation and --test, the files are used whole.")
        manifest = stage(staged, data, task, given)
        splits = stage_held_out(staged, held_out, manifest, given)
    else:
        resolved, described = resolve(data, reading)
        sizes = take(SplitOptions, given).sizes or described.sizes
        if sizes and len(sizes) != len(SPLITS):
            raise InputError("--sizes takes three numbers: TRAIN,VALIDATION,TEST.")
        whole, for_test = staged.split("train").rename(staged.split("whole")), None
        if described.download and described.download.test_member and str(data).lower().endswith(".zip"):
            for_test = staged.split("for-test")
            ingest(data, replace(resolved, member=described.download.test_member), for_test, task=task)
        split(whole, task.labels, sizes, probing.seed, {name: staged.split(name) for name in SPLITS}, for_test)
        manifest = stage(staged, data, task, given)
        splits = {name: describe(staged.split(name), data) for name in held_out}
    evaluation = take(EvaluationOptions, given)
    methods_for(manifest, evaluation)
    name = cell.data_name or manifest.name
    return replace(manifest, name=name, data=manifest.data | splits, evaluation=evaluation, pipeline=True)


def read_index(folder: Path) -> Mapping[str, str | None] | None:
    path = folder / "grid.json"
    return read_json(path, Index, newest=FORMAT).runs if path.exists() else None


def extend_index(folder: Path, found: Sequence[Cell]) -> None:
    runs = {**(read_index(folder) or {}), **{cell.folder: cell.examples_from for cell in found}}
    write_json(folder / "grid.json", Index(FORMAT, runs))


def runs_in(folders: Sequence[Path]) -> list[RunFolder]:
    """Run folders as they are, and a grid's folder as the runs within it."""
    return [RunFolder(folder / name) for folder in folders for name in read_index(folder) or ["."]]
