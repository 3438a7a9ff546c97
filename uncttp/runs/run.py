"""A run: a folder, its manifest and its lock.

Its files are the one record of progress. A text with a finished row is not probed again, and a method with a
complete result is not evaluated again, whatever the cache holds.
"""

import shutil
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from msgspec.structs import replace

from uncttp.data.task import Instance
from uncttp.engine.engine import Engine
from uncttp.engine.invocation import Invocation
from uncttp.engine.meter import Meter, total
from uncttp.engine.receipts import open_receipts, receipts_folder
from uncttp.engine.strata import SAMPLE
from uncttp.errors import InputError
from uncttp.evaluation.results import Results
from uncttp.files import LEFTOVERS, read_lines, replacing, sha256, slug, write_json, writing_lines
from uncttp.messages import command, option, visible
from uncttp.probing.parse import PARSER
from uncttp.probing.prompts import Prompter
from uncttp.probing.protocols import protocol_for
from uncttp.probing.selfcheck import unscored
from uncttp.probing.summary import Summary
from uncttp.probing.ttp import Ttp
from uncttp.probing.ttp_summary import TtpSummary
from uncttp.result import Result
from uncttp.runs import evaluating, examples, fit_folder, migrations, probing, ranking
from uncttp.runs.manifest import Manifest
from uncttp.runs.result_files import ResultFile

_FEWEST_OF_A_LABEL = 9
COLUMNS = "columns"  # beside the splits: the other cells of the training file's rows, in a fit


class Run:
    """Until `commit`, new files lie in `drafts`: scratch folders that are read before the run's own."""

    def __init__(self, path: Path, manifest: Manifest, drafts: Sequence[Path] = ()) -> None:
        self.path = path
        self.manifest = manifest
        self.drafts = drafts
        self.stored = Manifest.read(path)
        self.prompter = Prompter(manifest.task, manifest.answers)
        self.protocol = protocol_for(manifest.probing)(self.prompter, manifest.probing)
        self.data_name = manifest.data_name
        self.model_name = slug(manifest.model.name)
        self.stands_for = self.probed_count  # it stays so when a dry run thins the texts out
        self.assume: Callable[[Iterable[Any]], Iterable[Any]] = iter  # a dry run fills in the rows not yet probed

    @classmethod
    def open(cls, path: Path) -> "Run":
        if (manifest := Manifest.read(path)) is None:
            inside = sorted(str(found.parent) for found in path.glob("**/run.json"))[:5] if path.name else []
            hint = f"Name one of those inside it: {', '.join(inside)}" if inside else "Probing makes one."
            raise InputError(f"{path} is not a run folder: it has no run.json. {hint}")
        migrations.update(run := cls(path, manifest))
        return run

    @property
    def title(self) -> str:
        return f"{self.data_name}, {self.model_name}"

    def qualify(self, mark: str) -> None:
        self.model_name += f" ({visible(mark)})"

    # What it does

    async def probe(self, engine: Engine) -> None:
        await probing.probe(self, engine)

    async def evaluate(self, engine: Engine, invocation: Invocation, evaluation: "evaluating.Evaluation") -> None:
        await evaluating.evaluate(self, engine, invocation, evaluation)

    def select(self, out: Path, method: str | None = None, shots: tuple[int, ...] = ()) -> "examples.ExampleFile":
        return examples.select(self, out, method, shots)

    def audit(self, out: Path) -> Result:
        from uncttp.runs.auditing import audit  # scikit-learn is slow to import

        return audit(self, out)

    def report(self, folder: Path, others: Sequence["Run"] = (), export: Path | None = None) -> Path:
        from uncttp.reports.page import write_report  # the chart library is slow to import

        return write_report([self, *others], folder / "report.html", export)

    # What it holds

    def file(self, name: str) -> Path:
        return next((path for draft in self.drafts if (path := draft / name).exists()), self.path / name)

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

    def thin_out(self) -> None:
        """For a dry run: go on with a part of the texts, which has enough of each label to draw examples from."""
        if self.probed_count > SAMPLE:
            step, seen, ids = -(-2 * self.probed_count // SAMPLE), Counter[str | None](), []
            for place, text in enumerate(self.probed()):
                if not place % step or seen[text.label] < _FEWEST_OF_A_LABEL:
                    seen[text.label] += 1
                    ids.append(text.id)
            self.manifest = replace(self.manifest, probed=tuple(ids))
            vars(self).pop("_sample", None)

    @cached_property
    def _sample(self) -> list[Instance]:
        ids = set(self.manifest.probed)
        return [instance for instance in self.instances("train") if instance.id in ids]

    def rows(self, only: bytes | None = None) -> Iterator[Any]:
        return read_lines(self.file(self.protocol.file), self.protocol.row_type, only)

    @cached_property
    def summary(self) -> Summary | None:
        path = self.file("summary.json")
        return migrations.summary(path, self.protocol.summary_type) if path.exists() else None

    @property
    def categorised(self) -> TtpSummary:
        """The summary, for work that needs categories."""
        if not isinstance(self.protocol, Ttp):
            raise InputError(f"{self.path} was not probed for categories. Its rows are in {self.protocol.file}.")
        if not isinstance(self.summary, TtpSummary):
            raise InputError(f"{self.path} has no rows yet. Go on with {command('resume', self.path)}")
        return self.summary

    @cached_property
    def result_files(self) -> list[ResultFile]:
        """The run's own first, and then those of its transfers."""
        paths = [*self.path.glob("results.json"), *sorted(self.path.glob("results-*.json"))]
        return [ResultFile(self, path) for path in paths]

    @property
    def results(self) -> Results | None:
        return next((file.results for file in self.result_files if not file.is_transfer), None)

    @property
    def holds_its_fit(self) -> bool:
        return (
            self.stored is not None
            and self.stored.grouped == self.manifest.grouped
            and fit_folder.holds(self.path, self.manifest)
        )

    @property
    def has_open_batches(self) -> bool:
        return any(open_receipts(receipts_folder(state)) for state in [self.path, *self.path.glob("transfer-*")])

    # Writing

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
            ranking.write(ranked, self.path / ranked.file)
        return summary

    def save_summary(self, summary: Summary, meters: Sequence[Meter]) -> None:
        self.summary = replace(summary, parser=PARSER, **(total(meters) if meters else {}))
        write_json(self._top / "summary.json", self.summary)

    @property
    def _top(self) -> Path:
        return next(iter(self.drafts), self.path)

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

    def forget(self) -> None:
        """Read the summary and the results afresh when they are next wanted."""
        for name in ("summary", "result_files"):
            vars(self).pop(name, None)

    def set_fit_aside(self) -> None:
        """Before it is fitted again, so that a stop cannot leave the earlier classifier to pass for the new one."""
        fit_folder.set_aside(self.path)
        self.forget()

    def commit(self) -> None:
        """Move the drafts in, under the lock. Texts that stored results rest on are kept, under their fingerprint."""
        if self.stored and self.stored.fit and not self.holds_its_fit:
            self.set_fit_aside()
        stored = self.stored.data if self.stored else {}
        drafted = {path.stem: path for draft in self.drafts for path in draft.glob("data/*.jsonl")}
        columns = drafted.pop(COLUMNS, None)
        ours = [] if self.stored else [self.protocol.file, "summary.json", "results.json", "answers.jsonl"]
        ours += ["classifier.json"] if ours and self.manifest.fit else []
        for name in [*ours, *map(split_file, drafted.keys() - stored.keys())]:
            # A start that was killed before it wrote run.json leaves copies of the data, which are no one's work.
            if (path := self.path / name).exists() and (name in ours or sha256(path) != sha256(self.file(name))):
                raise InputError(f"{path} is not from a run, and would be overwritten. Give another {option('out')}.")
        for name, draft in drafted.items():
            if name in stored.keys() - {"train"} and stored[name].fingerprint != self.manifest.data[name].fingerprint:
                for file in self.result_files:
                    file.upgrade()
                _copy(self.path / split_file(name), self.path / split_file(name, stored[name].fingerprint))
            _copy(draft, self.path / split_file(name))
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


def split_file(split: str, fingerprint: str | None = None) -> str:
    return f"data/{split}-{fingerprint[:12]}.jsonl" if fingerprint else f"data/{split}.jsonl"


def _copy(source: Path, target: Path) -> None:
    if source.exists():
        with replacing(target) as scratch:
            shutil.copyfile(source, scratch)
