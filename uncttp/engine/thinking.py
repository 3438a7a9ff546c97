"""Where a model's thinking ends and its answer begins, in the ways that model families mark it."""

import re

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
