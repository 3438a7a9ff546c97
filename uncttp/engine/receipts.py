"""Where open batches are noted. Apart from the Batch API's code, so that a look does not load the SDK."""

from pathlib import Path


def receipts_folder(state: Path) -> Path:
    return state / "batches"


def open_receipts(folder: Path) -> list[Path]:
    return sorted(folder.glob("*.json"))
