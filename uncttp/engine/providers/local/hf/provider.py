"""hf:OWNER/REPO or hf:FOLDER, a causal language model that transformers runs."""

from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from uncttp.engine.options import Dtype, ModelOptions
from uncttp.engine.providers.local.estimates import Outline
from uncttp.engine.providers.local.hf.content import content_hash, parameter_count
from uncttp.engine.providers.local.hf.folder import pull, settings_in, weights_in
from uncttp.engine.providers.local.hf.formats import fastest_dtype, gpu_kind
from uncttp.engine.providers.local.provider import Local
from uncttp.engine.providers.local.workers.devices import gpu_layers
from uncttp.errors import require
from uncttp.hashes import remembered


class HuggingFace(Local):
    kind = "hf"
    for_a_gpu = "There is a GPU, but this torch cannot use it. Install a build for your CUDA, as pytorch.org describes."

    def require_library(self) -> None:
        for module in ("torch", "transformers"):
            require(module, "hf", "An hf: model")

    def can_use_gpus(self) -> bool:
        self.require_library()
        return gpu_kind() is not None

    @staticmethod
    def is_a_model(path: Path) -> bool:
        return path.is_dir()

    def pull(self) -> Path:
        self.require_library()  # before a download of gigabytes
        return pull(self.options.name)

    def files(self) -> list[Path]:
        folder = self.pull()
        return [*weights_in(folder), *folder.glob("*.safetensors.index.json"), *settings_in(folder)]

    def copied_to(self, folder: Path) -> str:
        return f"{self.kind}:{folder}"

    def content_hash(self) -> str:
        return content_hash(self.pull())

    def outline(self) -> Outline:
        folder = self.pull()
        from uncttp.engine.providers.local.hf.library import config_of, trained_context
        from uncttp.engine.providers.local.hf.vocabulary import Tokenizer

        return Outline(Tokenizer(folder), parameter_count(folder), trained_context(config_of(folder)))

    def settled(self) -> ModelOptions:
        """A run keeps its number format, so that it is the same model when it goes on elsewhere."""
        return replace(super().settled(), dtype=self._dtype)

    def _identity(self) -> str:
        return f"{self.fingerprint()}:{self._dtype}"

    def fingerprint(self) -> str:
        """A head reads the states of any number format, as they differ by rounding alone."""
        return f"hf:{self.content_hash()}"

    def state_width(self) -> int:
        return int(remembered(self.pull() / "config.json", ".width-1", _width))

    @cached_property
    def _dtype(self) -> Dtype:
        options = self.options
        if options.dtype:
            return options.dtype
        if gpu_layers(options) == 0:
            return fastest_dtype(None)
        self.require_library()
        return "bfloat16" if options.ray else fastest_dtype(gpu_kind())  # a cluster's GPUs cannot be seen from here


def _width(config: Path) -> str:
    from uncttp.engine.providers.local.hf.library import config_of

    return str(config_of(config.parent).get_text_config(decoder=True).hidden_size)
