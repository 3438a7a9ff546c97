"""Whether a fit's folder holds the classifier that was last asked for, and keeping the one before it."""

import logging
import shutil
from pathlib import Path

from msgspec import Struct

from uncttp.errors import InputError
from uncttp.files import read_json
from uncttp.fitting.options import FitOptions
from uncttp.messages import command
from uncttp.selectors.options import EvaluationOptions
from uncttp.stats.results import FORMAT
from uncttp.store.folder import Folder, next_earlier
from uncttp.store.manifest import FIT, Manifest

log = logging.getLogger(__name__)

# The first of these says that it is whole.
_OUTCOME = ("results.json", "answers.jsonl", "classifier.json", "classifier-*.npz", "report.html")
_BASIS = ("run.json", "summary.json", "probes.jsonl", "data/*.jsonl")


class FitRequest(Struct, frozen=True):
    """The `options` of a fit's results."""

    evaluation: EvaluationOptions | None
    fit: FitOptions | None

    @classmethod
    def of(cls, manifest: Manifest) -> "FitRequest":
        return cls(manifest.evaluation, manifest.fit)


class _Made(Struct, frozen=True):
    """The part of results.json that says what they are of."""

    data: dict[str, str]
    options: FitRequest | None = None


def _holds(folder: Path, manifest: Manifest) -> bool:
    """Whether the fit that the `manifest` asks for is finished there."""
    if not ((folder / "results.json").exists() and (folder / "classifier.json").exists()):
        return False
    data = {name: split.fingerprint for name, split in manifest.data.items()}
    return read_json(folder / "results.json", _Made, newest=FORMAT) == _Made(data, FitRequest.of(manifest))


def is_finished(run: Folder) -> bool:
    return run.stored is not None and run.stored.grouped == run.manifest.grouped and _holds(run.path, run.manifest)


def set_aside(folder: Path) -> None:
    """Move a finished fit to earlier/, as a whole folder that can be reported on and predicted with."""
    if not (folder / "results.json").exists():
        return
    aside = next_earlier(folder, "fit")
    (aside / "data").mkdir(parents=True)
    for path in (path for pattern in (*_BASIS, *_OUTCOME) for path in folder.glob(pattern)):
        shutil.copyfile(path, aside / path.relative_to(folder))
    for path in [path for pattern in _OUTCOME for path in folder.glob(pattern)]:
        path.unlink()
    log.info("The earlier classifier and its results are kept in %s.", aside)


def check_finished(folder: Path) -> None:
    """Refuse a fit's folder whose latest fit stopped early. A classifier that was copied out of one has no run.json."""
    manifest = Manifest.read(folder)
    if not (manifest and manifest.kind == FIT) or _holds(folder, manifest):
        return
    if (folder / "classifier.json").exists() and not (folder / "results.json").exists():
        return  # only the results are gone
    if not manifest.grouped:
        raise InputError(f"The latest fit in {folder} stopped early. Give its fit command again.")
    earlier = max(folder.glob("earlier/fit-*"), key=lambda path: (len(path.name), path.name), default=None)
    instead = f"Or name the classifier before it, which is in {earlier}." if earlier else ""
    raise InputError(
        f"The latest fit in {folder} has no classifier yet. Go on with {command('resume', folder)}\n{instead}".strip()
    )
