"""What a command means for the runs that it touches. Planning reads and checks everything, and sends nothing."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from uncttp.engine.invocation import Invocation
from uncttp.engine.options import ModelOptions
from uncttp.steps.spec import RunSpec
from uncttp.store.run import Run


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
