"""results.json and answers.jsonl, of a run's own model or of one that was given its examples."""

import logging
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from uncttp.data.task import Instance
from uncttp.engine.credentials import hidden, stands_for
from uncttp.evaluation.results import Results
from uncttp.files import digest, read_lines, slug, write_json, write_lines
from uncttp.messages import visible
from uncttp.runs import migrations

if TYPE_CHECKING:
    from uncttp.evaluation.findings import Findings
    from uncttp.runs.run import Run

log = logging.getLogger(__name__)


class ResultFile:
    def __init__(self, run: "Run", path: Path) -> None:
        self.run = run
        self.path = path
        self.answers = path.with_name(f"answers{path.stem.removeprefix('results')}.jsonl")
        self.is_transfer = path.name != "results.json"

    @classmethod
    def of_transfer(cls, run: "Run", model: str, identity: str) -> "ResultFile":
        """Named for the model, and for its identity too if another model has that name."""
        for file in run.result_files:
            if file.is_transfer and (
                stands_for(file.results.identity or "", identity) or migrations.is_of(file, model, identity)
            ):
                return file
        path = run.path / f"results-{slug(model)}.json"
        return cls(run, path.with_stem(f"{path.stem}-{digest(hidden(identity))}") if path.exists() else path)

    @property
    def model_name(self) -> str:
        """In full if its short form is another model's too."""
        name = visible(self.results.model.partition(":")[2])
        return (
            name
            if sum(slug(f.results.model) == slug(self.results.model) for f in self.run.result_files) > 1
            else slug(name)
        )

    @property
    def title(self) -> str:
        run = self.run
        return (
            f"{run.data_name}, {self.model_name} with the examples of {run.model_name}"
            if self.is_transfer
            else run.title
        )

    @cached_property
    def results(self) -> Results:
        return migrations.results(self.path, self.run, self.is_transfer)

    @cached_property
    def test_texts(self) -> list[Instance]:
        fingerprint = self.results.data.get("test")
        unscored = set(self.results.unscored)
        return [one for one in self.run.instances("test", fingerprint) if one.id not in unscored] if fingerprint else []

    @cached_property
    def findings(self) -> "Findings":
        from uncttp.evaluation.findings import Findings
        from uncttp.evaluation.marks import Answer, as_marks

        answers = read_lines(self.answers, Answer) if self.answers.exists() else ()
        return Findings(self.results, as_marks(answers, self.test_texts, self.run.manifest.task.labels))

    def on(self, data: dict[str, str]) -> "ResultFile | None":
        """This model's results on those texts: the current ones, or ones that were set aside."""
        return next((f for f in (self, self._aside(data)) if f.path.exists() and f.results.data == data), None)

    def save(self, findings: "Findings", texts: list[Instance]) -> None:
        """Results on other texts are set aside in earlier/, from where an evaluation on those takes them back."""
        from uncttp.evaluation.marks import as_answers

        if self.path.exists() and self.results.data != findings.results.data:
            aside = self._aside(self.results.data)
            write_json(aside.path, self.results)
            if self.answers.exists():
                self.answers.replace(aside.answers)
            log.warning("The results on other texts are kept in %s.", aside.path)
        if findings.marks or self.answers.exists():
            write_lines(self.answers, as_answers(findings.marks, texts, self.run.manifest.task.labels))
        write_json(self.path, findings.results)
        for path in ((back := self._aside(findings.results.data)).path, back.answers):
            path.unlink(missing_ok=True)
        self.run.forget()

    def upgrade(self) -> None:
        write_json(self.path, self.results)

    def _aside(self, data: dict[str, str]) -> "ResultFile":
        return ResultFile(self.run, self.run.path / "earlier" / f"{self.path.stem}-{digest(data)}.json")
