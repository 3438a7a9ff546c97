"""results.json and answers.jsonl, of a run's own model or of one that was given its examples."""

import logging
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from uncttp.data.task import Instance
from uncttp.engine.credentials import hidden, stands_for
from uncttp.files import digest, read_lines, slug, write_json, write_lines
from uncttp.messages import visible
from uncttp.probing.candidate import Candidate
from uncttp.probing.ttp import Probe
from uncttp.stats.results import Results
from uncttp.store import migrate
from uncttp.store.folder import Folder

if TYPE_CHECKING:  # numpy is slow to import, and a probe needs none
    from uncttp.stats.findings import Findings
    from uncttp.stats.marks import Answer

log = logging.getLogger(__name__)


class ResultFile:
    def __init__(self, run: Folder, path: Path) -> None:
        self.run = run
        self.path = path
        self.answers = path.with_name(f"answers{path.stem.removeprefix('results')}.jsonl")
        self.is_transfer = path.name != "results.json"

    @cached_property
    def model_name(self) -> str:
        """In full if its short form is another model's too."""
        name = visible(self.results.model.partition(":")[2])
        alike = [file for file in result_files(self.run) if slug(file.results.model) == slug(self.results.model)]
        return name if len(alike) > 1 else slug(name)

    @property
    def title(self) -> str:
        if self.is_transfer:
            return f"{self.run.data_name}, {self.model_name} with the examples of {self.run.model_name}"
        return self.run.title

    @cached_property
    def results(self) -> Results:
        return migrate.results(self.path, self.run.stored or self.run.manifest, self._candidates, self.is_transfer)

    @cached_property
    def test_texts(self) -> list[Instance]:
        fingerprint = self.results.data.get("test")
        unscored = set(self.results.unscored)
        if self.results.folds:
            return [one for one in self.run.instances("train") if one.id not in unscored]
        return [one for one in self.run.instances("test", fingerprint) if one.id not in unscored] if fingerprint else []

    @cached_property
    def findings(self) -> "Findings":
        from uncttp.stats.codebook import Codebook
        from uncttp.stats.findings import Findings
        from uncttp.stats.marks import as_marks

        codebook = Codebook(self.run.manifest.task)
        return Findings(self.results, as_marks(self.read_answers(), self.test_texts, codebook), codebook.names)

    def read_answers(self) -> "Iterable[Answer]":
        from uncttp.stats.marks import Answer

        return read_lines(self.answers, Answer) if self.answers.exists() else ()

    def on(self, data: dict[str, str]) -> "ResultFile | None":
        """This model's results on those texts: the current ones, or ones that were set aside."""
        return next((f for f in (self, self._aside(data)) if f.path.exists() and f.results.data == data), None)

    def save(self, findings: "Findings", texts: list[Instance]) -> None:
        """Results on other texts are set aside in earlier/, from where an evaluation on those takes them back."""
        from uncttp.stats.marks import as_answers

        if self.path.exists() and self.results.data != findings.results.data:
            aside = self._aside(self.results.data)
            write_json(aside.path, self.results)
            if self.answers.exists():
                self.answers.replace(aside.answers)
            log.warning("The results on other texts are kept in %s.", aside.path)
        if findings.marks or self.answers.exists():
            names = findings.names or self.run.manifest.task.labels
            write_lines(self.answers, as_answers(findings.marks, texts, names, findings.trust))
        write_json(self.path, findings.results)
        taken_back = self._aside(findings.results.data)
        for path in (taken_back.path, taken_back.answers):
            path.unlink(missing_ok=True)
        self.run.forget()

    def _candidates(self, ids: set[int]) -> Iterator[Candidate]:
        """Each training text, and then again with what its row says, if it has one."""
        for one in self.run.instances("train"):
            if one.id in ids:
                yield Candidate.uncategorised(one)
        for row in self.run.sound_rows():
            if row.id in ids and isinstance(row, Probe) and not row.failed:
                yield Candidate.of(row)

    def _aside(self, data: dict[str, str]) -> "ResultFile":
        return ResultFile(self.run, self.run.path / "earlier" / f"{self.path.stem}-{digest(data)}.json")


def result_files(run: Folder) -> list[ResultFile]:
    """The run's own first, and then those of its transfers."""
    return [
        ResultFile(run, path) for path in (*run.path.glob("results.json"), *sorted(run.path.glob("results-*.json")))
    ]


def transfer_file(run: Folder, model: str, identity: str) -> ResultFile:
    """Named for the model, and for its identity too if another model has that name."""
    for file in (one for one in result_files(run) if one.is_transfer):
        if stands_for(file.results.identity or "", identity) or migrate.is_of(file.results, file.path, model, identity):
            return file
    path = run.path / f"results-{slug(model)}.json"
    return ResultFile(run, path.with_stem(f"{path.stem}-{digest(hidden(identity))}") if path.exists() else path)


def as_stored(results: Results | None) -> dict[str, Any]:
    """As results.json has them, with lists for tuples and strings for keys."""
    return msgspec.json.decode(msgspec.json.encode(results)) or {"complete": False, "methods": []}
