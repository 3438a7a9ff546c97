"""The ways in which a reply may write a label. Finding one is a look-up, however many labels there are."""

import re
import unicodedata
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence

_PLAIN = str.maketrans("‐‑‒–—−’。।、", "------'..,", "\\\u200b\ufe0f")
_EDGES = " \t\r\n\"'`*_#.,:;!?()[]{}<>“”„‘«»「」『』【】¡¿•"
_JOINS = re.compile(r"(?<=[^\W\d_])[\s_*-]+(?=[^\W_])|[\s_*-]+(?=[^\W\d_])")  # but 3-4 and -1 keep their signs
_NEGATIVE = re.compile(r"no[nt]?[\s_-]+(.+)", re.IGNORECASE)
_LOWEST_SCALE = 4  # with fewer steps, 1/2 may mean "1 or 2"


def normal(text: str) -> str:
    return unicodedata.normalize("NFKC", text).translate(_PLAIN)


def _loose(text: str) -> str:
    """Without letter case, the quotes and markup around it, and what joins its words."""
    return _JOINS.sub("", re.sub(r"^\.(?=\d)", "0.", text.strip()).strip(_EDGES).casefold().replace(" - ", "|"))


class Spellings:
    """Its methods take text that is `normal` already."""

    def __init__(self, labels: Sequence[str]) -> None:
        self._exact = {normal(label).casefold(): label for label in labels}
        top = max((int(label) for label in labels if label.isdecimal()), default=0)
        self._loose: dict[str, str | None] = {}
        for forms in (lambda text: _variants(text, top), lambda text: [text]):  # a label beats another's variant
            meanings = defaultdict(set)
            for text, label in self._exact.items():
                for form in filter(None, map(_loose, forms(text))):
                    meanings[form].add(label)
            self._loose |= {form: found.pop() if len(found) == 1 else None for form, found in meanings.items()}
        self._sorted = sorted(map(_loose, self._exact))
        self._other_scripts = sorted((text for text in self._exact if not text.isascii()), key=len, reverse=True)
        self.longest = 2 * max(map(len, labels)) + 24  # characters, with room for markup
        self._most_words = 1 + max(len(re.findall(r"[^\W_]+", label)) for label in labels)

    def whole(self, text: str) -> str | None:
        """The label, if the text is nothing else."""
        return self._exact.get(text.strip().casefold()) or self._loose.get(_loose(text))

    def begins_a_longer(self, text: str) -> bool:
        start = _loose(text)
        following = self._sorted[(at := bisect_right(self._sorted, start)) : at + 1]
        return any(label.startswith(start) for label in following)

    def mentioned(self, text: str) -> Iterator[str]:
        """Also within a word for labels in other scripts, which may have no spaces between words."""
        folded, words = text.casefold(), re.findall(r"-?[^\W_]+", text)
        for spelling in self._other_scripts:
            if spelling in folded:
                folded = folded.replace(spelling, " ")
                yield self._exact[spelling]
        for start in range(len(words)):
            spans = (" ".join(words[start:end]) for end in range(start + self._most_words, start, -1))
            if label := next(filter(None, map(self.whole, spans)), None):
                yield label


def _variants(label: str, top: int) -> list[str]:
    if negative := _NEGATIVE.fullmatch(label):
        return [f"{word} {negative[1]}" for word in ("no", "non", "not")]
    if not label.removeprefix("-").isdecimal():
        return []
    rated = [f"{label}/{top}", f"{label} out of {top}", label] if top >= _LOWEST_SCALE else []
    return [f"{label}.0", *rated, *(f"{rating} {unit}" for rating in rated for unit in ("star", "stars"))]
