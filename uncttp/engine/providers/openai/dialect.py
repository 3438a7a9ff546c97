"""The body of a call, in the form that one server accepts."""

import logging
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import msgspec

from uncttp.engine.options import ModelOptions
from uncttp.engine.providers.openai.faults import Fault
from uncttp.engine.providers.openai.hosts import is_azure
from uncttp.engine.providers.openai.wire import Outcome
from uncttp.engine.request import Decoding, Job, seed_of
from uncttp.errors import InputError
from uncttp.messages import option

log = logging.getLogger(__name__)

_CAPS = ("max_tokens", "max_completion_tokens")
_OFF_SCHEMA = 3
_JSON_TOKENS = 16  # around the label
_OPTIONAL = ("top_k", "min_p", "top_p", "seed", "top_logprobs", "logprobs", "n")
_CLAUDE = re.compile(r"(?:^|[/.:]|databricks-)claude-(?:[a-z]+-)?(\d)(?:[-.](\d)(?!\d))?")
_AT_MOST = re.compile(r"(?:less than or equal to|<=|at most|max\w*(?: allowed)?(?: is|:)?|between 0 and|\[0,) ?(\d+)")


def checked_fields(options: ModelOptions) -> str | None:
    """The user's own fields, written in one way, since they are part of the cache key."""
    fields = options.extra_fields
    if ours := [name for name in fields if name in ("model", "messages", "stream") or (name == "n" and fields[name])]:
        raise InputError(f"{option('extra_body')} cannot set `{ours[0]}`: uncttp sets it for each call.")
    return msgspec.json.encode(fields, order="sorted").decode() if fields else None


def refuses_temperature(model: str) -> bool:
    """Claude does from version 4.7 on, under whatever prefix a cloud or a gateway serves it."""
    claude = _CLAUDE.search(model)
    return bool(claude and (int(claude[1]), int(claude[2] or 0)) >= (4, 7))


def _as_json(label: str) -> bytes:
    """As it stands between its quotes."""
    return msgspec.json.encode(label)[1:-1]


@lru_cache(maxsize=16)
def _schema(choices: tuple[str, ...]) -> dict[str, Any]:
    """An object with one field, as OpenAI takes no bare enum."""
    schema = {
        "type": "object",
        "properties": {"label": {"type": "string", "enum": choices}},
        "required": ["label"],
        "additionalProperties": False,
    }
    # OpenAI refuses a strict schema in which a label needs an escape. A reply that is no label is never kept anyway.
    strict = all(_as_json(label) == label.encode() for label in choices)
    return {"type": "json_schema", "json_schema": {"name": "answer", "strict": strict, "schema": schema}}


@lru_cache(maxsize=16)
def room_for_json(decoding: Decoding) -> int:
    """The tokens to allow beyond the user's cap, so that any label fits, and the JSON around it."""
    if not decoding.choices:
        return 0
    return _JSON_TOKENS + max(max(len(_as_json(label)) for label in decoding.choices) - decoding.max_tokens, 0)


@dataclass
class Dialect:
    """A field that the server refuses is changed once, unless the experiment needs it."""

    model: str
    cap: str  # Ollama ignores max_completion_tokens, while OpenAI's newer models refuse max_tokens
    extra: dict[str, Any] = field(default_factory=dict)
    dropped: set[str] = field(default_factory=set)
    accepted: set[str] = field(default_factory=set)  # fields of calls that were answered
    merges: bool | None = None  # whether it honours n; None until it has been asked
    top_logprobs: int = 20
    top_k: int = -1  # no limit; some servers say that with 0
    cap_settled: bool = False
    keeps_schema: bool = False
    off_schema: int = 0  # replies

    @classmethod
    def usual(cls, options: ModelOptions, url: str) -> "Dialect":
        extra, openai = options.extra_fields, "//api.openai.com/" in url
        given = [name for name in _CAPS if extra.get(name)]
        dropped = {"top_k", "min_p"} if openai or is_azure(url) else set()
        if _CLAUDE.search(options.name):  # it trims no samples unasked, and refuses these beside a temperature
            dropped |= {"top_k", "min_p", "top_p"}
        if refuses_temperature(options.name):
            dropped.add("temperature")
        return cls(
            options.name,
            given[0] if given else _CAPS[openai],
            extra,
            dropped=dropped,
            merges=False if "n" in extra else None,
        )

    def cap_of(self, decoding: Decoding) -> int:
        given = self.extra.get(self.cap)
        return given if isinstance(given, int) else decoding.max_tokens + room_for_json(decoding)

    def body(self, job: Job) -> dict[str, Any]:
        decoding = job.request.decoding
        body: dict[str, Any] = {
            "model": self.model,
            "messages": job.request.messages,
            "temperature": decoding.temperature,
            self.cap: self.cap_of(decoding),
        }
        if len(job.keys) > 1:
            body["n"] = len(job.keys)
        if decoding.seed is not None:
            # Left out, the first three take the model's or the server's own values, which trim the samples.
            body.update(top_k=self.top_k, min_p=0, top_p=1, seed=seed_of(job.keys[0]))
        if decoding.choices:
            body["response_format"] = _schema(decoding.choices)
        if decoding.logprobs or (decoding.choices and not decoding.temperature):
            body.update(logprobs=True, top_logprobs=self.top_logprobs)
        if decoding.reasoning_effort:
            body["reasoning_effort"] = decoding.reasoning_effort
        for name in self.dropped:
            body.pop(name, None)
        if self.extra:
            body = {name: value for name, value in (body | self.extra).items() if value is not None}
            if not body.get("logprobs"):
                body.pop("top_logprobs", None)
        return body

    def doubtful(self, sent: dict[str, Any]) -> list[str]:
        """The fields that a refusal may be about. Those that we can do without come first.

        A field whose name is a word of the prompt is left out, as a server may be quoting the prompt.
        """
        words = {word for message in sent["messages"] for word in re.findall(r"\w+", message.content.lower())}
        innocent = {*self.accepted, *words, "model", "messages"}
        return [name for name in dict.fromkeys([*_OPTIONAL, *sent]) if name in sent and name not in innocent]

    def adapt(self, refused: str, message: str, sent: dict[str, Any]) -> None:
        """Calls that were in flight together may each report the same field."""
        most = _AT_MOST.search(message.lower()) if refused.endswith("logprobs") else None
        if self.extra.get(refused) is not None:
            raise InputError(f"{self.model} refuses `{refused}` of {option('extra_body')}. It said: {message}")
        if most and 0 < int(most[1]) < sent.get("top_logprobs", 0):
            self.top_logprobs = int(most[1])
        elif refused == "top_k" and sent.get("top_k"):
            self.top_k = 0
        elif refused == "n":
            self._stop_merging("refuses")
        elif refused in _OPTIONAL:
            self._drop(refused, message)
        elif refused in _CAPS and not (self.cap_settled and refused == self.cap):
            if not self.cap_settled:
                self.cap = _CAPS[refused == _CAPS[0]]
                log.warning("%s refuses `%s`. Sending `%s` instead.", self.model, refused, self.cap)
            self.cap_settled = True
        elif refused == "response_format":
            raise self._no_schema("refuses", f"It said: {message}")
        else:
            own = option("extra_body", '{"temperature": null}')
            hint = (
                f" Some reasoning models take it with {option('reasoning_effort', 'none')}. Or probe at the model's "
                f"own temperature with {own}, and be told how often its answers flip by chance."
            )
            raise InputError(
                f"{self.model} refuses `{refused}`, and going without it would change the experiment."
                f"{hint if refused == 'temperature' else ''} The server said: {message}"
            )

    def simplify(self, job: Job, message: str) -> bool:
        """After a refusal that names no field, drop one that we can do without. False if the call has none."""
        sent = self.body(job.part(0, 1) if self.merges is False else job)
        left = [name for name in _OPTIONAL if name in sent and name not in (*self.accepted, *self.extra)]
        if left:
            self.adapt(left[0], message, sent)
        return bool(left)

    def answered(self, job: Job, sent: Collection[str], outcome: Outcome) -> None:
        self.accepted.update(sent)
        self.keeps_schema |= bool(job.request.decoding.choices) and outcome.replies[0].finish == "stop"
        if len(job.keys) > 1 and self.merges is None:
            if len(outcome.replies) + len(outcome.unusable) == 1:
                self._stop_merging("ignores")
            else:
                self.merges = True

    def check_schema(self, fault: Fault) -> None:
        """Raise if this unusable reply is one too many from a server that has never kept to the schema."""
        self.off_schema += bool(fault.text)
        if self.off_schema >= _OFF_SCHEMA and not self.keeps_schema:
            raise self._no_schema("ignores", f"It replied: {fault.text[:200]}")

    def _no_schema(self, how: str, evidence: str) -> InputError:
        return InputError(
            f"The server of {self.model} {how} the JSON schema that holds its answers to the labels. "
            f"Use {option('answers', 'free')}. {evidence}"
        )

    def _stop_merging(self, how: str) -> None:
        if self.merges is not False:
            log.warning("The server %s `n`. Each sample is now a call of its own.", how)
        self.merges = False

    def _drop(self, name: str, message: str) -> None:
        if name in self.dropped:
            return
        self.dropped.add(name)
        if name == "seed":
            log.warning("%s refuses `seed`. Samples are drawn without one.", self.model)
        elif name.endswith("logprobs"):
            self.dropped |= {"logprobs", "top_logprobs"}
            log.warning("%s refuses `logprobs`. There will be no label probabilities. It said: %s", self.model, message)
