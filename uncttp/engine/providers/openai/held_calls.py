"""Calls that failed, kept until other calls show whether the text or the server is at fault.

No wording is trusted for that. A call is blamed on its text only if it fails again and again, while the same server
answers other texts with the same parameters.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

from uncttp.engine.providers.openai.faults import Fault, Kind
from uncttp.engine.providers.openai.servers import Server
from uncttp.engine.request import Decoding, Job, Message, Request

MANY = 12  # refusals in a row, after which no more texts are tried until the server has been checked
_MOST = 1000
_HARMLESS = "Reply with one word: is the sky blue?"

Witness = tuple[Server, Decoding]  # what a call must share with a suspect to say anything about it


@dataclass
class Suspect:
    job: Job
    fault: Fault | None = None  # the latest
    failed_at: float = 0.0
    turns: int = 0  # in which it was asked, once or several times, in vain
    strikes: int = 0  # those turns after which another call was answered


class Suspects:
    def __init__(self) -> None:
        self.waiting: dict[Witness, list[Suspect]] = {}
        self.due: deque[Suspect] = deque()  # to be asked again
        self.crowded = False
        self._refusals_allowed = MANY
        self._longest_recovery = 0  # the most strikes of a call that was answered in the end

    def park(self, suspect: Suspect, server: Server) -> None:
        suspect.turns += 1
        alike = self.waiting.setdefault((server, suspect.job.request.decoding), [])
        alike.append(suspect)
        passing = suspect.fault and suspect.fault.kind in (Kind.TRANSIENT, Kind.PACE)
        self.crowded |= len(alike) >= (_MOST if passing else self._refusals_allowed)

    def recovered(self, suspect: Suspect) -> None:
        """The flakier the server has been, the more it takes to blame a text for a failure that may pass."""
        self._longest_recovery = max(self._longest_recovery, suspect.strikes)

    def convicted_by(self, witness: Witness, sent_at: float) -> Iterator[Suspect]:
        """A call was answered. Of those that had failed before it was sent, the others become due."""
        alike = self.waiting.pop(witness, [])
        if later := [suspect for suspect in alike if suspect.failed_at > sent_at]:
            self.waiting[witness] = later
        for suspect in alike:
            if suspect.failed_at <= sent_at:
                suspect.strikes += 1
                if self._guilty(suspect):
                    yield suspect
                else:
                    self.due.append(suspect)

    def retry_all(self) -> None:
        self.due += (suspect for alike in self.waiting.values() for suspect in alike)
        self.waiting, self.crowded = {}, False

    def allow_more(self) -> None:
        """The server is sound, so bad texts stand together here."""
        self._refusals_allowed = min(2 * self._refusals_allowed, _MOST)

    def _guilty(self, suspect: Suspect) -> bool:
        paid = suspect.fault and suspect.fault.kind is Kind.UNUSABLE
        return suspect.strikes >= (2 if paid else 3) + 2 * self._longest_recovery


def harmless(job: Job) -> Job:
    """The same call without the user's texts, to see whether the server takes any call like it."""
    messages = [m if m.role == "system" else Message(m.role, _HARMLESS) for m in job.request.messages]
    return Job(Request(tuple(messages or [Message("user", _HARMLESS)]), job.request.decoding), job.keys)
