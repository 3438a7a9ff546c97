"""Whether what a server sent is the model's answer. Every reply of an API passes through here, fresh or cached.

Three things are not: a reply to a prompt that was cut, a reply from another model behind the same name, and a notice
from the server itself. No wording is trusted to tell a notice from a refusal. A reply that names no label is held
back until more calls have shown which it is.
"""

import re
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from hashlib import sha256
from pathlib import Path

from msgspec.structs import replace

from uncttp.engine.cache import Store, open_served
from uncttp.engine.request import Decoding, Job, Message, Reader, Reply, Request
from uncttp.errors import Stopped
from uncttp.messages import option

CUT = "cut by the server, which counted far fewer tokens than it has. Raise the server's context length, and resume"

_CUT = Reply(rejected=CUT, truncated=True)
_UNCHECKED = Reply(error="its reply named no label, and may be a notice from the server")
_CHECK = (Message("user", "Reply with one word: what colour is a clear sky by day?"),)
_IN_A_ROW, _MOST_HELD = 12, 200  # calls, after which the held ones are looked into
_TRIED = 3  # the commonest wordings are put to the test, each with so many of its calls
_SHORTEST_NOTICE = 4  # letters; a model may well say "no" to anything
_ROUNDS = 4  # in which a call that got a notice is made again
_KEPT_FOR = 24 * 3600  # seconds for which a reply with no label serves, so that a resume does not pay for it again

Ask = Callable[[Sequence[Job]], Awaitable[list[list[Reply]]]]  # makes calls afresh, and caches nothing


@dataclass(frozen=True)
class Outcome:
    """What becomes of one call."""

    job: Job
    replies: Sequence[Reply]
    lasting: bool  # else it holds for this invocation only


@dataclass
class Screen:
    """Of one engine. With `lenient`, another model's replies are passed on for the caller to mark, and do not stop."""

    identity: str
    cache: Path
    one_model: bool = True  # False if the user has said that whatever answers under this identity is the same
    lenient: bool = False
    answered_by: set[str] = field(default_factory=set)  # the names that the server gave the model, in the replies seen
    other: str | None = None  # a name that is not the one under which this identity's replies were cached

    def __post_init__(self) -> None:
        self._recorded: str | None = None
        self._held: list[Outcome] = []
        self._in_a_row, self._most_in_a_row = 0, _IN_A_ROW
        self._answered: Job | None = None  # the latest call that got a label; if it still does, the server works
        self._notices: set[str] = set()  # wordings that gave way to a label when they were asked about again
        self._own: set[str] = set()  # and those that did not

    def still_serves(self, cached: Reply, reader: Reader | None) -> bool:
        self._see(cached)
        if reader and cached.is_text and not cached.cut_off and not reader(cached):
            return time.time() - cached.checked < _KEPT_FOR
        return not cached.truncated

    @staticmethod
    def as_read(reply: Reply) -> Reply:
        """For work that reads the cache and asks for nothing, as an audit does."""
        return _CUT if reply.truncated else reply

    def admit(self, job: Job, replies: Sequence[Reply], reader: Reader | None) -> Outcome:
        if _names_no_label(replies, reader) and _wording(replies) not in self._own and not replies[0].truncated:
            self._in_a_row += 1
            self._held.append(Outcome(job, replies, lasting=False))
            return Outcome(job, [_UNCHECKED] * len(replies), lasting=False)
        if replies[0].is_text:
            self._in_a_row = 0
            if job.request.messages and _names_a_label(replies[:1], reader):
                self._answered = job.part(0, 1)
        return self._accepted(job, replies, reader)

    @property
    def needs_a_pause(self) -> bool:
        """Whether no more calls should go out before `settle`."""
        return self._in_a_row >= self._most_in_a_row or len(self._held) >= _MOST_HELD or self._has_changed

    def begin(self) -> None:
        """A pass that was stopped may have left calls unsettled. They stay errors."""
        self._held, self._in_a_row, self._answered = [], 0, None

    async def settle(self, ask: Ask, reader: Reader | None) -> list[Outcome]:
        """Find out what the held replies are. It stops if the server, or the model behind it, is at fault."""
        self._stop_if_changed()
        if not (held := self._held):
            return []
        self._held, self._in_a_row = [], 0
        tried = list(self._worth_trying(held))
        jobs = [*(one.job for one in tried), *filter(None, [self._answered])]
        again = await ask(jobs) if jobs else []
        if not any(_names_a_label(replies, reader) for replies in again):
            _stop_if_like((await ask([_check(held[-1].job)]))[0][0], held)
        second = dict(zip(map(id, tried), again, strict=False))
        passing = {_wording(one.replies) for one in tried if _names_a_label(second[id(one)], reader)}
        # Texts that the model refuses may stand together.
        self._most_in_a_row = min(2 * self._most_in_a_row, _MOST_HELD)
        self._notices |= passing
        self._own |= {_wording(one.replies) for one in tried if second[id(one)][0].answered} - self._notices
        settled, waiting = [], []
        for one in held:
            if _wording(one.replies) in self._notices:
                waiting.append(Outcome(one.job, second.get(id(one), one.replies), lasting=False))
            elif second.get(id(one), one.replies)[0].answered:
                settled.append(self._accepted(one.job, one.replies, reader))
        settled += await self._past_the_notices(waiting, ask, reader)
        self._stop_if_changed()
        return settled

    def _worth_trying(self, held: Sequence[Outcome]) -> Iterator[Outcome]:
        """A notice comes in the same words for many texts. A reply that our own cap ended is the model's."""
        by_wording: dict[str, list[Outcome]] = defaultdict(list)
        for one in held:
            if one.job.request.messages and not one.replies[0].cut_off:
                by_wording[_wording(one.replies)].append(one)
        for alike in sorted(by_wording.values(), key=len, reverse=True)[:_TRIED]:
            yield from alike[:_TRIED]

    async def _past_the_notices(self, waiting: list[Outcome], ask: Ask, reader: Reader | None) -> list[Outcome]:
        """A call that gets nothing else has no label for now, and is not cached."""
        settled = []
        for turn in range(_ROUNDS + 1):
            noticed = []
            for one in waiting:
                if one.replies[0].answered and _wording(one.replies) not in self._notices:
                    settled.append(self._accepted(one.job, one.replies, reader))
                elif one.replies[0].answered and one.job.request.messages and turn < _ROUNDS:
                    noticed.append(one.job)
                else:
                    settled.append(one)
            again = await ask(noticed) if noticed else []
            waiting = [Outcome(job, replies, lasting=False) for job, replies in zip(noticed, again, strict=True)]
        return settled

    def _accepted(self, job: Job, replies: Sequence[Reply], reader: Reader | None) -> Outcome:
        first = replies[0]
        if first.truncated:
            return Outcome(job, [_CUT] * len(replies), lasting=False)
        self._see(first)
        if first.model and self.one_model and not _same(first.model, self._on_record(first.model)):
            self.other = first.model
            unused = [Reply(error=f"another model answered: {first.model}")] * len(replies)
            return Outcome(job, replies if self.lenient else unused, lasting=False)
        dated = [replace(one, checked=int(time.time())) if _names_no_label([one], reader) else one for one in replies]
        return Outcome(job, dated, lasting=True)

    def _see(self, reply: Reply) -> None:
        if reply.model:
            self.answered_by.add(reply.model)

    def _on_record(self, name: str) -> str:
        """The first name that this identity answered under."""
        if self._recorded is None:
            with closing(open_served(self.cache)) as served:
                self._recorded = _first_stored(served, self.identity, name)
        return self._recorded

    def answered_by_other_than(self, known: Sequence[str]) -> str | None:
        """The name of a model that has answered, and is none of those. With none known, the cache's record counts."""
        if not known:
            return self.other
        return min((name for name in self.answered_by if not any(_same(name, one) for one in known)), default=None)

    @property
    def _has_changed(self) -> bool:
        return bool(self.other) and not self.lenient

    def _stop_if_changed(self) -> None:
        if self._has_changed:
            raise Stopped(
                f"The server now answers as {self.other}, where the cached replies under this name came from "
                f"{self._recorded}. Two models are not mixed, and none of the new replies is kept. Name the earlier "
                f"model exactly, or start anew with {option('model_id', self.other)} and another {option('out')}."
            )


def _first_stored(store: Store, key: str, value: str) -> str:
    digest = sha256(key.encode()).digest()  # an identity may hold a key
    store.put([(digest, value.encode())])
    return store.get([digest])[digest].decode()


def _same(name: str, other: str) -> bool:
    """A local server may give its model's path, and a router its maker's name first."""
    return name.casefold().rpartition("/")[2] == other.casefold().rpartition("/")[2]


def _names_no_label(replies: Sequence[Reply], reader: Reader | None) -> bool:
    return reader is not None and all(reply.is_text and not reader(reply) for reply in replies)


def _names_a_label(replies: Sequence[Reply], reader: Reader | None) -> bool:
    return reader is not None and any(map(reader, replies))


def _wording(replies: Sequence[Reply]) -> str:
    """Without the numbers and ids that a notice may carry."""
    return " ".join(word for word in re.findall(r"\w+", replies[0].text[:300].casefold()) if word.isalpha())


def _check(like: Job) -> Job:
    """A question with none of the user's words, to which no model gives the reply that it gave about a text."""
    decoding = like.request.decoding
    return Job(Request(_CHECK, Decoding(decoding.max_tokens, reasoning_effort=decoding.reasoning_effort)), [b""])


def _stop_if_like(reply: Reply, held: Sequence[Outcome]) -> None:
    if not reply.answered:
        raise Stopped(f"Replies named no label, and a check question got no reply: {reply.error or reply.rejected}")
    wording, others = _wording([reply]), {_wording(one.replies) for one in held}
    if len(wording) >= _SHORTEST_NOTICE and any(
        SequenceMatcher(None, wording, other).ratio() > 0.8 for other in others
    ):
        raise Stopped(
            f"The server gives the same reply to your texts and to a check question, so it is a notice and no answer: "
            f"'{reply.text[:200].strip()}' None of those replies is kept. Resume when the server works again."
        )
