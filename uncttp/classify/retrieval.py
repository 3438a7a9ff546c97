"""Finding a text's own examples among the candidates."""

import random
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
import numpy as np
from msgspec import Meta, Struct
from numpy.typing import NDArray

from uncttp.classify.embedding.encoder import Encoder
from uncttp.classify.words import Words
from uncttp.data.overlap import text_key
from uncttp.data.task import Instance
from uncttp.files import digest
from uncttp.probing.candidate import Candidate

_FORMAT = 1  # of the empty files that mark the sets of texts which have been indexed
_LIKELY_LABELS = 5
_SEARCHED = 200  # neighbours, for those labels
_CHUNK = 128  # texts whose similarities are held at once

Found = tuple[int, ...]  # places among the candidates
Places = NDArray[np.int_]  # the same as an array, which need not be converted for each text whose scores it indexes
Similarities = NDArray[np.floating]  # of one text to every candidate
Index = Callable[[Sequence[str]], Iterable[Similarities | None]]  # None where a dry run cannot know them


def _bm25_index(candidates: Sequence[str]) -> Index:
    from uncttp.classify.words.bm25 import bm25_scores  # scipy is slow to import

    return partial(map, bm25_scores(candidates))


def _tfidf_index(candidates: Sequence[str]) -> Index:
    words, matrix = Words.learn(candidates, labels=1, whole=False)  # a longer text would be no example
    by_column = matrix.T.tocsr()
    return lambda texts: np.asarray((words.of(texts) @ by_column).toarray())


class _Way(NamedTuple):
    per_label: bool  # it takes the best of each label, and not the best of all
    word_index: Callable[[Sequence[str]], Index]  # for when there is no embedding model


_WAYS = {"bm25": _Way(True, _bm25_index), "similarity": _Way(True, _tfidf_index), "nearest": _Way(False, _tfidf_index)}


class Retrieval(Struct, frozen=True):
    way: Literal["bm25", "similarity", "nearest"] = msgspec.field(name="method")
    count: Annotated[int, Meta(ge=1)]  # of each label, or in all
    embedding_model: str | None = None  # with none, texts are compared by their words
    salt: float = 0.0  # of the order in which the best of each label are shown
    prefix: str = ""  # that goes before every text that is embedded

    @property
    def per_label(self) -> bool:
        return _WAYS[self.way].per_label


@dataclass
class Retriever:
    """No text is its own example, and neither is one of its group."""

    candidates: Sequence[Candidate]
    retrieval: Retrieval
    cache: Path | None
    groups: Mapping[int, Hashable]  # of the candidates, by their ids
    rough: bool  # for a dry run: it takes examples at random, unless the prompts that it would make may be cached

    def find(self, texts: Sequence[Instance], count: int) -> Iterator[Found]:
        choose = self._of_each_label if self.retrieval.per_label else self._of_all
        for start in range(0, len(texts), _CHUNK):
            some = texts[start : start + _CHUNK]
            for text, scores in zip(some, self._index([one.text for one in some]), strict=True):
                yield self._at_random(text, count) if scores is None else choose(text, scores, count)

    def _of_each_label(self, text: Instance, scores: Similarities, count: int) -> Found:
        own, found = self._places.get(text_key(text.text)), list[int]()
        for places in self._by_label.values():
            best = places[_top(scores[places], count + 1)].tolist()
            found += [at for at in best if at != own][:count]
        return tuple(found)

    def _of_all(self, text: Instance, scores: Similarities, count: int) -> Found:
        """The nearest, and then further ones that only add a likely label."""
        own, labels, found = self._places.get(text_key(text.text)), set[str](), list[int]()
        if text.group in self._by_group:
            scores = np.array(scores)
            scores[self._by_group[text.group]] = -np.inf
        for at in _top(scores, count + _SEARCHED):
            label = self.candidates[at].label
            if at != own and (len(found) < count or (label not in labels and len(labels) < _LIKELY_LABELS)):
                found.append(at)
                labels.add(label)
        return tuple(found)

    def _at_random(self, text: Instance, count: int) -> Found:
        chance = random.Random(f"{self.retrieval.way}{text.text}")
        parts = self._by_label.values() if self.retrieval.per_label else [range(len(self.candidates))]
        return tuple(int(at) for places in parts for at in chance.choices(places, k=min(count, len(places))))

    @cached_property
    def _places(self) -> dict[bytes, int]:
        return {text_key(one.text): at for at, one in enumerate(self.candidates)}

    @cached_property
    def _by_label(self) -> dict[Hashable, Places]:
        return _places_by(one.label for one in self.candidates)

    @cached_property
    def _by_group(self) -> dict[Hashable, Places]:
        return _places_by(self.groups.get(one.id) for one in self.candidates)

    @cached_property
    def _index(self) -> Index:
        candidates = [one.text for one in self.candidates]
        if model := self.retrieval.embedding_model:
            return self._embedding_index(candidates, Encoder(model, self.retrieval.prefix))
        if self.cache:
            mark = self.cache / f"indexed-v{_FORMAT}" / digest(candidates)
            if self.rough and not mark.exists():
                return _unknown
            with suppress(OSError):
                mark.parent.mkdir(parents=True, exist_ok=True)
                mark.touch()
        return _WAYS[self.retrieval.way].word_index(candidates)

    def _embedding_index(self, candidates: Sequence[str], encoder: Encoder) -> Index:
        """A prompt can be cached only if the embeddings that it was made from are."""

        def embed(texts: Sequence[str]) -> Any:
            if not self.cache:
                return encoder.encode(texts)
            return (encoder.cached if self.rough else encoder.embed)(texts, self.cache)

        if self.rough and embed(candidates[-1:])[0] is None:
            return _unknown
        vectors = embed(candidates)
        if any(one is None for one in vectors):
            return _unknown
        matrix = np.asarray(vectors)
        return lambda texts: [None if one is None else matrix @ one for one in embed(texts)]


def _places_by(keys: Iterable[Hashable | None]) -> dict[Hashable, Places]:
    """None is no key."""
    found = defaultdict(list)
    for at, key in enumerate(keys):
        if key is not None:
            found[key].append(at)
    return {key: np.array(places) for key, places in found.items()}


def _unknown(texts: Sequence[str]) -> list[None]:
    return [None] * len(texts)


def _top(scores: Similarities, count: int) -> list[int]:
    """Ties go to the earlier text."""
    count = min(count, len(scores))
    leading = np.flatnonzero(scores >= np.partition(scores, -count)[-count])
    return [int(i) for i in leading[np.argsort(-scores[leading], kind="stable")[:count]]]
