"""What `run` is asked for: data sets by wordings by models, from flags or a TOML file."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from uncttp.data.taskfile import is_preset, read_toml
from uncttp.errors import InputError
from uncttp.files import as_path, slug
from uncttp.messages import option, visible
from uncttp.selectors.options import EvaluationOptions
from uncttp.steps.spec import PROBING, GridOptions, ReportOptions, RunSpec, options_of
from uncttp.store.grid import ALONE
from uncttp.store.manifest import name_for

RUN_OPTIONS = options_of(*PROBING, EvaluationOptions, GridOptions, ReportOptions, without=("shard", "unlabelled"))


class _Dataset(Struct):
    """The keys of a [[datasets]] table that are no options."""

    data: str
    name: str | int | None = None
    validation: str | None = None
    test: str | None = None


class _Model(Struct):
    name: str | int | float | None = None
    examples_from: str | None = None


def is_grid_file(data: object) -> bool:
    return isinstance(data, str | Path) and str(data).lower().endswith(".toml")


def members(spec: RunSpec) -> Iterator[tuple[str, RunSpec, str | None]]:
    """Each run's folder within the grid's, its spec, and the folder that it takes examples from."""
    data = spec.sources["train"]
    datasets, models = [RunSpec().on(train=data)], [(RunSpec(), _Model())]
    if is_grid_file(data):
        datasets, listed = _read(as_path(data))
        models = models if spec.grid.model else listed or models
    spec = replace(spec, sources={name: source for name, source in spec.sources.items() if name != "train"})
    data_names = _distinct([one.name or _data_name(one) for one in datasets])
    for dataset, data_name in zip(datasets, data_names, strict=True):
        named = []
        for table, about in models:
            one = spec.above(table.above(dataset))
            named += [(replace(one, model=replace(one.model, model=model)), about) for model in one.grid.model or [""]]
        model_names = _distinct([str(about.name or one.model.name) for one, about in named])
        for (one, about), model_name in zip(named, model_names, strict=True):
            if (source := about.examples_from) and slug(source) not in set(model_names) - {model_name}:
                raise InputError(f"examples_from must name another model of the file: {', '.join(model_names)}.")
            tasks, several = one.grid.task or [None], len(one.grid.task) > 1
            for task, wording in zip(tasks, _distinct([Path(task or "").stem for task in tasks]), strict=True):
                prefix = f"{data_name}/" * (len(datasets) > 1) + f"{wording}/" * several
                member = replace(one, reading=replace(one.reading, task=task))
                if several:
                    member = replace(member, name=one.name or name_for(one.sources["train"]), wording=wording)
                folder = prefix + model_name if prefix or len(named) > 1 else ALONE
                yield folder, member, source and prefix + slug(source)


def _data_name(spec: RunSpec) -> str:
    own_task = spec.grid.task[0] if len(spec.grid.task) == 1 and "task" in spec.given else None
    return Path(own_task or str(spec.sources["train"])[:200]).stem


def _read(path: Path) -> tuple[list[RunSpec], list[tuple[RunSpec, _Model]]]:
    shared = read_toml(path)
    datasets, models = shared.pop("datasets", []), shared.pop("models", [])
    for tables, section, key in ((datasets, "datasets", "data"), (models, "models", "model")):
        if not isinstance(tables, list) or not all(isinstance(t, dict) and isinstance(t.get(key), str) for t in tables):
            raise InputError(f'In {path}, each [[{section}]] table needs a line {key} = "...".')
    if not datasets:
        raise InputError(f"{path} has no [[datasets]] table. If it is a task file, give it with {option('task')}.")
    if any(key in table for table in [*datasets, *models] for key in ("max_cost", "dry_run", "no_report")):
        raise InputError(f"In {path}, max_cost, dry_run and no_report hold for the whole grid. Put them at the top.")

    def parsed(table: Mapping[str, Any], own: type[Struct] = Struct) -> tuple[RunSpec, Any]:
        table = {key: _beside(path, key, value) for key, value in table.items()}
        options = {key: value for key, value in table.items() if key not in own.__struct_fields__}
        try:
            return RunSpec.parse(RUN_OPTIONS, options, environment=False), msgspec.convert(table, own)
        except (InputError, msgspec.ValidationError) as error:
            raise InputError(f"In {path}: {error}") from None

    top, specs = parsed(shared)[0], []
    for own, about in (parsed(table, _Dataset) for table in datasets):
        sourced = own.above(top).on(train=about.data, validation=about.validation, test=about.test)
        # Only a task in its own table names a data set.
        specs.append(replace(sourced, name=about.name and visible(about.name), given=own.given))
    return specs, [parsed(table, _Model) for table in models]


def _beside(file: Path, key: str, value: Any) -> Any:
    """Paths are relative to the file."""
    if isinstance(value, list):
        return [_beside(file, key, one) for one in value]
    if not isinstance(value, str):
        return value
    kind, _, name = value.partition(":")
    if key == "model" and kind in ("llama", "hf") and name and (file.parent / name).exists():
        return f"{kind}:{file.parent / name}"
    if key == "task" and is_preset(value, file.parent):
        return value
    if key in ("data", "validation", "test", "task", "cache") and "://" not in value:
        return str(file.parent / as_path(value))
    return value


def _distinct(names: Sequence[str]) -> list[str]:
    slugs = list(map(slug, names))
    return [name if name not in slugs[:i] else f"{name}-{slugs[:i].count(name) + 1}" for i, name in enumerate(slugs)]
