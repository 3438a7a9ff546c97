"""What the driver must know of a GGUF. It is remembered, so that a run that is all cached loads nothing."""

import re
from functools import cached_property
from pathlib import Path

import msgspec
from msgspec import Struct

from uncttp.errors import require
from uncttp.hashes import remembered

_MEMO = ".traits-2"  # its number goes up whenever `_read` comes to give something else


class Traits(Struct, frozen=True, dict=True):
    width: int  # of a hidden state
    leads_to_the_answer: bool  # whether `Chat` closes a thought, or opens the final channel, after the template
    ends_turns_otherwise: bool  # whether the template ends a turn with a token that llama.cpp does not take for an end
    spaces_first: bool  # whether a word has other tokens alone than at the start of a line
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
    chat = Chat(model)
    traits = Traits(
        width=model.width,
        leads_to_the_answer=bool(chat.to_the_answer),
        ends_turns_otherwise=chat.turn_ends != model.turn_ends,
        spaces_first=len(chat.spellings("a")) > 1,
        markers=model.marker_strings(),
    )
    return msgspec.json.encode(traits).decode()
