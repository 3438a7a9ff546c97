"""What a failed call means, across the ways that providers say it."""

import email.utils
import json
import re
import time
from collections.abc import Mapping, Sequence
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
    REFUSED = auto()  # the text's fault or the account's: only other calls can tell
    UNUSABLE = auto()  # a paid reply that is empty, or not of the schema


class Fault(Exception):
    def __init__(
        self,
        kind: Kind,
        message: str,
        *,
        wait: float | None = None,
        field: str = "",
        unbilled: bool = True,
        text: str = "",
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.wait = wait  # seconds, if the server named them
        self.field = field  # that was refused; or "key" or "address"
        self.text = text  # of an unusable reply
        self.unbilled = unbilled  # False where the server may have done the work

    @property
    def unreachable(self) -> bool:
        return self.unbilled and not str(self).startswith("HTTP")


_BILLING = re.compile(r"insufficient_quota|credit_balance_exhausted|_(spend|usage)_limit_exceeded")
_DAILY = re.compile(r"per.?day|\b[rt]pd\b")
_TOO_LONG = re.compile(
    r"context.length|exceed_context_size|context (size|window)|prompt is too long|string_above_max_length"
    r"|maximum model length"
)
_CAP_TOO_LARGE = re.compile(r"tokens'? is too large: \d{4}")  # of a small cap, it is said when the text is long
_FILTERED = re.compile(r"content_filter|responsibleai|content_policy|invalid_prompt|flagged|moderation")
_NO_ACCESS = re.compile(r"model_not_found|access to (the |this )?model")
_UNKNOWN_FIELD = re.compile(r"support|unknown|unrecogni|permitted")
_ALIASES = {"n": "n(_cmpl)?", "response_format": "response_format|json.schema|structured.outputs?"}
_LONGEST_WAIT = 600.0
_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "": 1}


def classify(status: int, headers: Mapping[str, str], content: bytes, doubtful: Sequence[str]) -> Fault:
    """A 200 comes here only if it held no reply. `doubtful` names the fields that may be at fault, likeliest first."""
    error = _error_in(content)
    message = " ".join(str(error.get("message") or "no usable reply").split())
    if len(message) > 400:  # between words, as half a key could not be redacted
        message = message[:400].rsplit(" ", 1)[0]
    words = " ".join(str(error.get(part) or "") for part in ("code", "type", "innererror", "details"))
    words = f"{words[:4000]} {message}".lower()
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
    if status == 401:  # its words are left out: servers quote the key, in part or whole
        return Fault(Kind.SETUP, f"The key was refused (HTTP {status}).", field="key")
    if status in (404, 405) or 300 <= status < 400 or _NO_ACCESS.search(words):
        advice = "Check the model's name, that the key may use it, and that the base URL is whole (most end in /v1)."
        return Fault(Kind.SETUP, f"{advice} {said}", field="" if status == 403 else "address")
    if status == 500 and "validation error" in words and (field := _refused_field(None, words, doubtful)):
        return Fault(Kind.FIELD, message, field=field)  # llama-cpp-python's server sends no 400 for those
    if not 400 <= status < 500 or status in (408, 409, 425, 499):
        kind = Kind.REFUSED if headers.get("x-should-retry") == "false" else Kind.TRANSIENT
        return Fault(kind, said, wait=wait, unbilled=unbilled)
    if _CAP_TOO_LARGE.search(words):
        return Fault(Kind.SETUP, f"Lower {option('max_tokens')}. {said}")
    if _TOO_LONG.search(words):
        return Fault(Kind.REJECTED, f"too long. {said}")
    if _FILTERED.search(words):
        return Fault(Kind.REFUSED, f"filtered by the provider. {said}")
    if field := _refused_field(error.get("param"), words, doubtful):
        return Fault(Kind.FIELD, message, field=field)
    return Fault(Kind.REFUSED, f"refused by the provider. {said}")


def unusable(text: str) -> Fault:
    return Fault(Kind.UNUSABLE, f"HTTP 200: the reply {'is not of the schema' if text else 'is empty'}", text=text)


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


def _refused_field(parameter: object, words: str, doubtful: Sequence[str]) -> str | None:
    if isinstance(parameter, str) and parameter in doubtful:
        return parameter
    for field in doubtful:
        # A text that is too long is often reported together with the cap.
        if field.startswith("max_") and not _UNKNOWN_FIELD.search(words):
            continue
        if re.search(rf"(?<![\w\\])({_ALIASES.get(field, re.escape(field))})\b", words):
            return field
    return "n" if "n" in doubtful and re.search(r"choice|candidate|completions", words) else None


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
    hint = re.search(r"(?:try again in|retry after|retry in|retrydelay\W+) ?(\d[\w.]*)", words)
    return seconds_in(hint[1]) if hint else None
