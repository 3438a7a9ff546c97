"""Taking runs from wherever they stand to their end, different models at the same time."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import anyio

from uncttp.engine.engine import first_error
from uncttp.engine.invocation import Invocation, open_engine
from uncttp.engine.options import ModelOptions
from uncttp.errors import UncttpError
from uncttp.evaluation.options import EvaluationOptions
from uncttp.evaluation.results import Results
from uncttp.runs.evaluate import CustomSelector, add_selfcheck, evaluate, methods_for, needs_selfcheck
from uncttp.runs.folder import Manifest, RunFolder, slug
from uncttp.runs.probe import Probe, spending

log = logging.getLogger(__name__)


@dataclass
class Work:
    """One run's share of an invocation."""

    folder: RunFolder
    manifest: Manifest
    probe: bool = True
    evaluation: EvaluationOptions | None = None
    target: tuple[ModelOptions, str] | None = None  # another model, and its identity, to give the examples to
    custom: Mapping[str, CustomSelector] = field(default_factory=dict)
    results: Results | None = None
    spent: list[dict[str, Any]] = field(default_factory=list)  # by each engine that it opened

    @property
    def model(self) -> ModelOptions:
        return self.target[0] if self.target else self.manifest.model

    async def run(self, invocation: Invocation) -> None:
        folder, manifest, evaluation = self.folder, self.manifest, self.evaluation
        own = replace(invocation, client=None) if self.target else invocation
        async with open_engine(manifest.model, manifest.identity, own, state=folder.path) as engine:
            try:
                if self.probe:
                    await Probe(folder, manifest, engine).run()
                if evaluation and needs_selfcheck(methods_for(manifest, evaluation)[0]):
                    await add_selfcheck(folder, manifest, engine)
                if evaluation and not self.target:
                    self.results = await evaluate(folder, manifest, evaluation, engine, custom=self.custom)
            finally:
                self.spent.append(spending(engine.meter))
        if evaluation and self.target:
            name = self.model.model
            async with open_engine(*self.target, invocation, state=folder.path / f"transfer-{slug(name)}") as engine:
                try:
                    self.results = await evaluate(
                        folder, manifest, evaluation, engine, transfer_to=name, custom=self.custom
                    )
                finally:
                    self.spent.append(spending(engine.meter))


async def run_all(works: Sequence[Work], invocation: Invocation) -> None:
    """Runs that would share a rate limit or a device take turns. One model's stop does not stop another."""
    queues = defaultdict(list)
    for work in works:
        model = work.model
        queues[(model.devices, model.ray) if model.local else (model.model, model.base_url)].append(work)
    errors: list[UncttpError] = []

    async def take_turns(queue: list[Work]) -> None:
        for work in queue:
            prefix = f"{work.manifest.name}, {slug(work.model.name)}: " if len(works) > 1 else ""
            try:
                await work.run(_prefixed(invocation, prefix))
            except UncttpError as error:
                errors.append(type(error)(f"{prefix}{error}"))

    try:
        async with anyio.create_task_group() as tasks:
            for queue in queues.values():
                tasks.start_soon(take_turns, queue)
    except BaseExceptionGroup as group:
        raise first_error(group) from None
    for error in errors[1:]:
        log.warning("%s", error)
    if errors:
        raise errors[0]


def _prefixed(invocation: Invocation, prefix: str) -> Invocation:
    return replace(invocation, watch=lambda name, draws, meter: invocation.watch(prefix + name, draws, meter))
