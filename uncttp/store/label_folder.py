"""The files of a run of `label`, and keeping those that were made for an earlier request."""

import logging
from pathlib import Path

from uncttp.errors import InputError
from uncttp.messages import command
from uncttp.store.folder import next_earlier
from uncttp.store.manifest import LABEL, Manifest

log = logging.getLogger(__name__)

LABELS, TO_CHECK, WAVERING, LEDGER = "labels.csv", "to_check.csv", "wavering.csv", "ledger.json"
OWN_FILES = (LABELS, TO_CHECK, WAVERING, LEDGER, "classifier.json")
_OUTCOME = (WAVERING, "summary.json", "classifier.json", "classifier-*.npz", "report.html", LEDGER, LABELS)


def set_aside(folder: Path) -> Path | None:
    """The rows to check by hand stay, as they are the same for any agreement."""
    if not (folder / LABELS).exists():
        return None
    (aside := next_earlier(folder, "labels")).mkdir(parents=True)
    for path in [path for pattern in _OUTCOME for path in folder.glob(pattern)]:
        path.rename(aside / path.name)
    log.info("The earlier labels and their classifier are kept in %s.", aside)
    return aside


def bring_back(aside: Path, folder: Path) -> None:
    for path in list(aside.iterdir()):
        path.replace(folder / path.name)
    aside.rmdir()
    log.info("They are back in %s, as the new request could not start.", folder)


def check_has_a_classifier(folder: Path) -> None:
    manifest = Manifest.read(folder)
    if manifest and manifest.kind == LABEL and not (folder / "classifier.json").exists():
        raise InputError(f"{folder} has no classifier yet. Go on with {command('resume', folder)}")
