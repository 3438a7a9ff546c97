"""The audit: every labelled row, ranked by how unlikely its label is. It reads the cache, and makes no call."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from uncttp.classifiers import suspects
from uncttp.classifiers.labeller import answer_features, troubles
from uncttp.classifiers.methods import MAY_EMBED, has_embeddings
from uncttp.classifiers.questions import Questions
from uncttp.classifiers.recipe import Input, Scores
from uncttp.classifiers.study import Study
from uncttp.classifiers.suspects import Evidence
from uncttp.data.groups import grouped
from uncttp.data.task import Instance
from uncttp.engine.invocation import Invocation
from uncttp.engine.providers import NO_MODEL, provider_for
from uncttp.evaluation.options import EvaluationOptions
from uncttp.outputs import check_output, read_csv
from uncttp.probing.protocol import Ranking
from uncttp.probing.ttp import Probe
from uncttp.result import Result
from uncttp.runs import own_rows, ranking
from uncttp.runs.fitting import embedding_model_of
from uncttp.runs.run import Run
from uncttp.threads import blocking, interruptibly

log = logging.getLogger(__name__)

_HEADER = ["id", "text", "label", "suggested", "held", "score", "category", "model_answer", "decision"]
_BLOCK = 200_000  # rows that are learnt from together, which bounds the memory


def audit(run: Run, path: Path) -> Result:
    check_output(path, "an audit", rb"rank.id.text.label.")
    if not run.manifest.fit:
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
    ranked = ranking.write(Ranking(path.name, _HEADER, audited.scored()), path, own_rows.with_cells(run)[0])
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
        manifest, labels = run.manifest, run.prompter.labels
        probed = run.rows() if run.summary and run.summary.instances else ()
        probes = {row.id: row for row in probed if row.category and row.id in cells}
        seed, cache = manifest.probing.seed, manifest.model.cache_folder
        texts = [row for row, _ in rows]
        study = Study(
            texts if manifest.grouped else grouped(texts), run.prompter, "accuracy", seed, cache, None, every_text=True
        )
        if len(study.texts) < suspects.FEWEST and probes:
            log.warning("There are too few texts to learn from, so only those that the model disputes are listed.")
            yield from self._by_the_model(list(probes.values()), cells)
            return
        evidence, answers = blocking(self._from_the_cache)(study) if manifest.fit else _from_rows(study, probes)
        probabilities = interruptibly(lambda: suspects.held_out_probabilities(self._with_heads(study), evidence))
        if suspects.is_too_weak(study, probabilities):
            self.too_weak += len(rows)
            return
        for at, (repeats, shares) in enumerate(zip(study.repeats, probabilities.tolist(), strict=True)):
            chances = dict(zip(labels, shares, strict=True))
            for row in repeats:
                doubt, suggested = 1 - chances[row.label or ""], max(chances, key=chances.__getitem__)
                yield doubt, self._line(row, suggested, doubt, probes.get(row.id), answers.get(at), cells[row.id])

    def _with_heads(self, study: Study) -> Study:
        """A fit that left embeddings out may have had too many texts for them."""
        manifest, notes = self._run.manifest, list[str]()
        methods = manifest.evaluation.methods if manifest.fit and manifest.evaluation else ()
        study.read_words()
        wanted = has_embeddings() and (not methods or set(MAY_EMBED).intersection(methods))
        if wanted and (model := embedding_model_of(self._run, notes)):
            study.read_embeddings(model)
        for note in notes:
            log.warning("%s", note)
        return study

    async def _from_the_cache(self, study: Study) -> tuple[Evidence, dict[int, str | None]]:
        """A fit's replies to the plain prompt, with the answer among them for each text's place."""
        manifest = self._run.manifest
        options = manifest.evaluation or EvaluationOptions()
        logprobs = manifest.probing.logprobs or "calibrated" in options.methods
        can, methods = provider_for(manifest.model).can, ("zero-shot", "hidden")
        asked = Questions(study, methods, options, 0, can, logprobs, manifest.model.model != NO_MODEL).plain()
        if not asked:
            return Evidence(np.zeros(0, np.int_), {}), {}
        labeller = asked[0].labeller
        async with Invocation(dry=True).engine(manifest.model, manifest.identity) as engine:
            cases = labeller.cases(study.texts)
            replies = await engine.reading(lambda: [found for _, found in engine.read(cases, labeller.requests)])
        kinds: dict[Input, str] = {"answer": "answer", "hidden": "state"}
        had = {
            kind: troubles([{name: one[name]} for one in replies], study.prompter.answer) == 0
            for kind, name in kinds.items()
            if name in replies[0]
        }
        had = {kind: mask for kind, mask in had.items() if 2 * mask.sum() > max(one.sum() for one in had.values())}
        read = np.flatnonzero(np.all(list(had.values()), axis=0)) if had else np.zeros(0, np.int_)
        some, found = [cases[at] for at in read], [replies[at] for at in read]
        features: dict[Input, Scores] = {kind: labeller.features(kind, some, found) for kind in had if some}
        answers = {int(at): study.prompter.answer(replies[at]["answer"][0]) for at in read}
        return Evidence(read, features), answers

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


def _from_rows(study: Study, probes: Mapping[int, Probe]) -> tuple[Evidence, dict[int, str | None]]:
    found = {at: probes[text.id] for at, text in enumerate(study.texts) if text.id in probes}
    features: dict[Input, Scores] = {}
    if found:
        features["answer"] = answer_features([row.own for row in found.values()], study.prompter)
    return Evidence(np.array(list(found), np.int_), features), {at: p.answers["no_label"] for at, p in found.items()}


def _held(row: Probe) -> bool:
    return row.answers["no_label"] == row.answers["right_label"] not in (None, row.label)


def _read(path: Path) -> Iterator[dict[str, Any]]:
    for row in read_csv(path):
        numbers = {"rank": int(row["rank"]), "id": int(row["id"]), "score": float(row["score"])}
        yield {**row, **numbers, "held": row["held"] == "True", "category": row["category"].strip("[]")}
