"""What an evaluation is asked for, and afterwards what came of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from uncttp.engine.options import ModelOptions
from uncttp.methods import for_an_experiment
from uncttp.probing.candidate import CustomSelector
from uncttp.selectors.options import EvaluationOptions
from uncttp.stats.results import Key, Results
from uncttp.store.manifest import Split
from uncttp.store.run import Run

if TYPE_CHECKING:  # numpy is slow to import, and a probe needs none
    from uncttp.classify.pipeline import Pipeline
    from uncttp.evaluation.search import Search


@dataclass
class Evaluation:
    options: EvaluationOptions
    data: Mapping[str, Split]
    transfer: tuple[ModelOptions, str] | None = None  # another model, and its identity, to give the examples to
    selectors: Mapping[str, CustomSelector] = field(default_factory=dict)
    search: "Search | None" = None  # for a dry run, in place of that of the options
    drawn: "dict[Key, list[Pipeline]] | None" = None  # for a dry run, whose searches share their example sets
    selfchecked: bool = False  # for a dry run that has counted the SelfCheck calls already
    results: Results | None = None  # for the methods asked for
    stored: Results | None = None  # with the earlier ones
    changed: bool = False  # whether the stored results did

    def needs_selfcheck(self, run: Run) -> bool:
        methods, _ = for_an_experiment(self.options, run.manifest.model, run.manifest.probing.samples, self.selectors)
        return not self.selfchecked and any(method.wants("selfcheck") for method in methods)
