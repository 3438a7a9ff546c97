"""A model's tokenizer, template and ends of turn."""

import threading
from collections.abc import Iterable
from pathlib import Path

from uncttp.engine.providers.local.decoding.vocabulary import TAG
from uncttp.engine.providers.local.hf.folder import read_settings
from uncttp.engine.providers.local.hf.library import FROM_THE_FOLDER, config_of, loading, transformers


class Tokenizer:
    def __init__(self, folder: Path) -> None:
        config = config_of(folder)
        with loading(folder):
            self._own = own = transformers.AutoTokenizer.from_pretrained(folder, config=config, **FROM_THE_FOLDER)
            self.chat_template: str | None = own.get_chat_template() if own.chat_template else None
            if not self.chat_template and (folder / "chat_template.json").is_file():  # as a processor saves it
                self.chat_template = read_settings(folder / "chat_template.json")["chat_template"]
            settings = [own, config.get_text_config(decoder=True)]
            if (folder / "generation_config.json").is_file():
                settings.append(transformers.GenerationConfig.from_pretrained(folder, local_files_only=True))
        self._lock = threading.Lock()  # whether control tokens are read is a setting of the tokenizer, not of a call
        self.template_variables = {**own.special_tokens_map, "tools": None, "documents": None}
        begins_with_bos = own.encode("a")[:1] == [own.bos_token_id]
        self.opening: int | None = own.bos_token_id if begins_with_bos and not self.chat_template else None
        ends = [getattr(one, "eos_token_id", None) for one in settings]
        ends = [token for some in ends for token in (some if isinstance(some, list) else [some])]
        self.turn_ends = frozenset(token for token in ends if token is not None)

    def control_strings(self) -> list[str]:
        added = [token.content for token in self._own.added_tokens_decoder.values() if token.special]
        return [*added, *self._own.all_special_tokens]

    def marker_strings(self) -> list[str]:
        """A control token is one too, if the tokenizer can also reach it as an ordinary piece of a word."""
        controls, added = set(self.control_strings()), self._own.added_tokens_decoder.items()
        tags = [(token, one.content) for token, one in added if one.content in controls or TAG.fullmatch(one.content)]
        return [spelling for token, spelling in tags if token in self.tokenize(spelling)]

    def token_beyond(self, embeddings: int) -> str | None:
        """One that a prompt or a reply may hold, though the model lacks it. Some have spare control tokens."""
        controls = set(self.control_strings())
        for spelling, token in self._own.get_vocab().items():
            is_spare = spelling in controls and token not in self.turn_ends
            if token >= embeddings and (not is_spare or spelling in (self.chat_template or "")):
                return str(spelling)
        return None

    def tokenize(self, text: str, *, control: bool = False) -> list[int]:
        with self._lock:
            return list(
                self._own.encode(text, add_special_tokens=False, split_special_tokens=not control, verbose=False)
            )

    def text(self, tokens: Iterable[int]) -> str:
        with self._lock:
            return str(self._own.decode(list(tokens), clean_up_tokenization_spaces=False))
