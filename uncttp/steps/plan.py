"""What a command means for the runs that it touches. Planning reads and checks everything, and sends nothing."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from uncttp.engine.invocation import Invocation
from uncttp.engine.options import ModelOptions
from uncttp.errors import InputError
from uncttp.result import Result
from uncttp.steps.spec import RunSpec
from uncttp.store.run import Run
from uncttp.tables import Table


@dataclass
class Step(ABC):
    """Work on one run. In a dry run it is taken on engines that only count."""

    run: Run

    @property
    def model(self) -> ModelOptions:
        return self.run.manifest.model

    @property
    def waits(self) -> bool:
        """Whether it needs the other steps to have been taken."""
        return False

    def commit(self) -> None:
        self.run.commit()

    @abstractmethod
    async def take(self, invocation: Invocation) -> None:
        """Do what is not yet done. After a stop, it is taken again."""

    def finish(self, plan: "Plan") -> None:  # noqa: B027 (few have anything to do)
        """Once every step has been taken."""


@dataclass(frozen=True)
class Plan:
    out: Path
    steps: Sequence[Step]
    spec: RunSpec
    index: Mapping[str, str | None] = field(default_factory=dict)  # of a grid
    to_report: bool = False

    @property
    def runs(self) -> list[Run]:
        return list(dict.fromkeys(step.run for step in self.steps))


async def count_once(plan: Plan, scratch: Path, invocation: Invocation) -> dict[str, Any]:
    """The estimate of steps that make the same calls whatever the replies. They write only to `scratch`."""
    for step in plan.steps:
        step.run.drafts = [scratch / "counted", *step.run.drafts]
        await step.take(invocation)
    return invocation.estimate()


@dataclass(frozen=True, kw_only=True)
class Kind:
    """A kind of run. The command that makes such runs declares it, and those that take any run then know it."""

    name: str
    step: Callable[[Run], Step]  # that goes on with one
    load: Callable[[Run], Result]
    show: Callable[[Run, Result], None]  # in the terminal
    tables: Callable[[Run], Sequence[Table]] = lambda _: ()  # on the page, which has parts of its own for some kinds
    estimate: Callable[[Plan, Path, Invocation], Awaitable[dict[str, Any]]] = count_once


_KINDS: dict[str, Kind] = {}


def declared(kind: Kind) -> Kind:
    return _KINDS.setdefault(kind.name, kind)


def kind_of(run: Run) -> Kind:
    if run.manifest.kind not in _KINDS:
        raise InputError(f"{run.path} is a run of the kind '{run.manifest.kind}'. Upgrade uncttp to open it.")
    return _KINDS[run.manifest.kind]
