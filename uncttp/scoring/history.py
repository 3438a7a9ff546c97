"""What a classifier's folder shows of how it was made. It is only read."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from msgspec import Struct

from uncttp.classify.classifier_file import CLASSIFIER, Saved
from uncttp.data.overlap import text_key
from uncttp.data.task import Instance
from uncttp.files import read_json
from uncttp.fitting.promise import divided
from uncttp.stats.results import FORMAT
from uncttp.store.folder import Folder, split_file
from uncttp.store.label_folder import LEDGER
from uncttp.store.manifest import FIT, LABEL, UNLABELLED, Manifest
from uncttp.teaching.ledger import NONE, Ledger
from uncttp.teaching.pile import Pile


@dataclass(frozen=True)
class History:
    manifest: Manifest | None
    metric: str | None
    learnt: list[Instance]
    is_whole: bool  # else `learnt` has only the examples of its prompt, if any
    # By their `text_key`: texts that it learnt from with no label, and those that its threshold was chosen on.
    unlabelled: set[bytes] = field(default_factory=set)
    certifying: set[bytes] = field(default_factory=set)


class _Results(Struct, frozen=True):
    """These fields of results.json are the same in every format."""

    metric: str | None = None
    unlabelled: int = 0


def metric_of(path: Path, saved: Saved) -> str | None:
    """That which it was chosen by, if that is on record."""
    _, manifest, results = _records(path)
    return _metric(manifest, results, saved)


def _records(path: Path) -> tuple[Path, Manifest | None, _Results | None]:
    folder = path if path.is_dir() else path.parent
    is_its_own = (folder / CLASSIFIER).is_file() and (path.is_dir() or path.name == CLASSIFIER)  # else an example file
    manifest = Manifest.read(folder) if is_its_own else None
    has_results = is_its_own and (folder / "results.json").is_file()
    return folder, manifest, read_json(folder / "results.json", _Results, newest=FORMAT) if has_results else None


def _metric(manifest: Manifest | None, results: _Results | None, saved: Saved) -> str | None:
    if results:
        return results.metric
    if manifest and manifest.kind == LABEL:
        return "accuracy"
    return manifest.fit.metric if manifest and manifest.fit else saved.metric


def history_of(path: Path, saved: Saved) -> History:
    folder, manifest, results = _records(path)
    metric = _metric(manifest, results, saved)
    if manifest and (folder / split_file("train")).is_file():
        if manifest.kind == LABEL:
            return History(manifest, metric, _taught(folder, manifest), is_whole=True)
        if manifest.kind == FIT:
            return _of_a_fit(Folder(folder, manifest), saved, metric, bool(results and results.unlabelled))
    examples = saved.pipeline.prompt.examples if saved.pipeline.prompt else ()
    return History(manifest, metric, [one.instance for one in examples], is_whole=False)


def _of_a_fit(fit: Folder, saved: Saved, metric: str | None, used_unlabelled: bool) -> History:
    def rows(split: str) -> list[Instance]:
        return list(fit.instances(split)) if fit.file(split_file(split)).is_file() else []

    train, certifying = rows("train"), []
    if saved.promise and saved.promise.of_test:  # otherwise they are among the training rows
        seed = fit.manifest.probing.seed
        certifying = divided(train, rows("test"), saved.promise.max_error, seed, own_test=True).certifying
    return History(
        fit.manifest,
        metric,
        train,
        is_whole=True,
        unlabelled={text_key(row.text) for row in rows(UNLABELLED)} if used_unlabelled else set(),
        certifying={text_key(row.text) for row in certifying if row.stock is None},
    )


def _taught(folder: Path, manifest: Manifest) -> list[Instance]:
    """The head of `label` learns only from the texts that the model was asked about. With no ledger, any may be."""
    pile, ledger = Pile(folder / split_file("train"), manifest.probing.seed), Ledger.read(folder / LEDGER)
    numbers = np.hstack([NONE, *(one.learnt for one in ledger.rounds)]) if ledger else np.arange(len(pile))
    return list(pile.texts(numbers))


def likely_metric(saved: Saved) -> str:
    """For a classifier that has left its folder: what it was tuned for, as far as its rule shows."""
    rule = saved.pipeline.rule
    if rule.label is not None:
        return f"f1:{saved.task.labels[rule.label]}"
    return "macro-f1" if rule.boosts or saved.pipeline.sets else "accuracy"
