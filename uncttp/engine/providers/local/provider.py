"""A model that runs in worker processes of ours, whichever library they use."""

from abc import abstractmethod
from collections.abc import Hashable
from pathlib import Path
from typing import ClassVar

from msgspec.structs import replace

from uncttp.engine.engine import Backend
from uncttp.engine.options import ModelOptions
from uncttp.engine.prices import Price
from uncttp.engine.providers import Estimator, Provider, Resources
from uncttp.engine.providers.local.estimates import Estimates, Outline
from uncttp.engine.providers.local.worker_api import Setup, Worker
from uncttp.engine.providers.local.workers.backend import LocalBackend
from uncttp.engine.providers.local.workers.devices import Placement, gpu_layers, placements
from uncttp.engine.providers.local.workers.process import ProcessWorker
from uncttp.errors import require
from uncttp.files import as_path
from uncttp.messages import from_shell, option


class Local(Provider):
    can = frozenset({"choice", "states"})
    tuned_by = ("wave", "24,96,240")
    kind: ClassVar[str]  # the prefix of a model's name
    for_a_gpu: ClassVar[str]  # what to say if there is a GPU that the library cannot use

    @abstractmethod
    def require_library(self) -> None: ...

    @abstractmethod
    def can_use_gpus(self) -> bool: ...

    @staticmethod
    @abstractmethod
    def is_a_model(path: Path) -> bool:
        """Whether a name means this path, and not a repo."""

    @abstractmethod
    def pull(self) -> Path:
        """Where the model is, fetched if need be."""

    @abstractmethod
    def content_hash(self) -> str: ...

    @abstractmethod
    def outline(self) -> Outline: ...

    def backend(self, resources: Resources) -> Backend:
        return LocalBackend(self.options, resources.meter, self._workers, self.for_a_gpu)

    def settled(self) -> ModelOptions:
        path = as_path(self.options.name)
        return replace(self.options, model=f"{self.kind}:{path.absolute()}") if self.is_a_model(path) else self.options

    def price(self) -> Price:
        return Price(0, 0)

    def shares(self) -> Hashable:
        return self.options.devices, self.options.ray

    def estimator(self) -> Estimator:
        self.require_library()
        return Estimates(self.outline(), self.placements())

    def placements(self) -> list[Placement]:
        return placements(self.options, self.can_use_gpus)

    def _workers(self) -> list[Worker]:
        options = self.settled()
        setup = Setup(
            self.kind,
            str(self.pull()),
            threads=1,
            context=options.context,
            gpu_layers=gpu_layers(options),
            dtype=options.dtype,
            from_shell=from_shell.get(),
        )
        if options.ray:
            require("ray", "ray", option("ray"))
            from uncttp.engine.providers.local.workers.cluster import ray_workers

            model = setup.model if self.is_a_model(as_path(options.name)) else options.name
            return ray_workers(options, replace(setup, model=model, content_hash=self.content_hash()))
        self.require_library()
        places = self.placements()
        return [ProcessWorker(replace(setup, threads=at.threads, workers=len(places)), at.environment) for at in places]
