"""Telling a server's notice from the model's own reply. No wording is trusted for that, only what more calls show.

A reply that names no label is held back. A notice gives way to a label when its call is made again, or is given also
to a call that got a label before, or to a question that has none of the user's words.
"""

import copy
import re
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from uncttp.engine.request import Decoding, Job, Message, Reader, Reply, Request
from uncttp.errors import Stopped

_CHECK = (Message("user", "Reply with one word: what colour is a clear sky by day?"),)
_IN_A_ROW, _MOST_HELD = 12, 200  # calls, after which the held ones are looked into
_TRIED = 3  # the commonest wordings are put to the test, each with so many calls, beside so many that got a label
_FRUITLESS = 3  # rounds in a row that get past no notice, after which the rest are given up
_SHORTEST_NOTICE = 4  # letters; a model may well say "no" to anything
_OPENING = 6  # words by which a reply is known, as a notice may go on to quote the prompt
_SAME_START = 12  # letters, which make two replies alike however they go on
_A_SENTENCE = 4  # words; a label with fewer around it is no notice
_REMEMBERED = 1000  # wordings

Ask = Callable[[Sequence[Job]], Awaitable[list[list[Reply]]]]  # makes calls afresh, and caches nothing


@dataclass(frozen=True)
class Call:
    job: Job
    replies: Sequence[Reply]

    @property
    def wording(self) -> str:
        """Without the numbers and ids that a notice may carry."""
        words = re.findall(r"\w+", self.replies[0].text[:200].casefold())
        return " ".join([word for word in words if word.isalpha()][:_OPENING])


@dataclass(frozen=True)
class Settled:
    own: list[Call]  # the model's replies
    doubtful: list[Call]  # they count as naming no label, but may yet be notices
    unanswered: list[Call]


class ServerAtFault(Stopped):
    def __init__(self, message: str, cached: Sequence[bytes] = ()) -> None:
        super().__init__(message)
        self.cached = cached  # the keys of notices that had passed for labels


class Notices:
    """What one engine has learnt of its server's wordings."""

    def __init__(self) -> None:
        self._held: list[Call] = []
        self._in_a_row, self._most_in_a_row = 0, _IN_A_ROW
        self._controls: deque[tuple[Job, Reader]] = deque(maxlen=_TRIED)  # the latest greedy calls with a label
        self._own: set[str] = set()
        self._passing: set[str] = set()  # it gave way to a label, as a refusal of a model that is not greedy may too
        self._certain: set[str] = set()  # it was given to a control
        self._led_by_a_label: dict[str, list[Call]] = defaultdict(list)
        self._repeated: list[Call] = []

    def apart(self) -> "Notices":
        """For a pass beside others. What is learnt is shared, and the calls that are held back are its own."""
        other = copy.copy(self)
        other._held, other._repeated = [], []
        return other

    def begin(self) -> None:
        """A pass that was stopped may have left calls unsettled. They stay errors."""
        self._held, self._in_a_row = [], 0

    def holds_back(self, call: Call, reader: Reader) -> bool:
        first = call.replies[0]
        if not first.is_text:
            return False
        if label := next(filter(None, map(reader, call.replies)), None):
            self._in_a_row = 0
            if call.job.request.messages and not call.job.request.decoding.temperature and reader(first):
                self._controls.append((call.job.part(0, 1), reader))
            if len(first.text) > len(label) + 10 and len(call.wording.split()) >= _A_SENTENCE:
                self._note_if_led_by(label, call)
            return False
        if call.wording in self._own:
            return False
        self._in_a_row += 1
        self._held.append(call)
        return True

    def _note_if_led_by(self, label: str, call: Call) -> None:
        """A notice such as "Error. You are suspended." reads as a label. Only its coming again gives it away."""
        if call.wording not in self._own and call.replies[0].text.casefold().lstrip("*# ").startswith(label.casefold()):
            if len(self._led_by_a_label) > _REMEMBERED and not self._repeated:
                self._led_by_a_label.clear()
            (alike := self._led_by_a_label[call.wording]).append(call)
            self._repeated = self._repeated or (alike if len(alike) >= _TRIED else [])

    @property
    def need_settling(self) -> bool:
        return self._in_a_row >= self._most_in_a_row or len(self._held) >= _MOST_HELD or bool(self._repeated)

    async def settle(self, ask: Ask, reader: Reader) -> Settled:
        if repeated := self._repeated:
            await self._check(ask, repeated, cached=True)
            self._own.add(repeated[0].wording)
            self._repeated = []
        held, self._held, self._in_a_row = self._held, [], 0
        if not held:
            return Settled([], [], [])
        again = await self._put_to_the_test(held, ask, reader)
        # Texts that the model refuses may stand together.
        self._most_in_a_row = min(2 * self._most_in_a_row, _MOST_HELD)
        settled, noticed = Settled([], [], []), []
        for call in held:
            latest = again.get(id(call), call)
            if call.wording in self._passing:
                noticed.append(latest)
            elif latest.replies[0].answered:
                settled.own.append(call)
        await self._ask_past(noticed, settled, ask, reader)
        return settled

    async def _put_to_the_test(self, held: Sequence[Call], ask: Ask, reader: Reader) -> dict[int, Call]:
        """Returns the latest reply to each of the calls that were made again, by the id of the held one."""
        tried = _worth_trying(held)
        again, controls_answered = await self._again(tried, ask, held)
        if not (controls_answered or any(_names_a_label(call, reader) for call in again)):
            await self._check(ask, held, had_worked=controls_answered is False)
        latest = dict(zip(map(id, tried), again, strict=True))
        self._passing |= {call.wording for call in tried if _names_a_label(latest[id(call)], reader)}
        if unmoved := [call for call in tried if call.wording not in self._passing]:  # notices may come in runs
            for call, replies in zip(unmoved, await ask([call.job for call in unmoved]), strict=True):
                latest[id(call)] = Call(call.job, replies)
            self._passing |= {call.wording for call in unmoved if _names_a_label(latest[id(call)], reader)}
        confirmed = [call.wording for call in tried if latest[id(call)].replies[0].answered]
        self._own |= {wording for wording in confirmed if confirmed.count(wording) == _TRIED} - self._passing
        return latest

    async def _again(self, calls: Sequence[Call], ask: Ask, held: Sequence[Call]) -> tuple[list[Call], bool | None]:
        """With whether any control still got a label. That is None if there is none."""
        controls = list(self._controls)
        jobs = [*(call.job for call in calls), *(job for job, _ in controls)]
        made = list(map(Call, jobs, await ask(jobs))) if jobs else []
        works, wordings = False, {call.wording for call in held}
        for call, (_, reader) in zip(made[len(calls) :], controls, strict=True):
            works |= _names_a_label(call, reader)
            if call.replies[0].answered and call.wording in wordings:
                self._certain.add(call.wording)
                self._passing.add(call.wording)
        return made[: len(calls)], works if controls else None

    async def _ask_past(self, calls: list[Call], settled: Settled, ask: Ask, reader: Reader) -> None:
        fruitless = 0
        while True:
            waiting = []
            for call in calls:
                if not call.replies[0].answered or not call.job.request.messages:
                    settled.unanswered.append(call)
                elif _names_a_label(call, reader) or call.wording not in self._passing:
                    settled.own.append(call)
                else:
                    waiting.append(call)
            fruitless = fruitless + 1 if len(waiting) == len(calls) else 0
            if not waiting or fruitless > _FRUITLESS:
                break
            calls, _ = await self._again(waiting, ask, waiting)
        for call in waiting:
            (settled.unanswered if call.wording in self._certain else settled.doubtful).append(call)

    async def _check(self, ask: Ask, calls: Sequence[Call], *, had_worked: bool = False, cached: bool = False) -> None:
        """Stop if a question of our own gets such a reply too. `had_worked` says that every control has failed."""
        like = calls[-1].job.request.decoding
        job = Job(Request(_CHECK, Decoding(like.max_tokens, reasoning_effort=like.reasoning_effort)), [b""])
        check = Call(job, (await ask([job]))[0])
        if not (reply := check.replies[0]).answered:
            raise Stopped(f"Replies may be notices, and a check question got no reply: {reply.error or reply.rejected}")
        if len(check.wording) < _SHORTEST_NOTICE or "blue" in check.wording:
            return
        if had_worked or any(_are_alike(check.wording, other) for other in {call.wording for call in calls}):
            self._led_by_a_label.clear()
            self._repeated = []
            raise ServerAtFault(
                "The server gives your texts and a check question such a reply, so it is a notice and no answer: "
                f"'{reply.text[:200].strip()}' The notices are thrown away. Resume when the server works again.",
                [key for call in calls for key in call.job.keys] if cached else (),
            )


def _worth_trying(held: Iterable[Call]) -> list[Call]:
    """A notice comes in the same words for many texts. A reply that our own cap ended is the model's."""
    by_wording = defaultdict(list)
    for call in held:
        if call.job.request.messages and not call.replies[0].cut_off:
            by_wording[call.wording].append(call)
    return [call for alike in sorted(by_wording.values(), key=len, reverse=True)[:_TRIED] for call in alike[:_TRIED]]


def _names_a_label(call: Call, reader: Reader) -> bool:
    return any(map(reader, call.replies))


def _are_alike(one: str, other: str) -> bool:
    return (len(one) >= _SAME_START and one[:_SAME_START] == other[:_SAME_START]) or SequenceMatcher(
        None, one, other
    ).ratio() > 0.8
