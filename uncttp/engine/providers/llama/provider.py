"""llama:FILE or llama:OWNER/REPO, a GGUF that llama.cpp runs in worker processes."""

from collections.abc import Hashable, Sequence
from functools import cached_property

from msgspec.structs import replace

from uncttp.engine.engine import Backend
from uncttp.engine.options import ModelOptions
from uncttp.engine.prices import Price
from uncttp.engine.providers import Estimator, Provider, Resources
from uncttp.engine.providers.llama.backend import LocalBackend
from uncttp.engine.providers.llama.devices import placements
from uncttp.engine.providers.llama.models import content_hash, pull
from uncttp.engine.providers.llama.traits import Traits
from uncttp.engine.request import Decoding, Message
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

    def revision(self, decoding: Decoding) -> str:
        return "+to-the-answer" if self._traits.leads_to_the_answer else ""

    def revision_for(self, messages: Sequence[Message]) -> str:
        return "+markers-as-text" if any(self._traits.marker.search(one.content) for one in messages) else ""

    def state_width(self) -> int:
        return self._traits.width

    @cached_property
    def _traits(self) -> Traits:
        return Traits.of(pull(self.options.name))

    def price(self) -> Price:
        return Price(0, 0)

    def shares(self) -> Hashable:
        return self.options.devices, self.options.ray

    def estimator(self) -> Estimator:
        require("llama_cpp", "local", "A local model")
        from uncttp.engine.providers.llama.estimates import Estimates

        return Estimates(pull(self.options.name), placements(self.options))
