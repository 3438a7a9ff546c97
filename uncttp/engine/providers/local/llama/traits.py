"""What the driver must know of a GGUF. It is remembered, so that a run that is all cached loads nothing."""

import re
from functools import cached_property
from pathlib import Path

import msgspec
from msgspec import Struct

from uncttp.engine.hashes import remembered
from uncttp.errors import require

_MEMO = ".traits-1"  # its number goes up whenever `_read` comes to give something else


class Traits(Struct, frozen=True, dict=True):
    width: int  # of a hidden state
    leads_to_the_answer: bool  # whether `Chat` closes a thought, or opens the final channel, after the template
    markers: list[str]  # tags that `Chat` must keep from becoming tokens of their own

    @classmethod
    def of(cls, gguf: Path) -> "Traits":
        return msgspec.json.decode(remembered(gguf, _MEMO, _read), type=cls)

    @cached_property
    def marker(self) -> re.Pattern[str]:
        return re.compile("|".join(map(re.escape, self.markers)) or "(?!)")


def _read(gguf: Path) -> str:
    require("llama_cpp", "local", "A llama: model")
    from uncttp.engine.providers.local.decoding.chat import Chat
    from uncttp.engine.providers.local.llama.model import Model

    model = Model(gguf, vocab_only=True)
    return msgspec.json.encode(Traits(model.width, bool(Chat(model).to_the_answer), model.marker_strings())).decode()
