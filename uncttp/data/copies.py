"""Finding near copies: a text that was forwarded, quoted, signed, numbered or slightly retyped. The time is linear.

A text's features are its runs of eight characters. One that many texts have, as a signature's or a template's are,
weighs little. Weighted MinHash finds the pairs of texts that share much of their weight, and estimates how much.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Scripts without spaces, and emoji: each character stands for a word.
_SINGLY = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u2600-\u27bf\u3040-\u30ff\u3400-\u9fff\U0001f000-\U0001faff"
_WORD = re.compile(rf"[^\W_{_SINGLY}]+|[{_SINGLY}]")
_ASCII_WORD = re.compile(r"[a-z0-9]+")  # the same for lower-case ASCII, and faster
_ADDRESS = re.compile(r"https?://\S+|@\w+")
_FEWEST_WORDS = 3  # in a shorter text, the numbers are content, and any change makes it another text
_AS_IT_IS = "="  # marks the wording of such a text
_RUN = 8  # characters
_RARE, _COMMON = 10, 40  # texts; a feature's weight falls once more have it, and then steeply

# Two texts are copies if their weighted Jaccard index is high, or if it is fair and what they share is no chance: it
# is half of one of them, and as much as a rare phrase of about four words. These were set on forwarded headlines.
_ALIKE, _FAIRLY_ALIKE, _CONTAINED, _EVIDENCE = 0.7, 0.3, 0.5, 15
_RELATED = 0.2  # the index of two families' shortest texts, from which copies may join them

_HASHES = 64  # in bands of two, of which texts that are fairly alike share one 19 times in 20
_CHUNK, _LARGEST_TABLE = 2**17, 2**28  # characters that are hashed at a time, and bytes that count the features
_MIX = np.uint64(0x9E3779B97F4A7C15)


def families(texts: Sequence[str]) -> list[int]:
    """For each text, a number that it shares with its repeats and near copies. It does not depend on their order.

    A family is held together by its shortest text, so no chain of small changes joins unlike texts.
    """
    wordings = list(map(_wording, texts))
    distinct = sorted(set(wordings), key=lambda wording: (len(wording), wording))
    compared = [wording for wording in distinct if not wording.startswith(_AS_IT_IS)]
    numbers = {wording: len(compared) + at for at, wording in enumerate(distinct)}
    numbers |= zip(compared, _heads(compared), strict=True)
    return [numbers[wording] for wording in wordings]


def _wording(text: str) -> str:
    """Its words, without letter case, punctuation, numbers or addresses."""
    plain = unicodedata.normalize("NFKC", text).casefold()
    bare = _ADDRESS.sub(" ", plain)
    tokens = (_ASCII_WORD if bare.isascii() else _WORD).findall(bare)
    words = [token for token in tokens if token.isalpha() or not token.isalnum()]
    return (
        " ".join(words) if len(words) >= _FEWEST_WORDS else _AS_IT_IS + " ".join(_WORD.findall(plain) or plain.split())
    )


def _heads(wordings: Sequence[str]) -> list[int]:
    """Two copies join their families if the heads of those are related. No text is over two steps from its head."""
    above, steps = list(range(len(wordings))), [0] * len(wordings)
    if len(wordings) > 1:
        sketches = _Sketches(wordings)
        for pair in sketches.pairs():
            head, other = sorted(above[above[text]] for text in pair)
            if head != other and steps[other] < 2 and sketches.jaccard(head, other) >= _RELATED:
                above[other], steps[head] = head, max(steps[head], steps[other] + 1)
    return [above[one] for one in above]


class _Sketches:
    """Each text's MinHash signature and the weight of its features. Nothing else of a text is kept."""

    def __init__(self, wordings: Sequence[str]) -> None:
        holders = np.zeros(min(_LARGEST_TABLE, 2 ** (2 * sum(map(len, wordings)) + 2**16).bit_length()), np.uint8)
        mask = np.uint64(len(holders) - 1)
        for hashes, _ in _features(wordings):
            places, counts = np.unique(hashes & mask, return_counts=True)
            holders[places] = np.minimum(holders[places] + counts, 255)

        weight_of = _weights(len(wordings))
        factors = np.random.default_rng(0).integers(2**31, size=_HASHES, dtype=np.uint32) * 2 + 1
        signatures, totals = [], []
        for hashes, starts in _features(wordings):
            weights, short = weight_of[holders[hashes & mask]], (hashes >> np.uint64(32)).astype(np.uint32)
            inverse = 1 / weights
            # The feature whose hash over its weight is least stands for the text, and so is drawn by its weight.
            drawn = ((short * factor).astype(np.float32) * inverse for factor in factors)
            signatures.append(np.column_stack([np.minimum.reduceat(one, starts) for one in drawn]))
            totals.append(np.add.reduceat(weights, starts))
        self._signatures, self._totals = np.concatenate(signatures), np.concatenate(totals)

    def jaccard(self, first: Any, second: Any) -> Any:
        """Of two texts, or of two arrays of them."""
        return (self._signatures[first] == self._signatures[second]).sum(axis=-1) / _HASHES

    def _are_copies(self, first: NDArray[np.int_], second: NDArray[np.int_]) -> Any:
        jaccard = self.jaccard(first, second)
        a, b = self._totals[first], self._totals[second]
        shared = (a + b) * jaccard / (1 + jaccard)
        is_no_chance = (shared >= _CONTAINED * np.minimum(a, b)) & (shared >= _EVIDENCE)
        return (jaccard >= _ALIKE) | ((jaccard >= _FAIRLY_ALIKE) & is_no_chance)

    def pairs(self) -> Iterator[tuple[int, int]]:
        """Texts in order, each with earlier copies. In each band, it meets the first and the latest that are alike."""
        texts, found = len(self._totals), []
        for keys in self._signatures.view(np.uint64).T:
            order = np.argsort(keys, kind="stable")
            opens = np.append(True, np.diff(keys[order]) != 0)
            later = np.flatnonzero(~opens)
            for earlier in (np.flatnonzero(opens)[np.cumsum(opens) - 1][later], later - 1):
                a, b = order[later], order[earlier]
                found.append((a * texts + b)[self._are_copies(a, b)])
        return (divmod(pair, texts) for pair in np.unique(np.concatenate(found)).tolist())


def _weights(texts: int) -> NDArray[np.float32]:
    """By the number of texts that have a feature. In a small file, one that a quarter of them have is common."""
    holders = np.arange(256).clip(1)
    weights = np.minimum(1, _RARE / holders) * np.minimum(1, _COMMON / holders) ** 2
    return np.asarray(np.where(holders > max(_RARE, texts / 4), weights[-1], weights), np.float32)


def _features(wordings: Sequence[str]) -> Iterator[tuple[NDArray[np.uint64], NDArray[np.int_]]]:
    """For a few texts at a time, the hashes of their runs of characters, and where each text's begin."""
    padded = [f" {wording} ".ljust(_RUN) for wording in wordings]
    lengths = np.array(list(map(len, padded)))
    for texts in np.split(np.arange(len(padded)), np.flatnonzero(np.diff(np.cumsum(lengths) // _CHUNK)) + 1):
        codes = np.frombuffer("".join(padded[texts[0] : texts[-1] + 1]).encode("utf-32-le"), np.uint32)
        hashes = np.zeros(len(codes) - _RUN + 1, np.uint64)
        for offset in range(_RUN):
            hashes = (hashes + codes[offset : offset + len(hashes)]) * _MIX
        runs = lengths[texts] - _RUN + 1
        within = np.arange(runs.sum()) + (_RUN - 1) * np.repeat(np.arange(len(texts)), runs)  # none spans two texts
        hashes = hashes[within]
        yield (hashes ^ hashes >> np.uint64(31)) * _MIX ^ hashes >> np.uint64(33), np.cumsum(runs) - runs
