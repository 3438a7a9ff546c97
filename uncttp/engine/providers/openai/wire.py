"""The chat completion on the wire: what a reply holds, and what it is billed as."""

import re
from typing import Any

import msgspec
from msgspec import Struct

from uncttp.engine.prices import Usage, estimate_tokens, pieces
from uncttp.engine.providers.openai.logprobs import Logprobs, steps_of
from uncttp.engine.request import Job, Reply, Request
from uncttp.engine.thinking import after_thinking, still_thinking

_OUT_OF_TOKENS = b"output limit was reached"  # how OpenAI says, in a 400, that reasoning used up the cap
_BEFORE_THE_LABEL = re.compile(r"""[^:]*:\s*["']""")
_SMALLEST_CONTEXT = 256  # tokens
_MARKUP = " \t\r\n\"'*`"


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
        return self.content or ""


class _Choice(Struct, gc=False):
    message: _Message | None = None
    finish_reason: str | None = None
    logprobs: Logprobs | None = None
    error: Any = None


class _InputDetails(Struct, gc=False):
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None


class _Usage(Struct, gc=False):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None
    prompt_tokens_details: _InputDetails | None = None

    @property
    def output(self) -> int:
        """Gemini and xAI count reasoning in the total alone."""
        hidden = (self.total_tokens or 0) - self.prompt_tokens if self.prompt_tokens else 0
        return max(self.completion_tokens or 0, hidden, 0)


class _Completion(Struct, gc=False):
    choices: list[_Choice] | None = None
    usage: _Usage | None = None
    model: Any = None
    error: Any = None


class _Answer(Struct, gc=False):
    label: str


class Outcome(Struct, frozen=True, gc=False):
    """Of a call that the model worked on."""

    usage: Usage
    replies: list[Reply]  # those worth keeping
    unusable: list[str]  # the texts of the others: empty, or not of the schema


_decode, _decode_answer = msgspec.json.Decoder(_Completion).decode, msgspec.json.Decoder(_Answer).decode


def outcome_of(status: int, content: bytes, job: Job, cap: int) -> Outcome | None:
    """None for a fault: a body that is cut, is not JSON, or holds an error. `cap` is that of one draw."""
    if status == 400 and _OUT_OF_TOKENS in content:
        completion = _Completion([_Choice(_Message(), "length")] * len(job.keys))
    elif status != 200 or not (found := _completion(content, len(job.keys), cap)):
        return None
    else:
        completion = found
    stated, choices = completion.usage or _Usage(), (completion.choices or [])[: len(job.keys)]
    details, read = stated.prompt_tokens_details or _InputDetails(), max(stated.prompt_tokens or 0, 0)
    cached = min(max(details.cached_tokens or 0, 0), read)
    usage = Usage(
        read or estimate_tokens(job.request),
        stated.output or (0 if stated.completion_tokens == 0 and read else cap * len(choices)),
        cached,
        min(max(details.cache_write_tokens or 0, 0), read - cached),
    )
    outcome = Outcome(usage, [], [])
    for choice in choices:
        if reply := _reply(choice, job.request.decoding.choices):
            outcome.replies.append(reply)
        else:
            outcome.unusable.append(choice.message.text.strip() if choice.message else "")
    if outcome.replies:
        truncated = _truncated(job.request, read)
        model = completion.model[:200] if isinstance(completion.model, str) else None
        first = outcome.replies[0]
        outcome.replies[0] = msgspec.structs.replace(
            first, input_tokens=read, output_tokens=stated.output, truncated=truncated, model=model or None
        )
    return outcome


def _completion(content: bytes, draws: int, cap: int) -> _Completion | None:
    try:
        completion = _decode(content)
    except (ValueError, msgspec.DecodeError, RecursionError):
        return None
    if completion.error or any(choice.error or choice.finish_reason == "error" for choice in completion.choices or ()):
        return None
    if not completion.choices and completion.usage and completion.usage.output >= cap - 1:  # Gemini, out of tokens
        completion.choices = [_Choice(_Message(), "length")] * draws
    return completion if completion.choices else None


def _reply(choice: _Choice, labels: tuple[str, ...]) -> Reply | None:
    """With a schema, the reply's text is the label alone, as from a local model."""
    message, finish = choice.message or _Message(), choice.finish_reason or "stop"
    text = message.text
    if finish.startswith("content_filter"):
        return Reply(text, finish, rejected="filtered by the provider")
    if message.refusal and not text:
        return Reply(message.refusal, "refusal")
    if not (labels or choice.logprobs):  # the common case, kept short
        return Reply(text, finish) if finish == "length" or text.strip() else None
    answer = (after_thinking(text) or "").strip()
    if not labels:
        usable = finish == "length" or text.strip()
        return Reply(text, finish, steps=steps_of(choice.logprobs, answer.lstrip(_MARKUP))) if usable else None
    for candidate in (text.strip(), answer):  # a label may itself look like a mark of thinking
        if (label := _label_in(candidate)) in labels:
            return Reply(label, steps=steps_of(choice.logprobs, _BEFORE_THE_LABEL.sub("", candidate, count=1)))
    return Reply(text, finish) if finish == "length" and (still_thinking(text) or answer.startswith("{")) else None


def _label_in(answer: str) -> str:
    try:
        return _decode_answer(answer).label
    except (ValueError, msgspec.DecodeError, RecursionError):
        return ""


def _truncated(request: Request, tokens: int) -> bool:
    """Tokenizers make a token of each word at least, and of each eight letters.

    A count that is just the size of a context is suspect by itself, so the usual estimate is then evidence enough.
    """
    if tokens >= _SMALLEST_CONTEXT and tokens.bit_count() == 1:
        in_english = (message.content.encode("ascii", "ignore").decode() for message in request.messages)
        if tokens < 0.9 * sum(map(pieces, in_english)):
            return True
    if not 0 < 5 * tokens < sum(len(message.content) for message in request.messages):
        return False
    words = [word for message in request.messages for word in re.findall(r"[^\W_]+", message.content)]
    return len(words) > 100 and tokens < 0.8 * max(len(words), sum(map(len, words)) / 8)
