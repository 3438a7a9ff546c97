"""llama:FILE or llama:OWNER/REPO, a GGUF that llama.cpp runs in worker processes."""

from collections.abc import Hashable

from msgspec.structs import replace

from uncttp.engine.engine import Backend
from uncttp.engine.options import ModelOptions
from uncttp.engine.prices import Price
from uncttp.engine.providers import Estimator, Provider, Resources
from uncttp.engine.providers.llama.backend import LocalBackend
from uncttp.engine.providers.llama.devices import placements
from uncttp.engine.providers.llama.models import content_hash, pull
from uncttp.errors import require
from uncttp.files import as_path


class Llama(Provider):
    can = frozenset({"choice", "states"})
    tuned_by = ("wave", "24,96,240")

    def backend(self, resources: Resources) -> Backend:
        return LocalBackend(self.options, resources.meter)

    def settled(self) -> ModelOptions:
        path = as_path(self.options.name)
        return replace(self.options, model=f"llama:{path.absolute()}") if path.is_file() else self.options

    def _identity(self) -> str:
        return f"gguf:{content_hash(pull(self.options.name))}"

    def price(self) -> Price:
        return Price(0, 0)

    def shares(self) -> Hashable:
        return self.options.devices, self.options.ray

    def estimator(self) -> Estimator:
        require("llama_cpp", "local", "A local model")
        from uncttp.engine.providers.llama.estimates import Estimates

        return Estimates(pull(self.options.name), placements(self.options))
