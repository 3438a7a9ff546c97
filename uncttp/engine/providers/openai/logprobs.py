"""Finding the answer among a reply's tokens, which may begin with thinking, quotes or JSON."""

import re

from msgspec import Struct, field

from uncttp.engine.request import Step

_MOST_STEPS = 48
_NEGLIGIBLE = 16.0  # below the likeliest token's log-probability
_AFTERWARDS = re.compile(r"(?:<[^<>]*>|[\s`])*")  # tokens that servers list but cut from the text: a fence, the end


class _Top(Struct, gc=False):
    token: str = ""
    logprob: float | None = None
    raw: list[int] | None = field(default=None, name="bytes")

    @property
    def piece(self) -> str:
        return "".join(chr(byte & 255) for byte in self.raw) if self.raw else self.token.encode().decode("latin-1")


class _Token(_Top, gc=False):
    top_logprobs: list[_Top] | None = None


class Logprobs(Struct, gc=False):
    content: list[_Token] | None = None


def steps_of(logprobs: Logprobs | None, answer: str) -> list[Step] | None:
    """`answer` is the reply's text from where a label would start. None unless the tokens end with it."""
    if not (logprobs and logprobs.content and answer):
        return None
    written, wanted = "".join(token.piece for token in logprobs.content), answer.encode().decode("latin-1")
    start = written.rfind(wanted, 0, len(re.sub(r"<[^<>]*>$", "", written)))
    if start < 0 or not _AFTERWARDS.fullmatch(written, start + len(wanted)):
        return None
    steps: list[Step] = []
    for token in logprobs.content:
        if start < len(piece := token.piece) and len(steps) < _MOST_STEPS:
            steps.append(_step(token, piece[: max(start, 0)]))
        start -= len(piece)
    return steps if steps and steps[0].likeliest else None


def _step(token: _Token, before: str) -> Step:
    """`before` is the part of the token that precedes the answer, such as a quote."""
    tops = [(top.piece, top.logprob) for top in token.top_logprobs or () if top.logprob is not None]
    if tops and token.logprob is not None and token.piece not in dict(tops):  # a schema may force an unlikely one
        tops.append((token.piece, token.logprob))
    floor = min(max((logprob for _, logprob in tops), default=0.0) - _NEGLIGIBLE, (token.logprob or 0.0) - 8)
    likeliest: dict[str, float] = {}
    for piece, logprob in tops:
        if logprob > floor:
            likeliest.setdefault(piece.removeprefix(before), round(logprob, 4))
    return Step(token.piece.removeprefix(before), likeliest)
