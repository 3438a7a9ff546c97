"""The audit: every labelled row, ranked by how unlikely its label is. It reads the cache, and makes no call."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from uncttp.auditing import label_scores, own_rows
from uncttp.auditing.label_scores import Evidence
from uncttp.classify.features import DEPTHS, REQUESTS, Scores, answer_features
from uncttp.classify.labeller import Labeller, troubles
from uncttp.data.groups import grouped
from uncttp.data.task import Instance
from uncttp.engine.invocation import Invocation
from uncttp.fitting.learner import plain, probabilities_for
from uncttp.fitting.training_set import TrainingSet
from uncttp.methods import LEARNERS, method_named
from uncttp.outputs import check_output, read_csv
from uncttp.probing.protocol import Ranking
from uncttp.probing.ttp import Probe
from uncttp.result import Result
from uncttp.selectors.method import Method
from uncttp.selectors.options import EvaluationOptions
from uncttp.stats.results import Input
from uncttp.steps.materials import materials, with_embedding_model
from uncttp.store import ranked_list
from uncttp.store.manifest import FIT
from uncttp.store.run import Run
from uncttp.threads import blocking, interruptibly

log = logging.getLogger(__name__)

_HEADER = ["id", "text", "label", "suggested", "held", "score", "category", "model_answer", "decision"]
_BLOCK = 200_000  # rows that are learnt from together, which bounds the memory


def audit(run: Run, path: Path) -> Result:
    check_output(path, "an audit", rb"rank.id.text.label.")
    if run.manifest.kind != FIT:
        _ = run.categorised  # it refuses texts without labels
        if (in_file := own_rows.count_in_source(run)) > run.manifest.own_rows:
            log.warning(
                "This run holds %s of its file's %s rows, and only those are audited. To rank them all, audit a fit "
                "of the file, which needs no model.",
                *(f"{count:,}" for count in (run.manifest.own_rows, in_file)),
            )
    if path.suffix.lower() not in ("", ".csv", ".txt"):
        log.warning("An audit is always a CSV file, so %s may not open. Give it a name that ends in .csv.", path)
    audited = _Audit(run)
    ranked = ranked_list.write(Ranking(path.name, _HEADER, audited.scored()), path, own_rows.with_cells(run)[0])
    if audited.too_weak:
        log.warning(
            "%s not listed: no classifier learnt to tell these labels apart well enough, so its suspects would be its "
            "own mistakes. More labels, or a larger model, may help.",
            f"{audited.too_weak:,} rows are" if ranked else "Labels are",
        )
    summary = {"suspects": ranked, "disputed": audited.disputed, "too_weak": bool(audited.too_weak and not ranked)}
    return Result(path, summary, partial(_read, path))


class _Audit:
    def __init__(self, run: Run) -> None:
        self._run = run
        self.disputed = self.too_weak = 0  # rows

    def scored(self) -> Iterator[tuple[float, list[object]]]:
        """A block takes every Nth row, as a file may be sorted by label."""
        blocks = -(-self._run.manifest.own_rows // _BLOCK)
        for block in range(blocks):
            yield from self._block(list(islice(own_rows.with_cells(self._run)[1], block, None, blocks)))

    def _block(self, rows: Sequence[tuple[Instance, own_rows.Cells]]) -> Iterator[tuple[float, list[object]]]:
        run, cells = self._run, {row.id: own for row, own in rows}
        manifest = run.manifest
        probed = run.rows() if run.summary and run.summary.instances else ()
        probes = {row.id: row for row in probed if row.category and row.id in cells}
        texts = [row for row, _ in rows]
        data = self._training_set(texts if manifest.grouped else grouped(texts))
        if len(data.texts) < label_scores.FEWEST and probes:
            log.warning("There are too few texts to learn from, so only those that the model disputes are listed.")
            yield from self._by_the_model(list(probes.values()), cells)
            return
        evidence, answers = blocking(self._from_the_cache)(data) if manifest.kind == FIT else _from_rows(data, probes)
        probabilities = interruptibly(
            lambda: label_scores.held_out_probabilities(self._with_embeddings(data), evidence)
        )
        if label_scores.is_too_weak(data, probabilities):
            self.too_weak += len(rows)
            return
        placed = [(at, row) for at, repeats in enumerate(data.repeats) for row in repeats]
        gold = data.codebook.of(row for _, row in placed)
        doubts, likeliest = label_scores.judged(data, probabilities[[at for at, _ in placed]], gold)
        for (at, row), doubt, code in zip(placed, doubts.tolist(), likeliest.tolist(), strict=True):
            suggested = data.codebook.names[code]
            yield doubt, self._line(row, suggested, doubt, probes.get(row.id), answers.get(at), cells[row.id])

    def _training_set(self, rows: Sequence[Instance]) -> TrainingSet:
        given = materials(self._run, self._run.manifest.evaluation or EvaluationOptions())
        probabilities = probabilities_for(given, self._methods)
        return TrainingSet(rows, given, "accuracy", None, probabilities, every_text=True)

    @cached_property
    def _methods(self) -> list[Method]:
        """Those of the fit, which may have had too many texts for embeddings."""
        manifest = self._run.manifest
        named = manifest.evaluation.methods if manifest.kind == FIT and manifest.evaluation else ()
        return [method for method in map(method_named, named or LEARNERS) if method]

    def _with_embeddings(self, data: TrainingSet) -> TrainingSet:
        notes = list[str]()
        data.given, data.embedding_model = with_embedding_model(data.given, self._methods, notes)
        for note in notes:
            log.warning("%s", note)
        return data

    async def _from_the_cache(self, data: TrainingSet) -> tuple[Evidence, dict[int, str | None]]:
        """A fit's replies to the plain prompt, with the answer among them for each text's place."""
        manifest, reader = self._run.manifest, self._run.prompter.answer
        if not data.given.has_model or data.codebook.has_sets:
            return Evidence(np.zeros(0, np.int_), {}), {}
        pipeline = replace(plain(data)[0].pipeline, depths=DEPTHS if "states" in data.given.can else ())
        labeller = Labeller(pipeline, data.context)
        async with Invocation(dry=True).engine(manifest.model, manifest.identity) as engine:
            cases = labeller.cases(data.texts)
            replies = await engine.reading(lambda: [found for _, found in engine.read(cases, labeller.requests)])
        asked = {kind: name for kind, name in REQUESTS.items() if name in replies[0]}
        had = {kind: troubles([{name: one[name]} for one in replies], reader) == 0 for kind, name in asked.items()}
        had = {kind: mask for kind, mask in had.items() if 2 * mask.sum() > max(one.sum() for one in had.values())}
        read = np.flatnonzero(np.all(list(had.values()), axis=0)) if had else np.zeros(0, np.int_)
        some, found = [cases[at] for at in read], [replies[at] for at in read]
        features = {kind: pipeline.read(kind, data.context, some, found) for kind in had if some}
        return Evidence(read, features), {int(at): reader(replies[at]["answer"][0]) for at in read}

    def _by_the_model(
        self, probes: Sequence[Probe], cells: Mapping[int, own_rows.Cells]
    ) -> Iterator[tuple[float, list[object]]]:
        """Those rank first where it kept to another label even when it was given the user's."""
        for row in probes:
            answers = (row.answers["right_label"], row.answers["no_label"])
            if other := next((answer for answer in answers if answer not in (None, row.label)), None):
                votes = [*row.answers.values(), *row.samples]
                doubt = (_held(row) + 0.999 * votes.count(other) / len(votes)) / 2
                yield doubt, self._line(row.instance, other, doubt, row, answers[1], cells[row.id])

    def _line(
        self, row: Instance, suggested: str, doubt: float, probe: Probe | None, answer: str | None, own: own_rows.Cells
    ) -> list[object]:
        self.disputed += suggested != row.label
        held, category = (_held(probe), f"[{probe.category}]") if probe else (None, None)
        return [row.id, row.text, row.label, suggested, held, round(doubt, 4), category, answer, None, *own.values()]


def _from_rows(data: TrainingSet, probes: Mapping[int, Probe]) -> tuple[Evidence, dict[int, str | None]]:
    found = {at: probes[text.id] for at, text in enumerate(data.texts) if text.id in probes}
    features: dict[Input, Scores] = {}
    if found:
        features[Input.ANSWER] = answer_features([row.own for row in found.values()], data.context.prompter)
    return Evidence(np.array(list(found), np.int_), features), {at: p.answers["no_label"] for at, p in found.items()}


def _held(row: Probe) -> bool:
    return row.answers["no_label"] == row.answers["right_label"] not in (None, row.label)


def _read(path: Path) -> Iterator[dict[str, Any]]:
    for row in read_csv(path):
        numbers = {"rank": int(row["rank"]), "id": int(row["id"]), "score": float(row["score"])}
        yield {**row, **numbers, "held": row["held"] == "True", "category": row["category"].strip("[]")}
