"""Where open batches are on record. Apart from the Batch API's code, so that a look does not load the SDK."""

from pathlib import Path

from uncttp.engine.options import ModelOptions
from uncttp.errors import InputError
from uncttp.messages import option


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
