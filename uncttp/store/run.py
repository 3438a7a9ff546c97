"""A run: a folder with its results, its lock, and the way in which drafted files become its own."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from filelock import FileLock, Timeout
from msgspec.structs import replace

from uncttp.engine.receipts import open_receipts, receipts_folder
from uncttp.errors import InputError
from uncttp.files import LEFTOVERS, replacing, sha256, write_json
from uncttp.messages import option
from uncttp.probing.protocols import protocol_for
from uncttp.stats.results import Results
from uncttp.store.folder import COLUMNS, Folder, split_file
from uncttp.store.manifest import Manifest
from uncttp.store.results import ResultFile, result_files


class Run(Folder):
    @cached_property
    def result_files(self) -> list[ResultFile]:
        return result_files(self)

    @property
    def results(self) -> Results | None:
        return next((file.results for file in self.result_files if not file.is_transfer), None)

    @property
    def has_open_batches(self) -> bool:
        return any(open_receipts(receipts_folder(state)) for state in [self.path, *self.path.glob("transfer-*")])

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
            if Manifest.read(self.path) != self.stored:
                raise InputError(f"Another uncttp has just changed {self.path}. Try again.")
            # Other subfolders may be runs with locks of their own.
            for leftover in (*self.path.glob(LEFTOVERS), *receipts_folder(self.path).glob(LEFTOVERS)):
                leftover.unlink()
            self.forget()
            yield

    def commit(self, files: Sequence[str] = ()) -> None:
        """Move the drafts in, under the lock. Texts that stored results rest on are kept, under their fingerprint.

        `files` are those that only its kind of run writes.
        """
        stored = self.stored.data if self.stored else {}
        drafted = {path.stem: path for draft in self.drafts for path in draft.glob("data/*.jsonl")}
        columns = drafted.pop(COLUMNS, None)
        ours = [] if self.stored else [self.protocol.file, "summary.json", "results.json", "answers.jsonl", *files]
        for name in [*ours, *map(split_file, drafted.keys() - stored.keys())]:
            # A start that was killed before it wrote run.json leaves copies of the data, which are no one's work.
            if (path := self.path / name).exists() and (name in ours or sha256(path) != sha256(self.file(name))):
                raise InputError(f"{path} is not from a run, and would be overwritten. Give another {option('out')}.")
        for name, draft in drafted.items():
            if name in stored.keys() - {"train"} and stored[name].fingerprint != self.manifest.data[name].fingerprint:
                for file in self.result_files:
                    write_json(file.path, file.results)  # in today's format, which names its texts
                _copy(self.path / split_file(name), self.path / split_file(name, stored[name].fingerprint))
            _copy(draft, self.path / split_file(name))
        for name in stored.keys() - self.manifest.data.keys():  # a fit that had it has been set aside
            (self.path / split_file(name)).unlink(missing_ok=True)
        if columns:
            _copy(columns, self.path / split_file(COLUMNS))
        now = replace(self.manifest, data={"train": self.manifest.data["train"]})
        if self.stored and (self.stored.differences(now) or self.stored.grouped != now.grouped):
            # They are of a start that got no reply, or of a fit that has been set aside.
            for name in ("summary.json", protocol_for(self.stored.probing).file):
                (self.path / name).unlink(missing_ok=True)
        self.manifest.write(self.path)
        self.drafts, self.stored = (), Manifest.read(self.path)
        self.forget()


def _copy(source: Path, target: Path) -> None:
    if source.exists():
        with replacing(target) as scratch:
            shutil.copyfile(source, scratch)
