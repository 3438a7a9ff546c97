"""Which default model suits some texts: the English one, unless it does not know the words of many."""

import heapq
import re
from collections.abc import Container, Iterable
from functools import cache
from pathlib import Path

from uncttp.classify.embedding.built_in import file_of
from uncttp.classify.embedding.bundle import TOKENIZER
from uncttp.classify.embedding.models import AUTO, ENGLISH, MULTILINGUAL, own_file
from uncttp.data.overlap import text_key
from uncttp.errors import InputError

_TEXTS, _CHARACTERS = 2000, 1000  # that are looked at, and of each
_ADDRESS = re.compile(r"\S*(://|www\.|[@#_/])\S*")
_SYMBOLS = "\u2600-\u27bf\U0001f000-\U0001faff"
_WORD = re.compile(rf"[^\W\d_]{{3,}}|[^\x00-\u036f\u2000-\u25ff\W]+|[{_SYMBOLS}]{{1,3}}")
_KNOWN = 0.45  # of a text's letters, in whole words: English has about 0.85, and its neighbours about 0.3
# English that is full of technical terms still has these, and its neighbours have none.
_GLUE = frozenset({"the", "and", "with", "from", "that", "this", "you", "have", "when", "what", "how", "after", "not"})
_FOREIGN = 0.2  # of the texts


def suited(name: str, texts: Iterable[str], *, may_fetch: bool = True) -> str:
    """`name` itself, unless it leaves the choice open. Only the English model's list of words is fetched for this."""
    if name != AUTO:
        return name
    try:
        file = own_file(ENGLISH, TOKENIZER) or (may_fetch and file_of(ENGLISH, TOKENIZER))
    except InputError:
        file = None
    # A file may be sorted by language. Without the list, only the script tells.
    sample = heapq.nsmallest(_TEXTS, (text[:_CHARACTERS] for text in texts), key=text_key)
    known = _vocabulary(file) if file else _InAscii()
    return MULTILINGUAL if sum(is_foreign(text, known) for text in sample) > _FOREIGN * len(sample) else ENGLISH


def is_foreign(text: str, known: Container[str]) -> bool:
    words = _WORD.findall(_ADDRESS.sub(" ", text.lower()))
    is_jargon = not _GLUE.isdisjoint(words)
    english = sum(len(word) for word in words if word.isascii() and (is_jargon or word in known))
    return english < _KNOWN * sum(map(len, words))


class _InAscii:
    def __contains__(self, word: object) -> bool:
        return True


@cache
def _vocabulary(file: Path) -> Container[str]:
    from tokenizers import Tokenizer

    try:
        return frozenset(Tokenizer.from_file(str(file)).get_vocab())
    except Exception:  # it is damaged, which is said when the model is loaded
        return _InAscii()
