"""A loaded GGUF: its weights, its vocabulary and what kind of cache it has."""

import ctypes
import weakref
from collections import deque
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

import llama_cpp as llama

from uncttp.engine.providers.local.decoding.vocabulary import TAG
from uncttp.engine.providers.local.llama import ggml
from uncttp.engine.providers.local.machine import has_bf16, has_int8
from uncttp.errors import InputError
from uncttp.messages import option

_ERROR_LEVEL = 4  # GGML_LOG_LEVEL_ERROR
_recent_errors: deque[str] = deque(maxlen=3)


def _keep_errors(level: int, text: bytes, _: object) -> None:
    if level == _ERROR_LEVEL:
        _recent_errors.append(text.decode(errors="replace").strip())


_log = llama.llama_log_callback(_keep_errors)  # must outlive every call into the library


def start() -> None:
    """Ready the library, and keep it from printing."""
    llama.llama_log_set(_log, None)
    llama.llama_backend_init()


def can_offload() -> bool:
    """Whether this build of llama.cpp sees a GPU."""
    start()
    return bool(llama.llama_supports_gpu_offload())


def last_errors() -> str:
    return "; ".join(_recent_errors)


def forget_errors() -> None:
    _recent_errors.clear()


class Model:
    def __init__(self, path: Path, *, gpu_layers: int | None = None, vocab_only: bool = False) -> None:
        """By default, all layers go to the GPU if there is one."""
        start()
        self.on_gpu = gpu_layers != 0 and not vocab_only and can_offload()
        parameters = llama.llama_model_default_params()
        parameters.n_gpu_layers = (gpu_layers or -1) if self.on_gpu else 0
        with ggml.without_blas():
            self.on_one_device = len(ggml.gpus()) == 1 and not gpu_layers if self.on_gpu else len(ggml.devices()) == 1
        self._gpu_layers = gpu_layers
        parameters.vocab_only = vocab_only
        self.handle = llama.llama_model_load_from_file(bytes(path), parameters)
        if not self.handle:
            raise InputError(f"llama.cpp cannot load {path}: {last_errors()}.{self.if_too_large}")
        weakref.finalize(self, llama.llama_model_free, self.handle)
        self._vocab = llama.llama_model_get_vocab(self.handle)
        self.vocabulary_size: int = llama.llama_vocab_n_tokens(self._vocab)
        bos, eos = llama.llama_vocab_bos(self._vocab), llama.llama_vocab_eos(self._vocab)
        self.template_variables = {"bos_token": self.spelling(bos), "eos_token": self.spelling(eos)}
        self.opening: int | None = bos if llama.llama_vocab_get_add_bos(self._vocab) else None

    @property
    def if_too_large(self) -> str:
        return f" If the GPU is too small, keep some layers on the CPU with {option('gpu_layers')}." * self.on_gpu

    @property
    def chat_template(self) -> str | None:
        template: bytes | None = llama.llama_model_chat_template(self.handle, None)
        return template.decode() if template else None

    @property
    def trained_context(self) -> int:
        """With `vocab_only`, only the metadata has it."""
        stated = self._metadata(f"{self._metadata('general.architecture')}.context_length")
        return int(llama.llama_model_n_ctx_train(self.handle) or stated or 2**31)

    @property
    def weight_bytes(self) -> int:
        return int(llama.llama_model_size(self.handle))

    @property
    def gains_from_blas(self) -> bool:
        """BLAS multiplies in float32. That is faster only where the CPU has no instructions for the weights' format."""
        bits = 8 * self.weight_bytes / self.parameter_count
        return not has_bf16() and (bits >= 16 or (bits >= 8 and not has_int8()))

    @property
    def cache_bytes_a_token(self) -> int:
        """Keys and values, in 16 bits, over all layers."""
        heads = max(llama.llama_model_n_head(self.handle), 1)
        width = self.width * llama.llama_model_n_head_kv(self.handle) // heads
        return max(1, int(4 * width * llama.llama_model_n_layer(self.handle)))

    @property
    def gpu_memory(self) -> int:
        """In bytes, or 0 if that is unknown. Where the GPUs hold only some layers, as much as would hold them all."""
        layers: int = llama.llama_model_n_layer(self.handle)
        return sum(map(ggml.total_memory, ggml.gpus())) * layers // min(self._gpu_layers or layers, layers)

    @cached_property
    def width(self) -> int:
        """From the metadata, which is there with `vocab_only` too."""
        return int(self._metadata(f"{self._metadata('general.architecture')}.embedding_length") or 0)

    def _metadata(self, key: str) -> str:
        llama.llama_model_meta_val_str(self.handle, key.encode(), value := ctypes.create_string_buffer(256), len(value))
        return value.value.decode()

    @property
    def parameter_count(self) -> int:
        return int(llama.llama_model_n_params(self.handle))

    @cached_property
    def is_recurrent(self) -> bool:
        return bool(llama.llama_model_is_recurrent(self.handle) or llama.llama_model_is_hybrid(self.handle))

    @cached_property
    def turn_ends(self) -> frozenset[int]:
        return frozenset(t for t in range(self.vocabulary_size) if llama.llama_vocab_is_eog(self._vocab, t))

    def control_strings(self) -> list[str]:
        return self._spellings(llama.LLAMA_TOKEN_ATTR_CONTROL | llama.LLAMA_TOKEN_ATTR_UNKNOWN)

    def marker_strings(self) -> list[str]:
        return [one for one in self._spellings(llama.LLAMA_TOKEN_ATTR_USER_DEFINED) if TAG.fullmatch(one)]

    def _spellings(self, kinds: int) -> list[str]:
        tokens = range(self.vocabulary_size)
        return [self.spelling(t) for t in tokens if llama.llama_vocab_get_attr(self._vocab, t) & kinds]

    def spelling(self, token: int) -> str:
        return str(llama.llama_vocab_get_text(self._vocab, token).decode(errors="replace")) if token >= 0 else ""

    def tokenize(self, text: str, *, control: bool = False) -> list[int]:
        data = text.encode()
        room = len(data) + 8
        tokens = (llama.llama_token * room)()
        count = llama.llama_tokenize(self._vocab, data, len(data), tokens, room, False, control)
        return list(tokens[:count])

    def text(self, tokens: Iterable[int]) -> str:
        buffer = ctypes.create_string_buffer(1024)
        pieces = []
        for token in tokens:
            length = llama.llama_token_to_piece(self._vocab, token, buffer, len(buffer), 0, True)
            pieces.append(buffer[:length])
        return b"".join(pieces).decode(errors="replace")  # type: ignore[arg-type]
