"""Labelling texts with a pipeline. Validating, testing and predicting take this one path."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from itertools import compress, islice
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from uncttp.classify import cutting
from uncttp.classify.context import Context
from uncttp.classify.features import DEPTHS, Scores, Shares, answer_features
from uncttp.classify.inputs import Inputs
from uncttp.classify.pipeline import Pipeline, sigmoid, softmax
from uncttp.classify.prompt import Case, PromptWriter
from uncttp.classify.scorers import Scorer
from uncttp.data.overlap import text_key
from uncttp.data.task import Instance
from uncttp.engine.engine import Engine, Replies, Requests, trouble
from uncttp.engine.request import Decoding, Reader, Request
from uncttp.errors import InputError
from uncttp.probing.rivals import Rivals
from uncttp.stats.marks import ERROR, FAILED, REJECTED
from uncttp.stats.metrics import Codes
from uncttp.stats.results import Input

CHUNK = 1000  # texts labelled at once
_MOST_CUTS = 16  # of one text


class Labelled(NamedTuple):
    predicted: Codes  # with the codes of `Marks` where there is no label
    probabilities: Scores  # NaN there
    confidence: Shares  # NaN there too, and wherever nothing was calibrated
    novelty: Shares  # likewise

    @classmethod
    def blank(cls, texts: int, labels: int) -> "Labelled":
        probabilities = np.full((texts, labels), np.nan, np.float32)
        return cls(np.full(texts, FAILED, np.int32), probabilities, np.full(texts, np.nan), np.full(texts, np.nan))

    def put(self, places: Any, some: "Labelled") -> None:
        self.predicted[places], self.probabilities[places], self.confidence[places], self.novelty[places] = some


class Chunk(NamedTuple):
    cases: Sequence[Case]
    replies: Sequence[Replies]
    labelled: Labelled


class Labeller:
    def __init__(self, pipeline: Pipeline, context: Context) -> None:
        """In serving, the model runs only as deep as is read. Else all depths are asked for, for any fit to reuse."""
        self.pipeline, self.context, self.prompter = pipeline, context, context.prompter
        self._writer = pipeline.prompt and PromptWriter(pipeline.prompt, self.prompter)
        self._hint = pipeline.calibrator.hint if pipeline.calibrator else None
        depths = pipeline.depths if context.serving else DEPTHS
        deeper = [DEPTHS[:count] for count in range(len(DEPTHS) + 1) if {*DEPTHS[:count]} > {*depths}]
        self._state = Decoding(max_tokens=1, depths=depths)
        self._wider = tuple(Decoding(max_tokens=1, depths=one) for one in deeper)

    # Asking

    def cases(self, texts: Sequence[Instance]) -> list[Case]:
        return self.prepared(list(map(Case, texts)))

    def prepared(self, cases: list[Case]) -> list[Case]:
        """With their own examples, and with those settled that a gate is sure of. Else it is the same list."""
        prompt, gate = self.pipeline.prompt, self.pipeline.gate
        if prompt and prompt.retrieval:
            texts = [case.text for case in cases]
            cases = list(map(Case, texts, self.context.retrieved(prompt.examples, prompt.retrieval, texts)))
        if not gate:
            return cases
        return [
            replace(case, settled=tuple(shares.tolist()) if confidence >= gate.sure else (), novelty=float(novelty))
            for some, _, first in Labeller(gate.first, self.context).chunks(None, cases)
            for case, _, shares, confidence, novelty in zip(some, *first, strict=True)
        ]

    def requests(self, case: Case) -> Requests:
        """Side by side, a local model takes both from one pass."""
        if case.settled:
            return {}
        requests = {"answer": self._writer.request(case)} if self._writer else {}
        if self.pipeline.depths:
            requests["state"] = Request(self.prompter.plain(case.shown).messages, self._state, wider=self._wider)
        return requests

    async def ask(self, engine: Engine, title: str, cases: Callable[[], Iterable[Case]], unsettled: int) -> None:
        def requests() -> Iterator[Request]:
            return (request for case in cases() for request in self.requests(case).values())

        await engine.fill(title, requests, unsettled, self.prompter.answer)
        await self.follow_up(engine, cases, unsettled)

    async def follow_up(self, engine: Engine, cases: Callable[[], Iterable[Case]], count: int) -> None:
        """Whatever depends on the first replies, which must have been asked for."""

        def cut(rounds: int) -> Iterator[Request]:
            long = self._as_cut(engine, filter(cutting.may_be_cut, cases()), rounds)
            return (request for case in long if case.kept for request in self.requests(case).values())

        asked = 0
        for rounds in range(1, _MOST_CUTS + 1) if self.context.cuts and not engine.dry else ():
            before, asked = asked, await engine.reading(partial(_size, cut(rounds)), writes=False)
            if asked == before:
                break
            await engine.fill("cutting texts to fit", partial(cut, rounds), 0, self.prompter.answer)
        await self.challenge(engine, cases, count)

    def _as_cut(self, engine: Engine, cases: Iterable[Case], rounds: int = _MOST_CUTS) -> Iterator[Case]:
        """Each as short as the rejections so far have made it."""
        remaining = iter(cases)
        while some := list(islice(remaining, CHUNK)):
            long = [(at, case) for at, case in enumerate(some) if self.context.cuts and cutting.may_be_cut(case)]
            for _ in range(rounds):
                if not long:
                    break
                read = engine.read(long, lambda placed: self.requests(placed[1]))
                long = [(at, cut) for (at, case), replies in read if (cut := cutting.shorter(case, replies))]
                for at, case in long:
                    some[at] = case
            yield from some

    async def challenge(self, engine: Engine, cases: Callable[[], Iterable[Case]], count: int) -> None:
        """If the calibrator needs it, hint another label than each answer's. The answers must have been asked for."""
        if self._hint:
            following = lambda: engine.following(self._as_cut(engine, cases()), self.requests, self._contrary)  # noqa: E731
            await engine.fill("hinting", following, count, self.prompter.answer)

    def _contrary(self, case: Case, replies: Replies) -> Requests:
        hinted = self.prompter.hinting(self._hint)
        return {"hinted": hinted(case.shown, self._rivals.of(case.text, replies["answer"][0])[0])}

    @cached_property
    def _rivals(self) -> Rivals:
        return Rivals(self.prompter)

    # Reading

    def chunks(self, engine: Engine | None, cases: Iterable[Case]) -> Iterator[Chunk]:
        """From the cache. `engine` may be None if the pipeline makes no call."""
        remaining = iter(cases)
        while some := list(islice(remaining, CHUNK)):
            replies: list[Replies] = [{} for _ in some]
            if engine and self.pipeline.asks:
                some, replies = self.read(engine, some)
            yield Chunk(some, replies, self.label(some, replies))

    def read(self, engine: Engine, cases: Iterable[Case]) -> tuple[list[Case], list[Replies]]:
        """The cases as they were put to the model, and its replies."""
        asked, then = list(self._as_cut(engine, cases)), self._contrary if self._hint else None
        return asked, [found for _, found in engine.read(asked, self.requests, self.prompter.answer, then)]

    def label(self, cases: Sequence[Case], replies: Sequence[Replies]) -> Labelled:
        every, pipeline = Labelled.blank(len(cases), len(self.prompter.labels)), self.pipeline
        every.predicted[:] = troubles(replies, self.prompter.answer)
        settled = np.array([bool(case.settled) for case in cases])
        answered = (every.predicted == 0) & ~settled
        if pipeline.gate and settled.any():
            some = list(compress(cases, settled))
            probabilities = np.array([case.settled for case in some], np.float32)
            every.put(
                settled, self._with_confidence(some, pipeline.gate.first.rule.decide(probabilities), probabilities)
            )
        if answered.any():
            every.put(answered, self._answered(list(compress(cases, answered)), list(compress(replies, answered))))
        return every

    def _answered(self, cases: Sequence[Case], replies: Sequence[Replies]) -> Labelled:
        pipeline, inputs = self.pipeline, Inputs(self.pipeline, self.context, cases, replies)
        if rule := pipeline.sets:
            probabilities = sigmoid(self._logits(inputs, len(cases)))
            given = rule.decide(probabilities)
            predicted, confidence = self.context.codebook.of_members(given), rule.confidence(probabilities, given)
            found = Labelled(predicted, probabilities, confidence, np.full(len(cases), np.nan))
        else:
            found = self._with_confidence(cases, *self._decided(inputs, replies))
        if novelty := pipeline.novelty:
            found.novelty[:] = novelty.of(inputs.distance(novelty), found.confidence)
        return found

    def _with_confidence(self, cases: Sequence[Case], predicted: Codes, probabilities: Scores) -> Labelled:
        pipeline, novelty = self.pipeline, np.array([case.novelty for case in cases], np.float64)
        if pipeline.disputed and pipeline.is_calibrated:
            self._heed_disputes(cases, predicted, probabilities)
        probabilities[predicted < 0] = np.nan
        confidence = probability_of(predicted, probabilities) if pipeline.is_calibrated else np.full(len(cases), np.nan)
        return Labelled(predicted, probabilities, confidence, novelty)

    def _heed_disputes(self, cases: Sequence[Case], predicted: Codes, probabilities: Scores) -> None:
        """No head or model can be surer of such a text than its own rows are."""
        for at, case in enumerate(cases):
            if predicted[at] >= 0 and (shares := self.pipeline.disputed.get(text_key(case.text.text).hex())):
                probabilities[at] = [shares.get(label, 0.0) for label in self.prompter.labels]
                if self.pipeline.is_learnt:
                    predicted[at] = self.pipeline.rule.decide(probabilities[at, None])[0]

    def own_answers(self, replies: Sequence[Replies]) -> tuple[Codes, Scores]:
        """The labels that the model gave, and its own probabilities, which are not calibrated."""
        odds = answer_features([one["answer"][0] for one in replies], self.prompter)
        return self._codes(replies, "answer"), softmax(odds)

    def held(self, predicted: Codes, replies: Sequence[Replies]) -> NDArray[np.bool_]:
        """Whether each label was given under the contrary hint too."""
        return np.asarray(self._codes(replies, "hinted") == predicted)

    def _scores(self, scorer: Scorer, inputs: Inputs) -> Scores:
        features = inputs[scorer.reads]
        if scorer.reads is Input.STATE:
            last_alone = self.pipeline.depths == DEPTHS[-1:]
            features = features[:, -scorer.width :] if last_alone else features[:, : scorer.width]
        if features.shape[1] != scorer.width:
            raise InputError("This model's features are not those that the classifier was fitted on. Fit it again.")
        return scorer.scores(features)

    def _logits(self, inputs: Inputs, texts: int) -> Scores:
        logits = np.tile(self.pipeline.bias, (texts, 1))
        for scorer in self.pipeline.scorers.values():
            logits += self._scores(scorer, inputs)
        return logits

    def _decided(self, inputs: Inputs, replies: Sequence[Replies]) -> tuple[Codes, Scores]:
        pipeline = self.pipeline
        if pipeline.is_learnt:
            probabilities = softmax(self._logits(inputs, len(replies)))
            predicted = pipeline.rule.decide(probabilities)
        elif pipeline.calibrator:
            predicted, probabilities = self.own_answers(replies)
        else:
            predicted = self._codes(replies, "answer")
            return predicted, np.eye(len(self.prompter.labels), dtype=np.float32)[predicted.clip(0)]
        if pipeline.calibrator:  # the other labels share what it leaves
            stated = probability_of(predicted, probabilities)
            confidence = pipeline.calibrator.confidence(predicted, stated, self.held(predicted, replies))
            own = predicted[:, None] == np.arange(probabilities.shape[1])
            others = np.where(own, 0, probabilities + 1e-12)
            shared = others * ((1 - confidence) / others.sum(axis=1))[:, None]
            probabilities = np.where(own, confidence[:, None], shared).astype(np.float32)
        return predicted, probabilities

    def _codes(self, replies: Sequence[Replies], name: str) -> Codes:
        index = {label: at for at, label in enumerate(self.prompter.labels)}
        answers = (self.prompter.answer(one[name][0]) if name in one else None for one in replies)
        return np.array([index.get(answer or "", FAILED) for answer in answers], np.int16)


def _size(requests: Iterable[Request]) -> int:
    """It changes whenever a text has been cut further."""
    return sum(len(request.messages[-1].content) for request in requests)


def probability_of(predicted: Codes, probabilities: Scores) -> Shares:
    """Rounded as a file shows it, so that a threshold parts texts just where a reader would."""
    own = probabilities[np.arange(len(predicted)), predicted.clip(0)].astype(np.float64).round(4)
    return np.where(predicted >= 0, own, np.nan)


def troubles(replies: Sequence[Replies], reader: Reader) -> Codes:
    """For each text, 0 if it can be labelled, and else why not.

    A text for which the model's reply named no label gets none, whatever the other heads would make of it.
    """

    def code(own: Replies) -> int:
        rejected, error = trouble(own)
        unanswered = "answer" in own and not reader(own["answer"][0])
        return REJECTED if rejected else ERROR if error else FAILED if unanswered else 0

    return np.array(list(map(code, replies)), np.int32)
