"""What a run of `label` may cost: from a head that is right at once, to one that is of no help."""

import dataclasses
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from uncttp.data.task import Instance
from uncttp.engine.cache.memory import MemoryStore
from uncttp.engine.engine import NOT_ASKED
from uncttp.engine.invocation import Invocation
from uncttp.engine.meter import Spending
from uncttp.engine.request import Reply, Request
from uncttp.labelling.asking import stored_ledger
from uncttp.labelling.wavering import Hinting
from uncttp.stats.marks import ERROR
from uncttp.store.run import Run
from uncttp.teaching.ledger import UNASKED
from uncttp.teaching.pile import Pile
from uncttp.teaching.planner import fewest_calls
from uncttp.threads import in_thread

_FIGURES = (*Spending.__struct_fields__, "seconds")


async def estimate(run: Run, start: Invocation) -> dict[str, Any]:
    manifest, options, prompter = run.manifest, run.manifest.label, run.prompter
    assert options
    pile = await in_thread(Pile, run.file("data/train.jsonl"), manifest.probing.seed)
    ledger = await in_thread(stored_ledger, run)
    codes = ledger.codes() if ledger else np.full(len(pile), UNASKED)
    open_ = (codes == UNASKED) | (codes == ERROR)
    fewest = fewest_calls(pile, len(prompter.labels), options.agreement) - int((~open_).sum())
    if ledger and ledger.is_decided:
        open_ &= (codes == ERROR) | np.isin(np.arange(len(pile)), ledger.rounds[-1].picks)
        fewest = int(open_.sum())

    async def count(
        texts: Callable[[], Iterable[Instance]], of: Callable[[Instance], Iterable[Request]]
    ) -> dict[str, Any]:
        invocation = dataclasses.replace(start, meters=[], counted=counted)
        async with invocation.engine(manifest.model, manifest.identity) as engine:
            await engine.about(
                texts, lambda some: engine.fill("labelling", lambda: (r for t in some() for r in of(t)), 0)
            )
        return invocation.estimate()

    counted = MemoryStore()
    plain = lambda text: [prompter.plain(text)]  # noqa: E731
    test = await count(lambda: run.instances("test") if "test" in manifest.data else (), plain)
    labels = await count(lambda: pile.texts(np.flatnonzero(open_)), plain)
    part = float(np.clip((fewest - labels["cached"]) / max(labels["requests"], 1), 0, 1))
    parts = [(test, 1.0), (labels, part)]
    if options.wavering:
        hinting, hinted = Hinting(run), np.flatnonzero(open_ | (codes >= 0))

        def hints(text: Instance) -> Iterable[Request]:
            answer = codes[pile.numbers_of([text])[0]]
            return hinting.requests(text, Reply(prompter.labels[answer]) if answer >= 0 else NOT_ASKED).values()

        share = (max(fewest, 0) + int((codes >= 0).sum())) / max(len(hinted), 1)
        parts.append((await count(lambda: pile.texts(hinted), hints), min(share, 1.0)))
    low = _sum([(found.get("low", found), share) for found, share in parts])
    why = "The low end is for a head that is right at once, and the high end for one that is of no help."
    return {**_sum([(found, 1.0) for found, _ in parts]), "low": low, "distinct": len(pile), "ends": why}


def _sum(parts: list[tuple[dict[str, Any], float]]) -> dict[str, Any]:
    """Each estimate counts for its share."""
    total: dict[str, Any] = {}
    for name in _FIGURES:
        known = all(found[name] is not None for found, _ in parts)
        total[name] = sum(found[name] * share for found, share in parts) if known else None
    return total | {name: round(total[name]) for name in _FIGURES if name not in ("cost_usd", "seconds")}
