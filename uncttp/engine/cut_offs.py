"""Noticing that the token cap ends replies before they give a label. One reply is no evidence; many are."""

from collections import Counter, deque
from collections.abc import Iterable

from uncttp.engine.request import Reader, Reply
from uncttp.engine.thinking import still_thinking
from uncttp.errors import Stopped
from uncttp.messages import option

_FEWEST, _WINDOW = 12, 200  # replies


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
