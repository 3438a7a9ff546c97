"""llama:FILE or llama:OWNER/REPO, a GGUF that llama.cpp runs."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from uncttp.engine.providers.local.estimates import Outline
from uncttp.engine.providers.local.llama.models import content_hash, pull, shards
from uncttp.engine.providers.local.llama.traits import Traits
from uncttp.engine.providers.local.provider import Local
from uncttp.engine.request import Decoding, Message
from uncttp.errors import require


class Llama(Local):
    kind = "llama"
    for_a_gpu = (
        "There is a GPU, but llama.cpp was built for the CPU only. To use it: "
        'CMAKE_ARGS="-DGGML_CUDA=on" pip install --force-reinstall --no-cache-dir llama-cpp-python==0.3.38'
    )

    def require_library(self) -> None:
        require("llama_cpp", "local", "A llama: model")

    def can_use_gpus(self) -> bool:
        self.require_library()
        from uncttp.engine.providers.local.llama.model import can_offload

        return can_offload()

    @staticmethod
    def is_a_model(path: Path) -> bool:
        return path.is_file()

    def pull(self) -> Path:
        return pull(self.options.name)

    def files(self) -> list[Path]:
        return shards(self.pull())

    def copied_to(self, folder: Path) -> str:
        return f"{self.kind}:{min(folder.glob('[!.]*'), default=folder)}"

    def content_hash(self) -> str:
        return content_hash(self.pull())

    def outline(self) -> Outline:
        from uncttp.engine.providers.local.llama.model import Model

        model = Model(self.pull(), vocab_only=True)
        return Outline(model, model.parameter_count, model.trained_context)

    def _identity(self) -> str:
        return f"gguf:{self.content_hash()}"

    def revision(self, decoding: Decoding) -> str:
        traits = self._traits
        changes = {
            "+to-the-answer": traits.leads_to_the_answer,
            "+template's-turn-end": traits.ends_turns_otherwise and not decoding.depths,
            "+labels-within-a-line": traits.spaces_first and bool(decoding.choices),
        }
        return "".join(name for name, applies in changes.items() if applies)

    def revision_for(self, messages: Sequence[Message]) -> str:
        return "+markers-as-text" if any(self._traits.marker.search(one.content) for one in messages) else ""

    def state_width(self) -> int:
        return self._traits.width

    @cached_property
    def _traits(self) -> Traits:
        return Traits.of(self.pull())
