"""llama:FILE or llama:OWNER/REPO, a GGUF that llama.cpp runs in worker processes."""

from collections import deque
from collections.abc import Hashable

from msgspec.structs import replace

from uncttp.engine.dry import REPLY_TOKENS
from uncttp.engine.engine import Backend
from uncttp.engine.options import ModelOptions
from uncttp.engine.prices import Price
from uncttp.engine.providers import Estimator, Provider, Resources
from uncttp.engine.providers.llama.backend import LocalBackend
from uncttp.engine.providers.llama.devices import placements
from uncttp.engine.providers.llama.models import content_hash, pull
from uncttp.engine.request import Job
from uncttp.errors import require
from uncttp.files import as_path

_FLOPS_A_CORE, _FLOPS_A_GPU = 1e11, 1e14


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
        """Count with the model's own tokenizer, and time the tokens that no recent prompt shares."""
        require("llama_cpp", "local", "A local model")
        from uncttp.engine.providers.llama.chat import Chat
        from uncttp.engine.providers.llama.model import Model
        from uncttp.engine.providers.llama.tree import shared_length

        chat = Chat(model := Model(pull(self.options.name), vocab_only=True))
        flops = sum(_FLOPS_A_GPU if at.gpus else _FLOPS_A_CORE * at.threads for at in placements(self.options))
        seconds_a_token = 2 * model.parameter_count / flops
        recent: deque[tuple[int, ...]] = deque([()], maxlen=4)

        def estimate(job: Job) -> tuple[int, float]:
            request = job.request
            tokens = chat.tokens(request.messages)
            new = len(tokens) - max(shared_length(tokens, other) for other in recent)
            recent.append(tokens)
            generated = 0 if request.decoding.choices or request.decoding.depths else REPLY_TOKENS * request.draws
            return len(tokens), (new + generated) * seconds_a_token

        return estimate
