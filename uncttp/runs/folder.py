"""A run folder: its manifest, its own copy of the data, and where each result goes."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import msgspec
from filelock import FileLock, Timeout
from msgspec import Struct, field

from uncttp.data.ingest import read_instances
from uncttp.data.options import DataOptions
from uncttp.data.task import Instance, Task
from uncttp.engine.options import ModelOptions
from uncttp.engine.receipts import open_receipts, receipts_folder
from uncttp.errors import InputError
from uncttp.evaluation.options import EvaluationOptions
from uncttp.evaluation.results import FORMAT as RESULTS_FORMAT
from uncttp.evaluation.results import Results
from uncttp.files import read_json, read_lines, replacing, write_json
from uncttp.probing.options import AnswerOptions, ProbeOptions
from uncttp.probing.probe import Prober, Row
from uncttp.probing.unlabelled import Stance

FORMAT = 1  # of run.json, summary.json, and the folder's JSON Lines files


class Split(Struct, frozen=True):
    source: str
    rows: int
    fingerprint: str  # of the instances, so the same however the file was saved
    source_sha256: str | None = None


def _versions() -> dict[str, str]:
    found = {}
    for package in ("uncttp", "llama-cpp-python"):
        try:
            found[package] = version(package)
        except PackageNotFoundError:
            continue
    return found


class Manifest(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    name: str  # of the data set, for reports
    identity: str
    model: ModelOptions
    answers: AnswerOptions
    probing: ProbeOptions
    reading: DataOptions
    task: Task
    data: dict[str, Split]
    whole_fingerprint: str  # of the training texts before --shard
    evaluation: EvaluationOptions | None = None  # the latest that was asked for
    pipeline: bool = False  # made by `uncttp run`, so that a resume goes on to the report
    versions: dict[str, str] = field(default_factory=_versions)

    def prober(self) -> Prober:
        return Prober(self.task, self.answers, self.probing)


def slug(name: str) -> str:
    """A model's or data set's name as a file name."""
    return re.sub(r"[^\w.-]+", "-", name.rpartition("/")[2].removesuffix(".gguf")).strip("-.")[:80] or "unnamed"


@dataclass(frozen=True)
class RunFolder:
    path: Path

    def split(self, name: str) -> Path:
        return self.path / "data" / f"{name}.jsonl"

    def instances(self, name: str) -> Iterator[Instance]:
        return read_instances(self.split(name))

    def adopt(self, name: str, staged: Path) -> None:
        with replacing(self.split(name)) as scratch:
            shutil.copyfile(staged, scratch)

    @property
    def probes(self) -> Path:
        return self.path / "probes.jsonl"

    def rows(self) -> Iterator[Row]:
        return read_lines(self.probes, Row)

    @property
    def stances(self) -> Path:
        return self.path / "stances.jsonl"

    def stance_rows(self) -> Iterator[Stance]:
        return read_lines(self.stances, Stance)

    @property
    def exists(self) -> bool:
        return (self.path / "run.json").is_file()

    def manifest(self) -> Manifest:
        if not self.exists:
            inside = sorted(str(found.parent) for found in self.path.glob("**/run.json"))[:5] if self.path.name else []
            hint = f" Name one of those inside it: {', '.join(inside)}" if inside else " Make one with `uncttp probe`."
            raise InputError(f"{self.path} is not a run folder: it has no run.json.{hint}")
        return read_json(self.path / "run.json", Manifest, newest=FORMAT)

    def save(self, manifest: Manifest) -> None:
        # The cap is for one invocation: kept, it would be granted anew by every resume.
        model = msgspec.structs.replace(manifest.model, max_cost=None)
        write_json(self.path / "run.json", msgspec.structs.replace(manifest, model=model))

    def summary(self) -> dict[str, Any] | None:
        path = self.path / "summary.json"
        return read_json(path, dict[str, Any], newest=FORMAT) if path.exists() else None

    def save_summary(self, summary: dict[str, Any]) -> dict[str, Any]:
        summary = {"format": FORMAT, **summary}
        write_json(self.path / "summary.json", summary)
        return summary

    def labelled_summary(self) -> dict[str, Any]:
        """For work that needs categories."""
        if self.manifest().probing.unlabelled:
            raise InputError(f"{self.path} holds texts without labels. Its result is to_label.csv.")
        if (summary := self.summary()) is None:
            raise InputError(f"{self.path} has no rows yet. Run: uncttp resume {self.path}")
        return summary

    def open_batches(self) -> bool:
        return bool(open_receipts(receipts_folder(self.path)))

    def results_path(self, transfer_to: str | None = None) -> Path:
        return self.path / (f"results-{slug(transfer_to)}.json" if transfer_to else "results.json")

    def results(self) -> Results | None:
        return _results(self.results_path()) if self.results_path().exists() else None

    def transfers(self) -> list[Results]:
        return [_results(path) for path in sorted(self.path.glob("results-*.json"))]

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Two invocations in one folder would pay for the same calls."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock = FileLock(self.path / ".lock", timeout=0, thread_local=False).acquire()
        except Timeout:
            raise InputError(f"Another uncttp is at work in {self.path}. Wait for it, or stop it.") from None
        except OSError as error:
            raise InputError(f"Cannot write to {self.path}: {error.strerror}.") from error
        with lock:
            # Of a run that was killed while it wrote. Other subfolders may be runs with locks of their own.
            for leftover in (*self.path.glob(".*.tmp"), *receipts_folder(self.path).glob(".*.tmp")):
                leftover.unlink()
            yield


def _results(path: Path) -> Results:
    return read_json(path, Results, newest=RESULTS_FORMAT)
