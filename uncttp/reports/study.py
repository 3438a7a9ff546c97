"""The runs of one report, loaded, each with a title that tells it from the others."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from uncttp.evaluation.results import Results
from uncttp.runs.folder import Manifest, RunFolder, slug
from uncttp.runs.grid import runs_in


@dataclass(frozen=True)
class Run:
    title: str
    folder: RunFolder
    manifest: Manifest
    summary: dict[str, Any]
    results: Results | None
    transfers: list[Results]

    @property
    def model(self) -> str:
        return model_name(self.manifest.model.model)

    @property
    def categorised(self) -> int:
        return int(sum(self.summary["categories"].values()))


def model_name(model: str) -> str:
    return slug(model.partition(":")[2])


def load(paths: Sequence[Path]) -> list[Run]:
    manifests = {folder: folder.manifest() for folder in runs_in(paths)}
    titles = {folder: f"{m.name}, {model_name(m.model.model)}" for folder, m in manifests.items()}
    repeats = Counter(titles.values())
    runs: list[Run] = []
    for folder, manifest in manifests.items():
        title = titles[folder]
        if repeats[title] > 1:
            title += f" ({folder.path.resolve().name})"
        if any(run.title == title for run in runs):
            title += f" {len(runs) + 1}"
        runs.append(Run(title, folder, manifest, folder.labelled_summary(), folder.results(), folder.transfers()))
    return runs
