"""Labelling texts with a recipe. Validating, testing and predicting take this one path."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import compress, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray
from scipy import special

from uncttp.classifiers.prompt import Asker, Case
from uncttp.classifiers.recipe import DEPTHS, Input, Recipe, Scores, Shares
from uncttp.data.overlap import text_key
from uncttp.data.task import Instance
from uncttp.engine.engine import Engine, Replies, Requests, trouble
from uncttp.engine.request import Decoding, Reader, Reply, Request
from uncttp.evaluation.marks import ERROR, FAILED, REJECTED
from uncttp.evaluation.metrics import Codes
from uncttp.probing.probabilities import Chances
from uncttp.probing.prompts import Prompter
from uncttp.probing.rivals import Rivals

CHUNK = 1000  # texts labelled at once


class Labelled(NamedTuple):
    said: Codes  # with the codes of `Marks` where there is no label
    probabilities: Scores  # NaN there
    confidence: Shares  # NaN there too, and wherever nothing was calibrated

    @classmethod
    def blank(cls, texts: int, labels: int) -> "Labelled":
        return cls(
            np.full(texts, FAILED, np.int16), np.full((texts, labels), np.nan, np.float32), np.full(texts, np.nan)
        )


class Chunk(NamedTuple):
    cases: Sequence[Case]
    replies: Sequence[Replies]
    labelled: Labelled


class Labeller:
    def __init__(self, recipe: Recipe, asker: Asker, embeddings: Path | None = None, *, final: bool = False) -> None:
        """`asker` has the recipe's prompt, or the plain one. `embeddings` is a cache folder to keep them in.

        A `final` one runs the model only as deep as its head reads. Others ask for all depths, which any fit can reuse.
        """
        self.recipe, self.asker, self._embeddings = recipe, asker, embeddings
        deeper = [DEPTHS[:count] for count in range(len(DEPTHS) + 1) if {*DEPTHS[:count]} > {*recipe.depths}]
        self._state, *wider = (
            Decoding(max_tokens=1, depths=one) for one in ([recipe.depths, *deeper] if final else [DEPTHS])
        )
        self._wider = tuple(wider)
        self._hint = recipe.gauge.hint if recipe.gauge else None

    # Asking

    def cases(self, texts: Sequence[Instance]) -> list[Case]:
        return self.gated(self.asker.cases(texts))

    def gated(self, cases: Sequence[Case]) -> list[Case]:
        """With those settled that a cascade's first stage is sure of."""
        if not (gate := self.recipe.gate):
            return list(cases)
        return [
            replace(case, settled=tuple(shares.tolist())) if confidence >= gate.sure else case
            for some, _, found in Labeller(gate.first, self.asker, self._embeddings).chunks(None, cases)
            for case, shares, confidence in zip(some, found.probabilities, found.confidence, strict=True)
        ]

    def requests(self, case: Case) -> Requests:
        """Side by side, a local model takes both from one pass."""
        if case.settled:
            return {}
        requests = {"answer": self.asker.request(case)} if self.recipe.prompt else {}
        if self.recipe.depths:
            requests["state"] = Request(self.asker.prompter.plain(case.text).messages, self._state, wider=self._wider)
        return requests

    async def ask(self, engine: Engine, title: str, cases: Callable[[], Iterable[Case]], unsettled: int) -> None:
        def requests() -> Iterator[Request]:
            return (request for case in cases() for request in self.requests(case).values())

        await engine.fill(title, requests, unsettled, self.asker.prompter.answer)
        await self.challenge(engine, cases, unsettled)

    async def challenge(self, engine: Engine, cases: Callable[[], Iterable[Case]], count: int) -> None:
        """If the gauge needs it, hint another label than each answer's. The answers must have been asked for."""
        if self._hint:
            following = lambda: engine.following(cases(), self.requests, self._contrary)  # noqa: E731
            await engine.fill("hinting", following, count, self.asker.prompter.answer)

    def _contrary(self, case: Case, replies: Replies) -> Requests:
        hinted = self.asker.prompter.hinting(self._hint)
        return {"hinted": hinted(case.text, self._rivals.of(case.text, replies["answer"][0])[0])}

    @cached_property
    def _rivals(self) -> Rivals:
        return Rivals(self.asker.prompter)

    # Reading

    def chunks(self, engine: Engine | None, cases: Iterable[Case]) -> Iterator[Chunk]:
        """From the cache. `engine` may be None if the recipe makes no call."""
        remaining, then = iter(cases), self._contrary if self._hint else None
        while some := list(islice(remaining, CHUNK)):
            replies: list[Replies] = [{} for _ in some]
            if engine and self.recipe.asks:
                replies = [found for _, found in engine.read(some, self.requests, self.asker.prompter.answer, then)]
            yield Chunk(some, replies, self.label(some, replies))

    def label(self, cases: Sequence[Case], replies: Sequence[Replies]) -> Labelled:
        _, probabilities, unknown = Labelled.blank(len(cases), len(self.asker.prompter.labels))
        recipe, said = self.recipe, troubles(replies, self.asker.prompter.answer)
        settled = np.array([bool(case.settled) for case in cases])
        answered = (said == 0) & ~settled
        if recipe.gate and settled.any():
            probabilities[settled] = [case.settled for case in compress(cases, settled)]
            said[settled] = recipe.gate.first.rule.decide(probabilities[settled])
        if answered.any():
            some, found = list(compress(cases, answered)), list(compress(replies, answered))
            said[answered], probabilities[answered] = self._decided(some, found)
        if recipe.disputed and recipe.is_calibrated:
            self._heed_disputes(cases, said, probabilities)
        probabilities[said < 0] = np.nan
        return Labelled(said, probabilities, probability_of(said, probabilities) if recipe.is_calibrated else unknown)

    def _heed_disputes(self, cases: Sequence[Case], said: Codes, probabilities: Scores) -> None:
        """No head or model can be surer of such a text than its own rows are."""
        for at, case in enumerate(cases):
            if said[at] >= 0 and (shares := self.recipe.disputed.get(text_key(case.text.text).hex())):
                probabilities[at] = [shares.get(label, 0.0) for label in self.asker.prompter.labels]
                if self.recipe.is_learnt:
                    said[at] = self.recipe.rule.decide(probabilities[at, None])[0]

    def own_answers(self, replies: Sequence[Replies]) -> tuple[Codes, Scores]:
        """The labels that the model gave, and its own probabilities, which are not calibrated."""
        prompter = self.asker.prompter
        odds = answer_features([one["answer"][0] for one in replies], prompter)
        return self._codes(replies, "answer"), np.asarray(special.softmax(odds, axis=1), np.float32)

    def held(self, said: Codes, replies: Sequence[Replies]) -> NDArray[np.bool_]:
        """Whether each label was given under the contrary hint too."""
        return np.asarray(self._codes(replies, "hinted") == said)

    def features(self, kind: Input, cases: Sequence[Case], replies: Sequence[Replies]) -> Any:
        recipe, written = self.recipe, [case.text.text for case in cases]
        if kind == "tfidf" and recipe.words:
            return recipe.words.of(written)
        if kind == "embedding" and recipe.embedder:
            encoder = recipe.embedder.encoder
            return encoder.embed(written, self._embeddings) if self._embeddings else encoder.encode(written)
        if kind == "hidden":
            head = recipe.heads.get("hidden")
            states = _states([one["state"][0] for one in replies])  # they may have more depths than the head reads
            width = len(head.weights) if head else states.shape[1]
            return states[:, -width:] if recipe.depths == DEPTHS[-1:] else states[:, :width]
        return answer_features([one["answer"][0] for one in replies], self.asker.prompter)

    def _decided(self, cases: Sequence[Case], replies: Sequence[Replies]) -> tuple[Codes, Scores]:
        recipe = self.recipe
        if recipe.is_learnt:
            logits = np.tile(recipe.bias, (len(cases), 1))
            for kind, head in recipe.heads.items():
                logits += head.scores(self.features(kind, cases, replies))
            probabilities = np.asarray(special.softmax(logits, axis=1), np.float32)
            said = recipe.rule.decide(probabilities)
        elif recipe.gauge:
            said, probabilities = self.own_answers(replies)
        else:
            said = self._codes(replies, "answer")
            return said, np.eye(len(self.asker.prompter.labels), dtype=np.float32)[said.clip(0)]
        if recipe.gauge:  # the other labels share what it leaves
            confidence = recipe.gauge.confidence(said, probability_of(said, probabilities), self.held(said, replies))
            others = np.where(own := said[:, None] == np.arange(probabilities.shape[1]), 0, probabilities + 1e-12)
            shared = others * ((1 - confidence) / others.sum(axis=1))[:, None]
            probabilities = np.where(own, confidence[:, None], shared).astype(np.float32)
        return said, probabilities

    def _codes(self, replies: Sequence[Replies], name: str) -> Codes:
        prompter = self.asker.prompter
        index = {label: at for at, label in enumerate(prompter.labels)}
        answers = (prompter.answer(one[name][0]) if name in one else None for one in replies)
        return np.array([index.get(answer or "", FAILED) for answer in answers], np.int16)


def probability_of(said: Codes, probabilities: Scores) -> Shares:
    """Rounded as a file shows it, so that a threshold parts texts just where a reader would."""
    own = probabilities[np.arange(len(said)), said.clip(0)].astype(np.float64).round(4)
    return np.where(said >= 0, own, np.nan)


def troubles(replies: Sequence[Replies], reader: Reader) -> Codes:
    """For each text, 0 if it can be labelled, and else why not.

    A text for which the model's reply named no label gets none, whatever the other heads would make of it.
    """

    def code(own: Replies) -> int:
        rejected, error = trouble(own)
        unanswered = "answer" in own and not reader(own["answer"][0])
        return REJECTED if rejected else ERROR if error else FAILED if unanswered else 0

    return np.array(list(map(code, replies)), np.int16)


def _states(replies: Sequence[Reply]) -> Scores:
    """A text with no state gets that of another, and its label is not used. With none at all, there is no column."""
    stand_in = next((reply.state for reply in replies if reply.state), b"")
    return np.array([np.frombuffer(reply.state or stand_in, "<f2") for reply in replies], np.float32)


def answer_features(replies: Sequence[Reply], prompter: Prompter) -> Scores:
    """Each label's log-probability, less their mean. A bare answer counts as fairly sure, and no answer as even."""
    chances = Chances(prompter.labels, 1.0, held=bool(prompter.greedy.choices))
    rows = []
    for reply in replies:
        known = reply.probabilities or chances.of(reply)
        shares, floor = (known, 1e-6) if known else ({prompter.answer(reply) or "": 1.0}, 0.05)
        rows.append([shares.get(label, 0.0) + floor for label in prompter.labels])
    logs = np.log(np.array(rows, np.float32))
    return np.asarray(logs - logs.mean(axis=1, keepdims=True), np.float32)
