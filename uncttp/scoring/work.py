"""A scoring from start to end. All that can be wrong with its input is found before the first call."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace

from uncttp.data.groups import FEWEST_NEW
from uncttp.data.label_sets import in_python, members
from uncttp.data.overlap import text_key
from uncttp.data.sources import name_of
from uncttp.engine.invocation import Invocation
from uncttp.engine.meter import total
from uncttp.errors import InputError
from uncttp.fitting.options import metric_for
from uncttp.messages import heartbeat, option, visible
from uncttp.predicting.loaded import Loaded, Verdict
from uncttp.result import Result
from uncttp.scoring.asking import count_calls, verdicts_of
from uncttp.scoring.common_labels import Wording, wordings
from uncttp.scoring.fair_rows import fair_rows
from uncttp.scoring.history import History, history_of, likely_metric
from uncttp.scoring.judging import Answers, Judge, got_worse, outcome_of
from uncttp.scoring.summary import PromiseCheck, ScoreSummary, Standing
from uncttp.stats.codebook import Codebook
from uncttp.stats.marks import FAILED
from uncttp.steps.spec import RunSpec
from uncttp.threads import in_thread


async def score(spec: RunSpec, paths: Sequence[Path], invocation: Invocation) -> Result:
    """`paths` has the classifier's, and then that of any that it is compared with."""
    with heartbeat(lambda: "reading the data"):
        scoring = await in_thread(_Scoring, spec, paths)
    rows = scoring.fair.rows
    if spec.call.dry_run:
        dry = Invocation(dry=True, rough=True)
        for side in scoring.sides:
            await count_calls(side.loaded, rows, dry)
        return Result(None, {"dry_run": True, "instances": len(rows)} | dry.estimate())
    invocation.budget.cap = spec.model.cap
    with invocation.resumable(lambda: None):
        verdicts = [await verdicts_of(side.loaded, rows, invocation) for side in scoring.sides]
    return await in_thread(scoring.result, verdicts, total(invocation.meters))


@dataclass(frozen=True)
class _Side:
    name: str
    loaded: Loaded
    history: History
    wording: Wording

    @property
    def metric(self) -> str:
        name = self.history.metric or likely_metric(self.loaded.saved)
        return f"f1:{self.wording.names[name[3:]]}" if name.startswith("f1:") else name


class _Scoring:
    def __init__(self, spec: RunSpec, paths: Sequence[Path]) -> None:
        loaded = [Loaded(path, spec, spec.call.dry_run) for path in paths]
        worded = wordings(loaded[0].saved.task, loaded[1].saved.task if loaded[1:] else None)
        self.sides = [
            _Side(visible(path), one, history_of(path, one.saved), wording)
            for path, one, wording in zip(paths, loaded, worded, strict=True)
        ]
        self._options, self._task = spec.own, worded[0].common
        self._metric = metric_for(spec.own.metric or self.sides[0].metric, self._task.labels)
        self.fair, self._codebook = fair_rows(spec, self._task, [s.history for s in self.sides]), Codebook(self._task)
        self._check_labels(name_of(spec.sources["texts"]))

    def _check_labels(self, name: str) -> None:
        task, rows = self._task, self.fair.rows
        held = [some for row in rows if {*task.labels}.issuperset(some := members(row.label or "", task))]
        if not held:
            raise InputError(
                f"No new row of {name} has a label of the classifier's, which are {', '.join(task.labels[:10])}. The "
                f"first has '{rows[0].label}'. If the labels are in another column, give {option('label_column')}."
            )
        counts = Counter(label for row in rows for label in members(row.label or "", task))
        absent = [label for label in task.labels if label not in counts]
        unknown = [label for label, _ in counts.most_common() if label not in task.labels]
        if absent and unknown and not self._options.new_labels:  # a score without those rows would flatter
            raise InputError(
                f"{name} has {counts[unknown[0]]:,} row(s) with the label '{unknown[0]}', which the classifier lacks, "
                f"and no new row with {', '.join(map(repr, absent[:5]))}. If that is one label under two names, "
                f"correct the file. If not, give {option('new_labels', True)} to leave such rows out."
            )
        if self._metric.startswith("f1:") and not any(self._metric[3:] in some for some in held):
            raise InputError(
                f"No new row of {name} has the label '{self._metric[3:]}', so its F1 cannot be measured. Label some "
                f"that have it, or give another {option('metric')}."
            )

    def result(self, verdicts: Sequence[Sequence[Verdict]], spent: dict[str, Any]) -> Result:
        fair, said = self.fair, list(map(self._answers, self.sides, verdicts))
        judge = Judge(self._task, self._codebook, self._metric, fair.rows, said)
        labels = judge.labels(said[0], said[1] if said[1:] else None)
        held = [row.label for row in labels]
        own, *others = (self._standing(*one, judge, held) for one in zip(self.sides, said, fair.learnt, strict=True))
        difference = judge.difference(*said) if others else None
        summary = ScoreSummary(
            outcome=outcome_of(difference, self._options.max_loss, own.promise),
            metric=self._metric,
            rows=fair.given,
            texts=int(judge.scored.sum()),
            left_out=fair.given - len(fair.rows),
            unknown=judge.unknown(said[0]),
            stock=judge.stock,
            labels=labels,
            against=others[0] if others else None,
            difference=difference,
            max_loss=self._options.max_loss,
            worse_labels=got_worse(labels),
            notes=[*self._notes(), *fair.notes],
            **spent,
        )
        rows = list(compress(self._rows(verdicts), judge.scored))
        return Result(None, msgspec.to_builtins(own) | msgspec.to_builtins(summary), rows.copy)

    def _answers(self, side: _Side, verdicts: Sequence[Verdict]) -> Answers:
        labels = dict.fromkeys(one.label for one in verdicts)  # in a fixed order, on which the resampling depends
        codes = {one: FAILED if one is None else self._codebook.code(side.wording.of(one)) for one in labels}
        return Answers(
            np.array([codes[one.label] for one in verdicts], np.int32),
            np.array([one.review for one in verdicts]),
            np.array([one.is_unfamiliar for one in verdicts]),
        )

    def _standing(self, side: _Side, said: Answers, learnt: int, judge: Judge, held: Sequence[str]) -> Standing:
        return Standing(
            classifier=side.name,
            method=side.loaded.saved.method,
            score=judge.score(said),
            learnt=learnt if side.history.is_whole else None,
            no_label=int((said.predicted[judge.scored] < 0).sum()),
            review=int(said.review[judge.scored].sum()),
            lacks=sorted(set(held) - set(side.wording.names.values())),
            promise=self._promise(side, said, judge),
        )

    def _promise(self, side: _Side, said: Answers, judge: Judge) -> PromiseCheck | None:
        if not (made := side.loaded.saved.promise):
            return None
        if made.threshold is None or not side.loaded.promise:
            return PromiseCheck(verdict="unchecked", max_error=made.max_error)
        certifying = np.array([text_key(row.text) in side.history.certifying for row in self.fair.rows])
        return judge.promise(said, made.max_error, certifying)

    def _notes(self) -> Iterator[str]:
        own, last = self.sides[0], self.sides[-1]
        for side in self.sides:
            if not side.history.is_whole:
                yield (
                    f"{side.name} does not show which texts it learnt from. If this file has any, its score is too "
                    "high. The fit's own folder shows them."
                )
        if (new := sum(row.stock is None for row in self.fair.rows)) < min(FEWEST_NEW, len(self.fair.rows)):
            yield f"All but {new} of the rows hold often repeated texts, so the score is only for those wordings."
        if not (self._options.metric or own.history.metric):
            yield f"{own.name} does not name its fit's metric. If that was another, give {option('metric')}."
        if not self._options.metric and last.history.metric and last.metric != self._metric:
            yield f"{last.name} was chosen by another metric. To compare by that, give {option('metric', last.metric)}."

    def _rows(self, verdicts: Sequence[Sequence[Verdict]]) -> Iterator[dict[str, Any]]:
        """Each classifier's label is as it gives it, and the right one is as the first would."""
        tasks = [side.wording.own for side in self.sides]
        for row, *given in zip(self.fair.rows, *verdicts, strict=True):
            label, has_it = row.label or "", {*tasks[0].labels}.issuperset(members(row.label or "", self._task))
            task = self._task if has_it else replace(self._task, label_type="text")
            found = {"id": row.id, "text": row.text, "label": in_python(label, task)}
            for name, one, own in zip(("predicted", "against"), given, tasks, strict=False):
                found[name] = None if one.label is None else in_python(one.label, own)
            yield found | {"confidence": given[0].confidence, "review": given[0].review}
