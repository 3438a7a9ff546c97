"""Where a model's thinking ends and its answer begins, and noticing that the token cap ends replies before that."""

import re
from collections import Counter, deque
from collections.abc import Iterable

from uncttp.engine.request import Reader, Reply
from uncttp.errors import Stopped
from uncttp.messages import option

_FEWEST, _WINDOW = 12, 200  # replies: one that is cut off is no evidence, but many are

_WORD = r"(?:\w+:)?(?:think(?:ing)?|thought|reasoning|analysis)"
# A tag in any brackets, or a channel. A server that drops special tokens leaves only the channels' names.
_START = re.compile(
    rf"[<\[◁]\|?(?:(?:begin|start)_(?:of_)?)?{_WORD}\|?[>\]▷]|<\|channel\|?>|(?-i:^\s*analysis(?=[A-Z]))", re.IGNORECASE
)
_END = re.compile(
    rf"[<\[◁]\|?(?:/|end_(?:of_)?){_WORD}\|?[>\]▷]|<channel\|>|<\|channel\|>final\b[^\n]*?<\|message\|>|assistantfinal",
    re.IGNORECASE,
)


def after_thinking(text: str) -> str | None:
    """What follows the last thought. None if a thought is still open."""
    answer = _END.split(text)[-1]
    return None if _START.search(answer) else answer


def still_thinking(text: str) -> bool:
    """Of a reply that was cut off. A provider that hides the thinking leaves no text at all."""
    return not (after_thinking(text) or "").strip()


def closing_of(text: str) -> str:
    """What ends the thought that the text leaves open, in the same kind of tag. Empty if there is none."""
    if text.endswith("<|START_THINKING|>"):
        return "<|END_THINKING|>"
    if not (opened := re.search(rf"([<\[◁])({_WORD}[>\]▷])(\s*)\Z", text, re.IGNORECASE)):
        return ""
    return f"\n{opened[1]}/{opened[2]}\n\n" if opened[3] else f"{opened[1]}/{opened[2]}"


def thinking_advice() -> str:
    return (
        f"a larger {option('max_tokens')}, or turn its thinking off with {option('reasoning_effort', 'none')} or "
        f"{option('extra_body')}"
    )


class CutOffs:
    """Thinking that bears no mark looks like any long reply. It is stopped for only where replies cost money."""

    def __init__(self, reader: Reader | None, *, remote: bool = False) -> None:
        self._reader, self._remote = reader, remote
        self._recent: deque[str] = deque()
        self._counts: Counter[str] = Counter()

    def note(self, replies: Iterable[Reply]) -> None:
        for reply in replies:
            if self._reader and reply.is_text:
                lost = reply.cut_off and not self._reader(reply)
                self._recent.append(("thinking" if still_thinking(reply.text) else "talking") if lost else "")
                self._counts[self._recent[-1]] += 1
                if len(self._recent) > _WINDOW:
                    self._counts[self._recent.popleft()] -= 1

    def check(self) -> None:
        if (seen := len(self._recent)) < _FEWEST or not (lost := seen - self._counts[""]):
            return
        if self._counts["thinking"] > seen / 2 or (self._remote and lost >= 0.9 * seen):
            choice = "" if self._counts["thinking"] > lost / 2 else f"{option('answers', 'choice')}, or "
            raise Stopped(
                f"In {lost} of its last {seen} replies, the model spent all its tokens before it answered, as "
                f"reasoning models do. Start again with {choice}{thinking_advice()}."
            )
