"""The endpoints that serve one model, and which of them are worth calling."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from time import monotonic

import anyio

from uncttp.engine.providers.openai.endpoint import Endpoint
from uncttp.engine.providers.openai.faults import Fault, Kind
from uncttp.engine.providers.openai.pacing import Pacer
from uncttp.engine.providers.openai.transport import Poster
from uncttp.engine.providers.openai.wire import Dialect
from uncttp.errors import InputError, Stopped

log = logging.getLogger(__name__)

_FAILURES_TO_SET_ASIDE = 3
_FIRST_CONTACT_SECONDS = 3.0  # a server that has never answered is more likely a typo than a restart
_REFUSAL_PATIENCE = 10  # times the patience: a server that says 429 is at least alive


@dataclass
class Server:
    endpoint: Endpoint
    poster: Poster
    dialect: Dialect
    pacer: Pacer
    asking_about_n: anyio.Lock = field(default_factory=anyio.Lock)
    load: int = 0  # calls queued or in flight
    failures: int = 0  # in a row
    aside_until: float = 0.0


class Servers:
    def __init__(self, servers: Sequence[Server], patience: float) -> None:
        self.all = servers
        self.answered = False
        self._usable = list(servers)
        self._patience = patience
        self._failing_since: float | None = None
        self._failures = 0

    def pick(self) -> Server:
        """The least busy server. One that is set aside gets a single call when its time is up."""
        if len(self._usable) == 1:
            return self._usable[0]
        now = monotonic()
        server = min(self._usable, key=lambda server: (max(server.aside_until, now), server.load))
        if server.aside_until:
            server.aside_until = now + self._patience / 4
        return server

    def succeeded(self, server: Server) -> None:
        self.answered = True
        self._failing_since, self._failures = None, 0
        server.failures, server.aside_until = 0, 0.0

    def failed(self, server: Server, fault: Fault, sent_at: float) -> None:
        """Note a fault that is the endpoint's and not the text's. Raise if it ends the run."""
        endpoint = server.endpoint
        reason = f"{endpoint.shown}: {fault}"
        if fault.kind in (Kind.SPENT, Kind.SETUP):
            reason += f" Check {endpoint.key_variable}." if fault.field == "key" else ""
            if self._usable == [server]:
                raise (InputError if fault.kind is Kind.SETUP else Stopped)(reason)
            if server in self._usable:
                self._usable.remove(server)
                log.warning("Going on without %s", reason)
            return
        now = monotonic()
        self._failing_since = self._failing_since or sent_at
        self._failures += 1
        patience = self._patience
        if fault.kind is Kind.PACE:
            server.pacer.refused(sent_at, fault.wait, str(fault))
            patience *= _REFUSAL_PATIENCE
        else:
            server.failures += 1
            if server.failures == _FAILURES_TO_SET_ASIDE and len(self._usable) > 1:
                server.aside_until = now + self._patience / 4
                log.warning("Setting aside for now %s", reason)
            if not self.answered and not str(fault).startswith("HTTP") and fault.unbilled:
                patience = min(patience, _FIRST_CONTACT_SECONDS)
        if now - self._failing_since > patience and self._failures >= _FAILURES_TO_SET_ASIDE:
            raise Stopped(
                f"No call has succeeded for {now - self._failing_since:.0f} seconds. "
                f"Check that the server is up and the base URL is right. {reason}"
            )
