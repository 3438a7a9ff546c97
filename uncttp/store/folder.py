"""What a run's folder holds: its manifest, its texts, its rows and their summary.

Its files are the one record of progress. A text with a finished row is not probed again, and a method with a
complete result is not evaluated again, whatever the cache holds.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import compress, count, filterfalse
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from uncttp.data.task import Instance
from uncttp.engine.meter import Meter, total
from uncttp.errors import InputError
from uncttp.files import read_lines, slug, write_json, writing_lines
from uncttp.messages import command
from uncttp.probing.parse import PARSER
from uncttp.probing.prompts import Prompter
from uncttp.probing.protocols import protocol_for
from uncttp.probing.selfcheck import unscored
from uncttp.probing.summary import Summary
from uncttp.probing.ttp import Ttp
from uncttp.probing.ttp_summary import TtpSummary
from uncttp.store import migrate, ranked_list
from uncttp.store.label_summary import LabelSummary
from uncttp.store.manifest import LABEL, Manifest

COLUMNS = "columns"  # beside the splits: the other cells of the training file's rows, but not in a probe
EXAMPLES = "examples.json"

Stored = tuple[Instance, Any]  # a text with its row, or with None if its line is missing or damaged


class Folder:
    """Until they are committed, new files lie in `drafts`: scratch folders that are read before the run's own."""

    def __init__(self, path: Path, manifest: Manifest, drafts: Sequence[Path] = ()) -> None:
        self.path, self.manifest, self.drafts = path, manifest, drafts
        self.stored = Manifest.read(path)
        self.prompter = Prompter(manifest.task, manifest.answers)
        self.protocol = protocol_for(manifest.probing)(self.prompter, manifest.probing)
        self.data_name, self.model_name = manifest.data_name, slug(manifest.model.name)
        self.stands_for = self.probed_count  # it stays so when a dry run thins the texts out
        self.assume: Callable[[Iterable[Any]], Iterable[Any]] = iter  # a dry run fills in the rows not yet probed

    @property
    def title(self) -> str:
        return f"{self.data_name}, {self.model_name}"

    def file(self, name: str) -> Path:
        return next(filter(Path.exists, (draft / name for draft in self.drafts)), self.path / name)

    def instances(self, split: str, fingerprint: str | None = None, only: bytes | None = None) -> Iterator[Instance]:
        """Texts that have been replaced, or that only a transfer used, are found by their `fingerprint`."""
        other = self.file(split_file(split, fingerprint or self.manifest.data[split].fingerprint))
        return read_lines(other if other.exists() else self.file(split_file(split)), Instance, only)

    def probed(self, only: bytes | None = None) -> Iterator[Instance]:
        """The texts that get a row: the training texts, or in a fit a sample of them."""
        if not self.manifest.probed:
            return self.instances("train", only=only)
        return iter(self._sample if only is None else compress(self._sample, only))

    @property
    def probed_count(self) -> int:
        return len(self.manifest.probed) or self.manifest.data["train"].rows

    @cached_property
    def _sample(self) -> list[Instance]:
        ids = set(self.manifest.probed)
        return [instance for instance in self.instances("train") if instance.id in ids]

    def rows(self, only: bytes | None = None) -> Iterator[Any]:
        return read_lines(self.file(self.protocol.file), self.protocol.row_type, only)

    def stored_rows(self) -> Iterator[Stored]:
        rows = self.sound_rows()
        row = next(rows, None)
        for instance in self.probed():
            while row and row.id < instance.id:
                row = next(rows, None)
            yield instance, row if row and row.id == instance.id else None
        deque(rows, maxlen=0)  # a later row may be out of order

    def sound_rows(self) -> Iterator[Any]:
        path, decode, last = self.file(self.protocol.file), msgspec.json.Decoder(self.protocol.row_type).decode, -1
        with suppress(FileNotFoundError), path.open("rb") as file:
            for line in file:
                try:
                    row = decode(line)
                except (msgspec.DecodeError, UnicodeError):
                    continue
                if row.id < last:
                    raise InputError(f"The lines of {path} have been put in another order. Sort them by their id.")
                last = row.id
                yield row

    @cached_property
    def summary(self) -> Summary | None:
        path = self.file("summary.json")
        kind = LabelSummary if self.manifest.kind == LABEL else self.protocol.summary_type
        return migrate.summary(path, kind) if path.exists() else None

    @property
    def categorised(self) -> TtpSummary:
        """The summary, for work that needs categories."""
        if self.manifest.kind == LABEL:
            raise InputError(
                f"{self.path} holds a model's labels, and was not probed. Give its labels.csv to probe or fit."
            )
        if not isinstance(self.protocol, Ttp):
            raise InputError(f"{self.path} was not probed for categories. Its rows are in {self.protocol.file}.")
        if not isinstance(self.summary, TtpSummary):
            raise InputError(f"{self.path} has no rows yet. Go on with {command('resume', self.path)}")
        return self.summary

    def save_rows(self, rows: Iterable[Any], meters: Sequence[Meter]) -> Summary:
        write: Callable[[Any], Any]
        with writing_lines(self._top / self.protocol.file) as write:
            summary = self.protocol.tally(map(write, self.assume(rows)))
        if (unasked := self.probed_count - summary.instances) > 0:
            summary = replace(summary, instances=self.probed_count, errors=summary.errors + unasked, complete=False)
            summary.unasked = unasked
        if self.manifest.probing.selfcheck and isinstance(summary, TtpSummary) and any(map(unscored, self.rows())):
            summary.complete = False
        if kept := self.summary:  # the rows do not hold them
            summary.repeats_asked, summary.repeats = kept.repeats_asked, kept.repeats
            summary.repeat_flip_rate, summary.superseded = kept.repeat_flip_rate, kept.superseded
        self.save_summary(summary, meters)
        if not self.drafts and (ranked := self.protocol.ranking(self.rows())):
            ranked_list.write(ranked, self.path / ranked.file)
        return summary

    def save_summary(self, summary: Summary, meters: Sequence[Meter]) -> None:
        self.summary = replace(summary, parser=PARSER, **(total(meters) if meters else {}))
        write_json(self._top / "summary.json", self.summary)

    @property
    def _top(self) -> Path:
        return next(iter(self.drafts), self.path)

    def forget(self) -> None:
        """Read the files afresh when they are next wanted."""
        for name in ("summary", "result_files", "_sample"):
            vars(self).pop(name, None)


def split_file(split: str, fingerprint: str | None = None) -> str:
    return f"data/{split}-{fingerprint[:12]}.jsonl" if fingerprint else f"data/{split}.jsonl"


def next_earlier(folder: Path, stem: str) -> Path:
    """A new folder's path, for what a run held before."""
    return next(filterfalse(Path.exists, (folder / "earlier" / f"{stem}-{number}" for number in count(1))))
