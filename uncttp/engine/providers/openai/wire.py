"""The chat completion on the wire: the body we send, and what a good reply holds."""

import logging
from dataclasses import dataclass
from typing import Any

import msgspec
from msgspec import Struct

from uncttp.engine.request import Job, Reply, seed_of
from uncttp.errors import InputError, Stopped
from uncttp.messages import option

log = logging.getLogger(__name__)

_TOP_LOGPROBS = 20


@dataclass
class Dialect:
    """What one server accepts. A field that it refuses is changed once, unless the experiment needs it."""

    model: str
    cap: str  # Ollama ignores max_completion_tokens, while OpenAI's newer models refuse max_tokens
    merges: bool | None = None  # whether it honours n; None until it has been asked
    seeds: bool = True
    logprobs: bool = True
    cap_settled: bool = False

    @classmethod
    def usual(cls, model: str, url: str) -> "Dialect":
        return cls(model, "max_completion_tokens" if "//api.openai.com/" in url else "max_tokens")

    def body(self, job: Job) -> dict[str, Any]:
        decoding = job.request.decoding
        body: dict[str, Any] = {
            "model": self.model,
            "messages": job.request.messages,
            "temperature": decoding.temperature,
            self.cap: decoding.max_tokens,
        }
        if len(job.keys) > 1:
            body["n"] = len(job.keys)
        if decoding.seed is not None and self.seeds:
            body["seed"] = seed_of(job.keys[0])
        if decoding.logprobs and self.logprobs:
            body.update(logprobs=True, top_logprobs=_TOP_LOGPROBS)
        if decoding.reasoning_effort:
            body["reasoning_effort"] = decoding.reasoning_effort
        return body

    def adapt(self, refused: str, message: str) -> None:
        """Calls that were in flight together may each report the same field."""
        if refused == "n":
            self.stop_merging("refuses")
        elif refused == "seed":
            if self.seeds:
                log.warning("%s refuses `seed`. Samples are drawn without one.", self.model)
            self.seeds = False
        elif refused in ("logprobs", "top_logprobs"):
            if self.logprobs:
                log.warning("%s refuses `logprobs`. There will be no label probabilities.", self.model)
            self.logprobs = False
        elif refused in ("max_tokens", "max_completion_tokens") and not (self.cap_settled and refused == self.cap):
            if not self.cap_settled:
                self.cap = "max_completion_tokens" if refused == "max_tokens" else "max_tokens"
                log.warning("%s refuses `%s`. Sending `%s` instead.", self.model, refused, self.cap)
            self.cap_settled = True
        else:
            hint = f" Some reasoning models take it with {option('reasoning_effort', 'none')}."
            hint = hint if refused == "temperature" else ""
            raise InputError(
                f"{self.model} refuses `{refused}`, and going without it would change the experiment.{hint} "
                f"The server said: {message}"
            )

    def stop_merging(self, how: str) -> None:
        if self.merges is not False:
            log.warning("The server %s `n`. Each sample is now a call of its own.", how)
        self.merges = False


class _Top(Struct, gc=False):
    token: str
    logprob: float


class _Token(Struct, gc=False):
    token: str = ""
    top_logprobs: list[_Top] | None = None


class _Logprobs(Struct, gc=False):
    content: list[_Token] | None = None


class _Part(Struct, gc=False):
    type: str = "text"
    text: str = ""


class _Message(Struct, gc=False):
    content: str | list[_Part] | None = None
    refusal: str | None = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "".join(part.text for part in self.content if part.type == "text")
        return self.content or self.refusal or ""


class _Choice(Struct, gc=False):
    message: _Message
    finish_reason: str | None = None
    logprobs: _Logprobs | None = None
    error: Any = None


class _Usage(Struct, gc=False):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class _Completion(Struct, gc=False):
    choices: list[_Choice]
    usage: _Usage | None = None
    error: Any = None


_decode = msgspec.json.Decoder(_Completion).decode


def replies_in(content: bytes) -> list[Reply]:
    """The draws of a 200's body; none if it is cut, is not JSON, or holds an error."""
    try:
        completion = _decode(content)
    except (ValueError, msgspec.DecodeError, RecursionError):
        return []
    if completion.error or any(choice.error or choice.finish_reason == "error" for choice in completion.choices):
        return []
    usage = completion.usage or _Usage()
    replies = []
    for choice in completion.choices:
        replies.append(
            Reply(
                choice.message.text,
                choice.finish_reason or "stop",
                usage.prompt_tokens or 0,
                usage.completion_tokens or 0,
                top_logprobs=_first_token(choice.logprobs) if choice.logprobs else None,
                rejected="filtered by the provider" if choice.finish_reason == "content_filter" else None,
            )
        )
        usage = _Usage()
    return replies


def out_of_tokens() -> Stopped:
    return Stopped(
        "The model spent all its tokens before it answered, as reasoning models do. "
        f"Start again with a larger {option('max_tokens')}, or with {option('reasoning_effort', 'none')}."
    )


def ran_out_thinking(reply: Reply) -> bool:
    text = reply.text.lstrip()
    return reply.finish == "length" and (not text or (text.startswith("<think") and "</think" not in text))


def _first_token(logprobs: _Logprobs) -> dict[str, float] | None:
    """The alternatives to the first token that is more than quotes or markdown."""
    for token in logprobs.content or ():
        if any(map(str.isalnum, token.token)):
            return {top.token: top.logprob for top in token.top_logprobs or ()} or None
    return None
