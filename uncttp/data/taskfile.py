"""Task files, of which the presets are three."""

import tomllib
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct, field

from uncttp.data.options import DataOptions
from uncttp.data.task import Task, Templates, spelt
from uncttp.errors import InputError
from uncttp.files import as_path
from uncttp.messages import option

PRESETS = ("humor", "phrasebank", "sarcasm")
_MAX_BYTES = 2**20


class Download(Struct, frozen=True, forbid_unknown_fields=True):
    """How to read the data set as it is published. It applies to files whose names match."""

    names: tuple[str, ...]
    options: DataOptions
    test_member: str | None = None  # where the test split comes from, if not from the same file


class TaskFile(Struct, frozen=True, forbid_unknown_fields=True):
    labels: tuple[str | int | bool, ...] = ()
    mapping: dict[str, str] = field(default_factory=dict)
    text_column: str | tuple[str, ...] = ()
    label_column: str | None = None
    templates: Templates = field(default_factory=Templates)
    system: str = ""
    descriptions: dict[str, str] = field(default_factory=dict)
    examples: Literal["inline", "turns"] = "inline"
    sizes: tuple[int, int, int] | None = None  # of train, validation and test, for `uncttp run`
    download: Download | None = None

    def task(self, labels: tuple[str, ...]) -> Task:
        """`labels`, if any, are those of the command line."""
        names = labels or self.labels or dict.fromkeys(self.mapping.values())
        return Task(
            spelt(map(str, names)),
            self.mapping,
            templates=self.templates,
            system=self.system.strip(),
            descriptions=self.descriptions,
            examples=self.examples,
        )


def read_toml(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise InputError(f"{path} is over 1 MB, which is too large for a settings file.")
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 (at byte {error.start}). Save it as UTF-8.") from error
    except (OSError, tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"Cannot read {path} as TOML: {error}") from error


def is_preset(name: str, folder: Path = Path()) -> bool:
    """A file of that name in `folder` comes first."""
    return name.lower() in PRESETS and not (folder / name).is_file()


def load(name: str | None) -> TaskFile:
    if name is None:
        return TaskFile()
    path = as_path(name)
    if is_preset(name):
        content = tomllib.loads((files("uncttp.data") / "presets" / f"{name.lower()}.toml").read_text())
    elif path.is_file():
        if not (content := read_toml(path)):
            raise InputError(f"The task file {name} is empty.")
    else:
        raise InputError(f"{option('task', name)} is neither a file nor a preset ({', '.join(PRESETS)}).")
    try:
        return msgspec.convert(content, TaskFile)
    except msgspec.ValidationError as error:
        keys = "labels, mapping, text_column, label_column, system, descriptions, examples, sizes and templates"
        raise InputError(
            f"In the task file {name}: {error}. Its keys are {keys}. Plain keys go above any [table]."
        ) from error
