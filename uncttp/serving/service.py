"""The server's routes."""

import asyncio
import math
import traceback
from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from time import monotonic
from typing import Any

import msgspec
from aiohttp import web
from aiohttp.http import HttpProcessingError

from uncttp.data.task import Instance
from uncttp.errors import UncttpError
from uncttp.messages import visible
from uncttp.predicting.loaded import Loaded, Verdict
from uncttp.predicting.session import Outcome, Pace, Session
from uncttp.serving import metrics
from uncttp.serving.admission import Access, Queue, Refusal
from uncttp.serving.bodies import texts_in
from uncttp.serving.description import description
from uncttp.serving.options import ServerOptions

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]

_UPLOAD_SECONDS = 30.0
_BETWEEN_WARNINGS = 60.0  # seconds
_ROUTES = "There are POST /predict, and GET /health, /metrics and /openapi.json."


class Service:
    def __init__(self, loaded: Loaded, options: ServerOptions, access: Access, warn: Callable[[str], None]) -> None:
        """`warn` is never given a text, or words that could quote one."""
        pace = Pace(characters=2000, prompts=32, wait=loaded.model.timeout, most_waiting=1000)
        self.session = Session(loaded, pace, in_memory=True)
        self._loaded, self._options, self._access, self._warn = loaded, options, access, warn
        self._queue = Queue(options.max_queue)
        self._metrics = metrics.Metrics(loaded, self.session, self._queue)
        self._warned_at = -math.inf
        self._is_stopping, self._unanswered, self._idle = False, 0, asyncio.Event()

    def app(self) -> web.Application:
        app = web.Application(middlewares=[self._around], client_max_size=self._options.max_body + 1)
        app.router.add_post("/predict", self._predict)
        app.router.add_get("/health", self._health)
        app.router.add_get("/metrics", self._metrics_page)
        app.router.add_get("/openapi.json", self._description)
        return app

    async def finish(self) -> None:
        """Every connection ends with its next answer, so the requests run out."""
        self._is_stopping = True
        while self._unanswered:
            self._idle.clear()
            await self._idle.wait()

    @web.middleware
    async def _around(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        self._unanswered += 1
        try:
            response = await self._answer(request, handler)
        finally:
            self._unanswered -= 1
            self._idle.set()
        if request.path == "/predict":
            self._metrics.count_request(response.status)
        if self._is_stopping:
            response.force_close()
        return response

    async def _answer(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            if request.path != "/health":
                self._access.check(request.headers)
            return await handler(request)
        except Refusal as refusal:
            return _json({"error": str(refusal)}, refusal.status, refusal.headers)
        except web.HTTPException as error:
            allowed = {"Allow": error.headers["Allow"]} if "Allow" in error.headers else None
            return _json({"error": f"{error.reason}. {_ROUTES}"}, error.status, allowed)
        except Exception as error:
            return _json({"error": self._told(error)}, 500)

    async def _predict(self, request: web.Request) -> web.Response:
        started, options = monotonic(), self._options
        with self._queue.place() as claim:
            body = await self._body(request, claim)
            texts = texts_in(body, self._loaded.saved.task, options.max_texts)
            claim(len(body), len(texts))
            verdicts = await self._verdicts(texts)
        self._metrics.count_texts(verdicts, monotonic() - started)
        return _json({"predictions": list(map(self._prediction, verdicts))})

    async def _body(self, request: web.Request, claim: Callable[[int, int], None]) -> bytes:
        """What can be refused by its headers is not read."""
        most, declared = self._options.max_body, request.content_length
        too_large = f"A request may have {most:,} bytes. Send its texts in parts."
        if request.headers.get("Content-Encoding", "identity").lower() != "identity":
            raise Refusal(415, "Send the body without compression.")
        if (declared or 0) > most:
            raise Refusal(413, too_large)
        claim(declared or 0, 0)
        body = bytearray()
        try:
            async with asyncio.timeout(_UPLOAD_SECONDS):
                while part := await request.content.readany():
                    body += part
                    if len(body) > most:
                        raise Refusal(413, too_large)
                    claim(declared or len(body), 0)
        except TimeoutError:
            raise Refusal(408, f"The body did not arrive within {_UPLOAD_SECONDS:g} seconds.") from None
        except (OSError, HttpProcessingError, web.RequestPayloadError):
            raise Refusal(400, "The body was cut short, or its chunks are malformed.") from None
        return bytes(body)

    async def _verdicts(self, texts: Sequence[Instance | None]) -> list[Verdict | Exception]:
        outcomes = await self.session.labelled([text for text in texts if text])
        verdicts = map(_verdict_of, outcomes)
        return [next(verdicts) if text else Verdict() for text in texts]

    def _prediction(self, verdict: Verdict | Exception) -> dict[str, Any]:
        if isinstance(verdict, Exception):
            return self._loaded.assessment(Verdict()) | {"error": self._told(verdict)}
        return self._loaded.assessment(verdict)

    def _told(self, error: Exception) -> str:
        """What the client is told. An error's words may quote that client's text, so they are not logged."""
        if isinstance(error, UncttpError):
            told = visible(error)
            logged = f"Some texts could not be labelled. Their predictions say why.{self.session.latest_failure}"
        else:
            (last,) = traceback.extract_tb(error.__traceback__, limit=-1)
            told = logged = f"uncttp failed with {type(error).__name__}, in {Path(last.filename).name}:{last.lineno}."
        if monotonic() > self._warned_at + _BETWEEN_WARNINGS:
            self._warned_at = monotonic()
            self._warn(logged)
        return told

    async def _health(self, _: web.Request) -> web.Response:
        """A model's outage leaves it healthy: a restart would mend nothing, and other texts still get labels."""
        status, code = ("stopping", 503) if self._is_stopping else ("ok", 200)
        return _json({"status": status, "classifier": self._loaded.id, "method": self._loaded.saved.method}, code)

    async def _metrics_page(self, _: web.Request) -> web.Response:
        return web.Response(body=self._metrics.page(), headers={"Content-Type": metrics.CONTENT_TYPE})

    async def _description(self, _: web.Request) -> web.Response:
        return _json(description(self._loaded.saved.task, self._options, has_a_token=self._access.has_a_token))


def _verdict_of(outcome: Outcome | Exception) -> Verdict | Exception:
    if isinstance(outcome, Exception):
        return outcome
    return UncttpError(outcome.refusal) if outcome.refusal else outcome.verdict


def _json(content: object, status: int = 200, headers: Mapping[str, str] | None = None) -> web.Response:
    body = msgspec.json.encode(content)
    return web.Response(body=body, status=status, headers=headers, content_type="application/json")
