"""Where open batches are on record. Apart from the Batch API's code, so that a look does not load the SDK."""

import hashlib
from pathlib import Path

from uncttp.engine.options import ModelOptions
from uncttp.errors import InputError
from uncttp.messages import option


def state_without_a_run(options: ModelOptions, identity: str) -> Path:
    """Work that has no folder keeps its open batches on record beside the cache, each model's apart."""
    return options.cache_folder / "predictions" / hashlib.sha256(identity.encode()).hexdigest()[:16]


def receipts_folder(state: Path) -> Path:
    return state / "batches"


def open_receipts(folder: Path) -> list[Path]:
    return sorted(folder.glob("*.json"))


def refuse_to_pay_twice(state: Path, options: ModelOptions) -> None:
    if not options.batch and open_receipts(folder := receipts_folder(state)):
        raise InputError(
            f"Batches are still open (see {folder}). Give {option('batch', True)} to collect them, or they are "
            "paid twice."
        )
