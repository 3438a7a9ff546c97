"""What decoding needs of a model's tokenizer."""

import re
from collections.abc import Iterable, Mapping
from typing import Protocol

TAG = re.compile(r"[<\[◁].+[>\]▷]")  # of the tokens that were added to a vocabulary, these are not words or spaces


class Vocabulary(Protocol):
    """Two threads may use it at once."""

    @property
    def chat_template(self) -> str | None: ...

    @property
    def template_variables(self) -> Mapping[str, object]:
        """Such as `bos_token`."""

    @property
    def opening(self) -> int | None:
        """The token that a prompt must begin with, whatever the template says."""

    @property
    def turn_ends(self) -> frozenset[int]: ...

    def control_strings(self) -> list[str]:
        """Every string that would become a control token if it were not tokenized as text."""

    def marker_strings(self) -> list[str]:
        """Tags such as <think>, which become one token even when they are tokenized as text."""

    def tokenize(self, text: str, *, control: bool = False) -> list[int]: ...

    def text(self, tokens: Iterable[int]) -> str:
        """With control tokens spelt out, since some models mark their thinking with them."""
