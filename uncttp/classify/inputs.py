"""The features of some texts, each made once however many scorers read it."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from uncttp.classify.context import Context
from uncttp.classify.features import Features, Shares
from uncttp.classify.novelty import Novelty, from_prototypes, unseen_share
from uncttp.classify.prompt import Case
from uncttp.engine.engine import Replies
from uncttp.stats.results import Input


class Inputs:
    def __init__(self, source: Features, context: Context, cases: Sequence[Case], replies: Sequence[Replies]) -> None:
        self._source, self._context, self._cases, self._replies = source, context, cases, replies
        self._made: dict[Input, Any] = {}

    def __getitem__(self, kind: Input) -> Any:
        if kind not in self._made:
            self._made[kind] = self._make(kind)
        return self._made[kind]

    def distance(self, novelty: Novelty) -> Shares:
        if novelty.reads is Input.WORDS and (words := self._source.words):
            return unseen_share(words, [case.text.text for case in self._cases], self._counts, self[Input.WORDS])
        return from_prototypes(self[Input.EMBEDDING], novelty.prototypes)

    def _make(self, kind: Input) -> Any:
        if kind is Input.WORDS and self._source.words:
            return self._source.words.weighted(self._counts)
        if kind is Input.EMBEDDING:
            return self[Input.PASSAGES].pooled()
        return self._source.read(kind, self._context, self._cases, self._replies)

    @cached_property
    def _counts(self) -> Any:
        assert self._source.words
        return self._source.words.counts([case.text.text for case in self._cases])
