"""An embedding model in an exported folder, with the settings by which it runs on ONNX Runtime."""

from pathlib import Path

from msgspec import Struct

from uncttp.errors import InputError
from uncttp.files import digest, read_json, sha256, slug, write_json

FORMAT = 1
WEIGHTS, TOKENIZER = FILES = "model.safetensors", "tokenizer.json"  # all that a BERT needs
_RECORD = "encoder.json"


class Settings(Struct, frozen=True, kw_only=True):
    """Of a BERT. The defaults are those of all the default models."""

    longest: int  # tokens that it reads at once
    heads: int = 12
    epsilon: float = 1e-12
    by_first_token: bool = False  # a text's vector is that token's, and not the mean of all


class Record(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    settings: Settings
    hashes: dict[str, str]  # of the files


def place_of(model: str, exported: Path) -> Path:
    """The folder within an `exported` one for the model that a classifier knows by that name."""
    return exported / "embedding-models" / f"{slug(model)}-{digest(model)}"


def is_bundle(folder: Path) -> bool:
    return (folder / _RECORD).is_file()


def seal(folder: Path, settings: Settings) -> None:
    write_json(folder / _RECORD, Record(settings=settings, hashes={name: sha256(folder / name) for name in FILES}))


def record_of(folder: Path) -> Record:
    return read_json(folder / _RECORD, Record, newest=FORMAT)


def checked(folder: Path) -> Settings:
    """A copy that was cut short may have zeros for weights, and would give wrong labels without a word."""
    record = record_of(folder)
    for file in (folder / name for name in FILES):
        if not file.is_file() or sha256(file) != record.hashes.get(file.name):
            raise InputError(f"{file} is missing or damaged. Copy the exported folder again, or export again.")
    return record.settings
