"""Reading a label from a reply. A reply that names none, or two, has no answer."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import lru_cache

_THOUGHT = re.compile(r"<(think|thinking|reasoning)>", re.IGNORECASE)
_THOUGHT_END = re.compile(r"</(?:think|thinking|reasoning)>", re.IGNORECASE)
_DASHES = str.maketrans("‐‑‒–—−’", "------'")
_WRAPPING = " \t\r\n\"'`*_.,:;!()[]<>“”‘。「」"
# Scripts that put no spaces between words, or join endings to them, have no word edges to respect.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_LETTER = rf"[^\W_{_UNSPACED}]"
_GAP = r"[\s_*`-]{0,4}"
_NEGATIVE = re.compile(r"(?:(?:non|not|no)[\s_-]+|non|[不非])(.+)")
# Words through which a negation still reaches the label: "I don't think this is meant to be sarcastic".
_BETWEEN = (
    "a|an|any|be|being|to|is|it|it's|this|that|the|text|headline|sentence|very|really|particularly|actually|at all"
    "|necessarily|inherently|consider|considered|intended|meant|seem|appear|sound|look|like|contain|think|believe"
)
_NOT = (
    rf"(?:(?:(?<!{_LETTER})(?:not|non|never|neither|nor)|n't)"
    rf"(?: (?:{_BETWEEN})){{0,8}}[\s_*`\"'“-]{{0,4}}|[不非]是?)"
)
_DENIED = re.compile(r"[*\"']*[:?][\s*]*(?:no|false)\b(?![ -]\w)")  # "Sarcastic: no"
# After one of these in its clause, a label is spoken of and not given: "I cannot tell whether it is spam".
_DOUBT = re.compile(r"\b(?:not|no|never|cannot|nothing|without|lacks?|hardly|unlikely|whether|if)\b|n't\b")
_CLAUSE = re.compile(r"[.,;:!?\n(]| - |\b(?:and|but|because|so|therefore|thus|which)\b")
_UNFINISHED = re.compile(r"[\s*\"',]*or[\s*\"']*$")  # the token cap fell before the other label
_NOUN = re.compile(r" (?!(?:and|or|but|because|since|as|for|i|it|is|he|she|the|this|that|they|there)\b)[a-z]")


def _normal(text: str) -> str:
    return unicodedata.normalize("NFKC", text).translate(_DASHES)


def _pattern(label: str) -> str:
    if label.isdigit():  # not within 10, 1.5 or -1
        return rf"(?<![\w.+-]){label}(?!\w|[.,]\d)"
    body = _GAP.join(map(re.escape, re.split(r"(?<=[^\s_-])[\s_-]+(?=[^\s_-])", label)))
    before = rf"(?<!{_LETTER})" if re.match(_LETTER, label[0]) else ""
    after = rf"(?!{_LETTER})" if re.match(_LETTER, label[-1]) else ""
    return before + body + after


class LabelReader:
    def __init__(self, labels: Sequence[str]) -> None:
        self._exact = {_normal(label).casefold(): label for label in labels}
        # Longest first, so that a label inside another is never found there. The given order plays no part.
        self._keys = sorted(self._exact, key=lambda key: (-len(key), key))
        self._opposites = {}  # of X, where there is a label non-X or not X
        for key in reversed(self._keys):
            if negative := _NEGATIVE.fullmatch(key):
                self._opposites[negative[1]] = self._exact[key]
        self._keys += [stem for stem in self._opposites if stem not in self._exact]
        named = "|".join(f"({_pattern(key)})" for key in self._keys)
        # The negation is optional and lazy: a label that itself begins with one is matched whole.
        self._mention = re.compile(rf"({_NOT})??(?:{named})")
        self._remembered = lru_cache(maxsize=4096)(self._read)

    def __call__(self, reply: str) -> str | None:
        return self._remembered(reply) if len(reply) < 200 else self._read(reply)

    def _read(self, reply: str) -> str | None:
        answer = _THOUGHT_END.split(reply)[-1]
        if _THOUGHT.search(answer):
            return None  # cut off while thinking
        answer = _normal(answer)
        for bare in (answer.strip(), answer.strip(_WRAPPING)):
            if label := self._exact.get(bare.casefold()):
                return label
        # In a sentence, a and I before a word are words, and not the labels A and I.
        answer = re.sub(r"\b(?:a(?= [a-z]{2})|I(?= [a-z]{2}|'))|^A(?= (?!is |or |and )[a-z]{2})", self._word, answer)
        named = set(self._given(answer.casefold()))
        return named.pop() if len(named) == 1 else None

    def _given(self, answer: str) -> Iterator[str | None]:
        """The label that each mention gives. "Not positive" is None: it names a label, yet gives no answer."""
        doubted, end = False, 0
        for mention in self._mention.finditer(answer):
            *earlier, clause = _CLAUSE.split(answer[end : mention.start()])
            doubted = (doubted and not earlier) or bool(_DOUBT.search(clause))
            key, end = self._keys[(mention.lastindex or 0) - 2], mention.end()
            if doubted or _UNFINISHED.match(answer, end) or (key == "no" and _NOUN.match(answer, end)):
                continue
            if _DENIED.match(answer, end):
                yield None if mention[1] else self._opposites.get(key)
            elif mention[1]:
                yield self._opposites.get(key)
            elif key in self._exact:
                yield self._exact[key]

    def _word(self, found: re.Match[str]) -> str:
        return "an" if found[0].casefold() in self._exact else found[0]
