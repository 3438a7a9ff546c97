"""Whether what a server sent is the model's answer. Every reply of an API passes through here, fresh or cached.

Three things are not: a reply to a prompt that was cut, a reply from another model behind the same name, and a notice
from the server itself.
"""

import copy
import time
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from msgspec.structs import replace

from uncttp.engine.cache import Cache, open_served
from uncttp.engine.notices import Ask, Call, Notices, ServerAtFault
from uncttp.engine.request import Job, Reader, Reply
from uncttp.errors import Stopped
from uncttp.messages import option

CUT = "cut by the server, which counted far fewer tokens than it has. Raise the server's context length, and resume"

_CUT = Reply(rejected=CUT, truncated=True)
_UNCHECKED = Reply(error="its reply named no label, and may be a notice from the server")
_KEPT_FOR = 24 * 3600  # seconds for which a reply with no label serves, so that a resume does not pay for it again


@dataclass(frozen=True)
class Outcome:
    """What becomes of one call."""

    job: Job
    replies: Sequence[Reply]
    lasting: bool  # else it holds for this invocation only


@dataclass
class _Names:
    """Of the model."""

    recorded: str | None = None
    other: str | None = None


class Screen:
    """Of one engine."""

    def __init__(self, cache: Path | None, one_model: str | None) -> None:
        """`one_model` names what must always answer under the same name. It is None where several names may.

        With no `cache`, that name is on record only for as long as the screen lives.
        """
        self.answered_by: set[str] = set()  # the names that the server gave the model, in the replies seen
        self._cache, self._one_model = cache, one_model
        self._notices = Notices()
        self._expected: Sequence[str] | None = None
        self._names = _Names()

    def apart(self) -> "Screen":
        """For a pass beside others."""
        other = copy.copy(self)
        other._notices = self._notices.apart()
        return other

    def expect(self, names: Sequence[str]) -> None:
        """For labelling: replies from other models than these do not stop it, and the caller marks their labels."""
        self._expected = names

    @property
    def other_model(self) -> str | None:
        """The name of one that has answered in place of the expected ones, or of the one that the cache knows."""
        if not self._expected:
            return self._names.other
        return min((name for name in self.answered_by if not _is_among(name, self._expected)), default=None)

    def still_serves(self, cached: Reply, reader: Reader | None) -> bool:
        if cached.model:
            self.answered_by.add(cached.model)
        if reader and cached.is_text and not cached.cut_off and not reader(cached):
            return time.time() - cached.checked < _KEPT_FOR
        return not cached.truncated

    @staticmethod
    def as_read(reply: Reply) -> Reply:
        """For work that reads the cache and asks for nothing, as an audit does."""
        return _CUT if reply.truncated else reply

    def begin(self) -> None:
        self._notices.begin()

    def admit(self, job: Job, replies: Sequence[Reply], reader: Reader | None) -> Outcome:
        call = Call(job, replies)
        if reader and not replies[0].truncated and self._notices.holds_back(call, reader):
            return Outcome(job, [_UNCHECKED] * len(replies), lasting=False)
        return self._accepted(call, reader)

    @property
    def needs_a_pause(self) -> bool:
        """Whether no more calls should go out before `settle`."""
        return self._notices.need_settling or self._must_stop

    async def settle(self, ask: Ask, reader: Reader | None, cache: Cache) -> list[Outcome]:
        """What becomes of the calls that were held back. It stops if the server or its model is at fault."""
        self.stop_if_another_model()
        if not reader:
            return []
        try:
            settled = await self._notices.settle(ask, reader)
        except ServerAtFault as fault:
            cache.delete(fault.cached)
            raise Stopped(str(fault)) from None
        outcomes = [self._accepted(call, reader) for call in settled.own]
        outcomes += [Outcome(call.job, call.replies, lasting=False) for call in settled.doubtful]
        for call in settled.unanswered:
            why = call.replies[0].error or f"the server sent a notice each time: {call.replies[0].text[:200]}"
            outcomes.append(Outcome(call.job, [Reply(error=why)] * len(call.job.keys), lasting=False))
        return outcomes

    def stop_if_another_model(self) -> None:
        if self._must_stop:
            other = self._names.other
            raise Stopped(
                f"The server now answers as {other}, where the cached replies under this name came from "
                f"{self._names.recorded}. Two models are not mixed, and the new replies are thrown away. Name the "
                f"earlier model exactly, or start anew with {option('model_id', other)} and another "
                f"{option('out')}."
            )

    @property
    def _must_stop(self) -> bool:
        return bool(self._names.other) and self._expected is None

    def _accepted(self, call: Call, reader: Reader | None) -> Outcome:
        job, replies, name = call.job, call.replies, call.replies[0].model
        if replies[0].truncated:
            return Outcome(job, [_CUT] * len(replies), lasting=False)
        if name:
            self.answered_by.add(name)
        if name and ((self._expected and not _is_among(name, self._expected)) or not self._is_on_record(name)):
            self._names.other = name
            unused = [Reply(error=f"another model answered: {name}")] * len(replies)
            return Outcome(job, unused if self._must_stop else replies, lasting=False)
        if reader:
            replies = [
                replace(one, checked=int(time.time())) if one.is_text and not reader(one) else one for one in replies
            ]
        return Outcome(job, replies, lasting=True)

    def _is_on_record(self, name: str) -> bool:
        """The record is of the first name that was given."""
        if self._one_model is None:
            return True
        if self._names.recorded is None and self._cache:
            key = sha256(self._one_model.encode()).digest()  # a URL may hold a key
            with closing(open_served(self._cache)) as served:
                served.put([(key, name.encode())])
                self._names.recorded = served.get([key])[key].decode()
        self._names.recorded = self._names.recorded or name
        return _is_among(name, [self._names.recorded])


def _is_among(name: str, others: Iterable[str]) -> bool:
    """A local server may give its model's path, and a router its maker's name first."""
    return name.casefold().rpartition("/")[2] in (other.casefold().rpartition("/")[2] for other in others)
