"""Finding near copies: a text that was forwarded, quoted, numbered or slightly retyped. The time is linear.

A text's features are its words and pairs of words. MinHash proposes texts that share many, and each proposal is
checked exactly. Features that many texts have, such as a signature or a template, do not make two texts alike.
"""

import re
import unicodedata
from array import array
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count

import numpy as np
from numpy.typing import NDArray

# Scripts without spaces, and emoji: each character stands for a word.
_SINGLY = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u2600-\u27bf\u3040-\u30ff\u3400-\u9fff\U0001f000-\U0001faff"
_WORD = re.compile(rf"[^\W_{_SINGLY}]+|[{_SINGLY}]")
_ADDRESS = re.compile(r"https?://\S+|@\w+")
_FEWEST_WORDS = 3  # in a shorter text, the numbers are the content
_FEWEST_RARE = 4  # features; a text with fewer is compared by all that it has
_ALIKE = 0.7  # the Jaccard index of two copies' rare features
_CONTAINED = 0.8  # the share of the shorter text's features, common ones too, that its copy has
_BANDS, _BAND = 16, 3  # texts that are just alike enough share a band 99 times in 100
_PROPOSED = 0.45  # the share of equal hashes from which two texts are compared
_MIX = np.uint64(0x9E3779B97F4A7C15)

Hashes = NDArray[np.uint64]


def families(texts: Sequence[str]) -> list[int]:
    """For each text, a number that it shares with its repeats and near copies. It does not depend on their order.

    Each member of a family is a near copy of its shortest text, so no chain of small changes joins unlike texts.
    """
    wordings = list(map(_wording, texts))
    distinct = sorted(set(wordings), key=lambda wording: (len(wording), wording))
    heads = dict(zip(distinct, _heads(distinct), strict=True))
    return [heads[wording] for wording in wordings]


def _wording(text: str) -> str:
    """Its words, without letter case, punctuation, numbers or addresses."""
    plain = unicodedata.normalize("NFKC", text).casefold()
    tokens = _WORD.findall(_ADDRESS.sub(" ", plain))
    words = [token for token in tokens if token.isalpha() or not token.isalnum()]
    return " ".join(words if len(words) >= _FEWEST_WORDS else _WORD.findall(plain) or plain.split() or "_")


def _heads(wordings: Sequence[str]) -> list[int]:
    heads = list(range(len(wordings)))
    if len(heads) > 1:
        features = _Features(wordings)
        for text, earlier in _proposals(features.signatures()):
            if heads[text] == text and features.are_copies(heads[earlier], text):
                heads[text] = heads[earlier]
    return heads


class _Features:
    """Those of all the texts in one array, text after text."""

    def __init__(self, wordings: Sequence[str]) -> None:
        numbers: dict[str, int] = defaultdict(count(1).__next__)
        spelt, lengths = array("Q"), []
        for wording in wordings:
            spelt.extend(map(numbers.__getitem__, split := wording.split(" ")))
            lengths.append(len(split))
        words, ends = np.frombuffer(spelt, np.uint64), np.cumsum(lengths)
        following = np.roll(words, -1)
        following[ends - 1] = 0  # so a last word counts twice, and not as the start of a pair
        self._values = np.column_stack([words << np.uint64(32), words << np.uint64(32) | following]).ravel()
        self._bounds = np.append(0, 2 * ends)

        _, kind, times = np.unique(self._values, return_inverse=True, return_counts=True)
        rare = times[kind] <= max(8, min(50, len(wordings) / 4), len(wordings) / 50)
        too_few = np.add.reduceat(rare, self._bounds[:-1], dtype=np.int64) < _FEWEST_RARE
        self._compared = rare | np.repeat(too_few, np.diff(self._bounds))

    def signatures(self) -> NDArray[np.uint32]:
        """Hash functions by texts: the least hash of each text's features."""
        values = self._values[self._compared] * _MIX
        values ^= values >> np.uint64(29)
        starts = np.append(0, np.cumsum(self._compared))[self._bounds[:-1]]
        factors = np.random.default_rng(0).integers(2**63, size=_BANDS * _BAND, dtype=np.uint64) | np.uint64(1)
        least = (np.minimum.reduceat(values * factor, starts) for factor in factors)
        return np.array([(hashes >> np.uint64(24)).astype(np.uint32) for hashes in least])

    def are_copies(self, first: int, second: int) -> bool:
        (all_a, a), (all_b, b) = self._of(first), self._of(second)
        return len(a & b) >= _ALIKE * len(a | b) and len(all_a & all_b) >= _CONTAINED * min(len(all_a), len(all_b))

    def _of(self, text: int) -> tuple[set[int], set[int]]:
        """All its features, and those that it is compared by."""
        own = slice(self._bounds[text], self._bounds[text + 1])
        return set(self._values[own].tolist()), set(self._values[own][self._compared[own]].tolist())


def _proposals(signatures: NDArray[np.uint32]) -> Iterator[tuple[int, int]]:
    """Texts in order, each with earlier ones that may be its copies: in each band, the first and the last alike."""
    texts, found = signatures.shape[1], []
    for band in np.split(signatures, _BANDS):
        keys: Hashes = np.zeros(texts, np.uint64)
        for hashes in band:
            keys = keys * _MIX + hashes
        order = np.argsort(keys, kind="stable")
        opens = np.append(True, keys[order][1:] != keys[order][:-1])
        later = np.flatnonzero(~opens)
        for earlier in (np.flatnonzero(opens)[np.cumsum(opens) - 1][later], later - 1):
            a, b = order[later], order[earlier]
            likely = (signatures[:, a] == signatures[:, b]).mean(axis=0) >= _PROPOSED
            found.append(a[likely] * texts + b[likely])
    return (divmod(pair, texts) for pair in np.unique(np.concatenate(found)).tolist())
