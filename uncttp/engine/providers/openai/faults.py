"""What a failed call means, across the ways that providers say it."""

import email.utils
import json
import re
import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from enum import Enum, auto
from typing import Any

from uncttp.messages import option


class Kind(Enum):
    TRANSIENT = auto()  # try again
    PACE = auto()  # slow everyone down, then try again
    REJECTED = auto()  # this text can never be answered
    OVERSIZED = auto()  # this text exceeds a limit that may be raised, so the outcome is not cached
    FIELD = auto()  # the server refuses a parameter
    SPENT = auto()  # out of quota, for good or for the day
    SETUP = auto()  # wrong key, model, URL or options
    BAD_REQUEST = auto()  # refused for a reason that we do not know


class Fault(Exception):
    def __init__(
        self, kind: Kind, message: str, *, wait: float | None = None, field: str = "", unbilled: bool = True
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.wait = wait  # seconds, if the server named them
        self.field = field
        self.unbilled = unbilled  # False where the server may have done the work


_BILLING = re.compile(r"insufficient_quota|credit_balance_exhausted|_(spend|usage)_limit_exceeded")
_DAILY = re.compile(r"per.?day|\b[rt]pd\b")
_TOO_LONG = re.compile(
    r"context_length_exceeded|exceed_context_size|maximum context length|context (size|window)"
    r"|prompt is too long|string_above_max_length|maximum model length"
)
_CAP_TOO_LARGE = re.compile(r"tokens'? is too large: \d{4}")  # of a small cap, it is said when the text is long
_FILTERED = re.compile(r"content_filter|responsibleai|content_policy|invalid_prompt|flagged|moderation")
_FIELDS = ("temperature", "reasoning_effort", "seed", "top_logprobs", "logprobs", "n")
_LONGEST_WAIT = 600.0
_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "": 1}


def classify(status: int, headers: Mapping[str, str], content: bytes, sent: Collection[str]) -> Fault:
    """`sent` names the fields of the request. A 200 comes here only if it held no usable reply."""
    error = _error_in(content)
    message = " ".join(str(error.get("message") or "no usable reply").split())
    if len(message) > 400:  # between words, as half a key could not be redacted
        message = message[:400].rsplit(" ", 1)[0]
    words = f"{error.get('code')} {error.get('type')} {error.get('innererror')} {message}".lower()
    unbilled = status not in (200, 504)
    if status == 200 and isinstance(error.get("code"), int):
        status = error["code"]
    said = f"HTTP {status}: {message}"
    wait = _wait(headers, words)

    if _BILLING.search(words) or (status == 402 and wait is None):
        return Fault(Kind.SPENT, f"The account is out of quota or credit. {said}")
    if "request too large" in words or status == 413:
        return Fault(Kind.OVERSIZED, f"too large for the limit. {said}")
    if status in (402, 429):
        if _DAILY.search(words) or (wait or 0) > _LONGEST_WAIT:
            return Fault(Kind.SPENT, f"The daily cap is reached; resume when it resets. {said}")
        return Fault(Kind.PACE, said, wait=wait)
    if status == 400 and _CAP_TOO_LARGE.search(words):
        return Fault(Kind.SETUP, f"Lower {option('max_tokens')}. {said}")
    if 400 <= status < 500 and _TOO_LONG.search(words):
        return Fault(Kind.REJECTED, f"too long. {said}")
    if status in (400, 403) and _FILTERED.search(words):
        return Fault(Kind.REJECTED, f"filtered by the provider. {said}")
    if status in (401, 403):
        # Its words are left out: servers quote the key, in part or whole.
        return Fault(Kind.SETUP, f"The key was refused (HTTP {status}).", field="key")
    if status in (404, 405) or 300 <= status < 400 or "model_not_found" in words:
        return Fault(Kind.SETUP, f"Check the model's name, and that the base URL is whole (most end in /v1). {said}")
    if "output limit was reached" in words:
        return Fault(Kind.SETUP, f"The model spent the token cap on reasoning. Raise {option('max_tokens')}. {said}")
    if status in (400, 422):
        if field := _refused_field(error.get("param"), words, sent):
            return Fault(Kind.FIELD, message, field=field)
        return Fault(Kind.BAD_REQUEST, said)
    if headers.get("x-should-retry") == "false":
        return Fault(Kind.BAD_REQUEST, said)
    return Fault(Kind.TRANSIENT, said, wait=wait, unbilled=unbilled)


def _error_in(content: bytes) -> dict[str, Any]:
    try:
        body = json.loads(content)
    except (ValueError, RecursionError):
        return {"message": "the body is not JSON"}
    if isinstance(body, list) and body:  # Gemini
        body = body[0]
    if not isinstance(body, dict):
        return {}
    error = body.get("error") or body.get("detail") or body
    return error if isinstance(error, dict) else {"message": error}


def _refused_field(parameter: object, words: str, sent: Collection[str]) -> str | None:
    if isinstance(parameter, str) and parameter in sent and parameter not in ("messages", "model"):
        return parameter
    for field in ("max_tokens", "max_completion_tokens", *_FIELDS):
        if field in sent and re.search(rf"(?<![\w\\]){field}(_cmpl)?\b", words):
            return field
    return "n" if "n" in sent and re.search(r"choice|candidate|completions", words) else None


def seconds_in(text: str) -> float | None:
    """A duration such as 17ms, 6m0s or a bare number."""
    parts = re.findall(r"(\d+(?:\.\d+)?)(ms|s|m|h|)", text)
    return sum(float(amount) * _UNITS[unit] for amount, unit in parts) if parts else None


def _wait(headers: Mapping[str, str], words: str) -> float | None:
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError):
        return max(0.0, email.utils.parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    hint = re.search(r"(?:try again in|retry after) (\d[\w.]*)", words)
    return seconds_in(hint[1]) if hint else None
