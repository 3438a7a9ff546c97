"""The endpoints that serve one model: which of them are worth calling, and how long to wait for any."""

import logging
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import anyio

from uncttp.engine.providers.openai.dialect import Dialect
from uncttp.engine.providers.openai.endpoint import Endpoint
from uncttp.engine.providers.openai.faults import Fault, Kind
from uncttp.engine.providers.openai.pacing import Pacer
from uncttp.errors import InputError, Stopped
from uncttp.messages import option

if TYPE_CHECKING:
    from uncttp.engine.providers.openai.transport import Poster

log = logging.getLogger(__name__)

PATIENCE = 900.0  # once a reply has come
FIRST_PATIENCE = 60.0
_FIRST_CONTACT_SECONDS = 3.0  # a server that has never answered is more likely a typo than a restart
_REFUSAL_PATIENCE = 10  # times as long: a server that says 429 is at least alive
_FAILURES_TO_SET_ASIDE = 3
_QUIET_SECONDS, _REMINDER_SECONDS = 5.0, 120.0  # of an outage, before the user is told, and told again


@dataclass(eq=False)
class Server:
    endpoint: Endpoint
    poster: "Poster"
    dialect: Dialect
    pacer: Pacer
    asking_about_n: anyio.Lock = field(default_factory=anyio.Lock)
    answered: bool = False
    load: int = 0  # calls queued or in flight
    failures: int = 0  # in a row
    aside_until: float = 0.0


class Servers:
    def __init__(self, servers: Sequence[Server], patience: float | None, clock: Callable[[], float]) -> None:
        self.all = servers
        self.answered = False
        self.longest_pause = min(patience or FIRST_PATIENCE, FIRST_PATIENCE) / 4
        self.usable = list(servers)
        self._patience = patience
        self._now = clock
        self._failing_since: float | None = None
        self._failures = 0
        self._tell_after = _QUIET_SECONDS

    def pick(self) -> Server:
        """The least busy server. One that is set aside gets a single call when its time is up."""
        if len(self.usable) == 1:
            return self.usable[0]
        now = self._now()
        server = min(self.usable, key=lambda server: (max(server.aside_until, now), server.load))
        if server.aside_until:
            server.aside_until = now + self.longest_pause
        return server

    def pause(self, failures: int, fault: Fault) -> float:
        """Seconds until a call is tried again: more after each of its failures, and the longer an outage lasts."""
        if fault.wait:
            return min(fault.wait, 4 * self.longest_pause)
        usual = max(self.longest_pause / 100 * 2 ** (failures - 1), self.outage / 4)
        return min(usual, self.longest_pause) * random.uniform(0.25, 1)

    def succeeded(self, server: Server) -> None:
        if self._tell_after > _QUIET_SECONDS:
            log.info("Calls are answered again, after %.0f seconds.", self.outage)
        self.answered = server.answered = True
        self._failing_since, self._failures, self._tell_after = None, 0, _QUIET_SECONDS
        server.failures, server.aside_until = 0, 0.0

    def failed(self, server: Server, fault: Fault, sent_at: float) -> None:
        """Note a fault that may be the endpoint's. Raise if it ends the run."""
        reason = f"{server.endpoint.shown}: {fault}"
        if fault.kind in (Kind.SPENT, Kind.SETUP):
            reason += f" {server.endpoint.key_advice}" if fault.field == "key" else ""
            if self.usable == [server]:
                raise (InputError if fault.kind is Kind.SETUP else Stopped)(reason)
            if server in self.usable:
                self.usable.remove(server)
                log.warning("Going on without %s", reason)
            return
        if self._failing_since is None:  # from when it was seen: a call that is swallowed shows only at its timeout
            self._failing_since = self._now()
        self._failures += 1
        if fault.kind is Kind.PACE:
            server.pacer.refused(sent_at, fault.wait, str(fault))
        else:
            server.failures += 1
            if server.failures == _FAILURES_TO_SET_ASIDE and len(self.usable) > 1:
                server.aside_until = self._now() + self.longest_pause
                log.warning("Setting aside for now %s", reason)
        if self._failures >= _FAILURES_TO_SET_ASIDE:
            self._wait_or_stop(self._patience_with(fault), reason)

    @property
    def working(self) -> bool:
        """Whether a call has been answered, and none has failed since."""
        return self.answered and self._failing_since is None

    @property
    def outage(self) -> float:
        """Seconds for which every call has failed."""
        return 0.0 if self._failing_since is None else self._now() - self._failing_since

    def _patience_with(self, fault: Fault) -> float:
        patience = self._patience or (PATIENCE if self.answered else FIRST_PATIENCE)
        if fault.kind is Kind.PACE:
            return max(patience, _REFUSAL_PATIENCE * (self._patience or FIRST_PATIENCE))
        return min(patience, _FIRST_CONTACT_SECONDS) if fault.unreachable and not self.answered else patience

    def _wait_or_stop(self, patience: float, reason: str) -> None:
        said = f"No call has succeeded for {self.outage:.0f} seconds."
        if self.outage > patience:
            raise Stopped(f"{said} Check that the server is up and the base URL is right. {reason}")
        if self.outage > self._tell_after:
            self._tell_after = self.outage + _REMINDER_SECONDS
            log.warning("%s Waiting for up to %.0f in all (%s). %s", said, patience, option("patience"), reason)
