"""Dry runs: the real procedure, on an engine that counts and sends nothing."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from itertools import cycle
from typing import Any

from msgspec.structs import replace

from uncttp.engine.dry import DryBackend
from uncttp.engine.engine import Engine
from uncttp.engine.invocation import Invocation, open_engine
from uncttp.engine.options import ModelOptions
from uncttp.evaluation.options import EvaluationOptions
from uncttp.evaluation.scoring import Scorer
from uncttp.evaluation.search import Search
from uncttp.probing.categories import CATEGORIES
from uncttp.probing.probe import Row
from uncttp.runs.evaluate import CustomSelector, methods_for, needs_selfcheck, prepare
from uncttp.runs.folder import Manifest, RunFolder
from uncttp.runs.probe import Probe, spending

log = logging.getLogger(__name__)

Estimate = dict[str, Any]

_FEWEST = ("000", "011", "111")  # the least that still gives Unc-TTP a result


async def estimate(
    folder: RunFolder,
    manifest: Manifest,
    evaluation: EvaluationOptions | None = None,
    *,
    probed: RunFolder | None = None,
    target: tuple[ModelOptions, str] | None = None,
    custom: Mapping[str, CustomSelector] | None = None,
) -> Estimate:
    """The top-level figures are the most that the search in `evaluation` may need.

    `probed` holds finished rows, if probing is not part of the work. `target` is another model to evaluate.
    """
    model, identity = target or (manifest.model, manifest.identity)
    if (probed or folder).open_batches():
        log.warning("This run has open batches. Their requests are counted here, but will not be sent again.")

    async def count(search: Search, assumed: Sequence[str]) -> Estimate:
        async with open_engine(model, identity, Invocation(), dry=True) as engine:
            probe = Probe(folder, manifest, engine)
            rows = probed.rows if probed else lambda: _assuming(probe.rows(), assumed)
            if not (probed or target):
                await probe.fill()
            methods = methods_for(manifest, evaluation)[0] if evaluation else []
            if (manifest.probing.selfcheck or needs_selfcheck(methods)) and not (target or manifest.probing.unlabelled):
                await probe.fill_selfcheck(rows)
            if evaluation:
                scored = (probe.selfcheck.scored(*pair) for pair in engine.read(rows(), probe.selfcheck.requests))
                experiment, _ = prepare(folder, manifest, scored, methods, evaluation, custom or {})
                await experiment.run(Scorer(engine, manifest.prober()), search)
            return counted(engine, model)

    heading = {"dry_run": True, "instances": manifest.data["train"].rows}
    if evaluation is None:
        return heading | await count("full", CATEGORIES)
    searches = {
        "full": {"low": await count("full", _FEWEST), "high": await count("full", CATEGORIES)},
        "race": {"low": await count("shortest-race", _FEWEST), "high": await count("race", CATEGORIES)},
    }
    return heading | searches[evaluation.search]["high"] | {"search": searches}


def counted(engine: Engine, model: ModelOptions) -> Estimate:
    assert isinstance(engine.backend, DryBackend)
    return spending(engine.meter) | {"seconds": None if model.batch else round(engine.backend.seconds, 1)}


def _assuming(rows: Iterator[Row], categories: Sequence[str]) -> Iterator[Row]:
    """Give the rows that are not probed yet these categories in turn, and replies that vary as much as can be."""
    for index, (row, category) in enumerate(zip(rows, cycle(categories))):
        if row.error:
            draws = len(row.samples)
            said = [row.wrong_label if (index >> draw) & 1 else row.label for draw in range(draws)]
            row = replace(
                row,
                category=category,
                samples_right=index % (draws + 1) if draws else None,
                replies=replace(row.replies, no_label=row.label, samples=said),
                error=None,
            )
        yield row


def total(estimates: Sequence[Any]) -> Any:
    """Add estimates up, figure by figure. A sum with an unknown part is unknown."""
    if not estimates:
        return {}
    if isinstance(first := estimates[0], dict):
        return {key: total([one[key] for one in estimates]) for key in first}
    return first if isinstance(first, bool) else None if None in estimates else sum(estimates)
