"""How likely each label is to be drawn, from the log-probabilities that an API shows along one reply."""

import math
from collections.abc import Sequence

from uncttp.engine.request import Reply, Step

_MARKUP = b" \t\r\n\"'*`"
_ENDS = frozenset(b"\r\n\"'*`.,;:!}<")  # what may follow a whole label


class Chances:
    """The reply's path is followed until one label is left. Each turning off it counts for the label that it begins.

    A turning that begins several labels is shared evenly among them, as the API shows nothing beyond it.
    """

    def __init__(self, labels: Sequence[str], temperature: float, *, held: bool) -> None:
        """`held` says that replies are held to the labels. Else a token that begins none counts as no answer."""
        spellings = {(one.encode().lower(), label) for label in labels for one in (label, label.capitalize())}
        self._labels, self._spellings = labels, sorted(spellings)
        self._temperature, self._held = temperature, held

    def of(self, reply: Reply) -> dict[str, float] | None:
        """None if the tokens that are shown do not spell out one label."""
        shares, mass, said, open_ = dict.fromkeys(self._labels, 0.0), 1.0, b"", self._spellings
        for step in reply.steps or _first_token(reply):
            ways = {token: _begun(said + _bytes(token), open_) for token in step.likeliest}
            weights = self._weights({t: p for t, p in step.likeliest.items() if ways[t] or not self._held})
            if not ways.get(step.token):
                break
            for token, weight in weights.items():
                for label in (begun := {label for _, label in ways[token] if token != step.token}):
                    shares[label] += mass * weight / len(begun)
            mass, said, open_ = mass * weights[step.token], said + _bytes(step.token), ways[step.token]
            if len({label for _, label in open_}) == 1:
                break
        left = {label for _, label in open_}
        left = left if len(left) == 1 else {label for one, label in open_ if one == said.lstrip(_MARKUP)}
        if len(left) != 1:
            return None
        shares[left.pop()] += mass
        return {label: round(share, 6) for label, share in shares.items()}

    def _weights(self, logprobs: dict[str, float]) -> dict[str, float]:
        best = max(logprobs.values(), default=0.0)
        weights = {token: math.exp((logprob - best) / self._temperature) for token, logprob in logprobs.items()}
        total = sum(weights.values())
        return {token: weight / total for token, weight in weights.items()}


def _begun(text: bytes, spellings: list[tuple[bytes, str]]) -> list[tuple[bytes, str]]:
    if not (text := text.lstrip(_MARKUP)):
        return []
    going_on = [(one, label) for one, label in spellings if one.startswith(text)]
    return going_on or [(one, label) for one, label in spellings if text.startswith(one) and text[len(one)] in _ENDS]


def _bytes(token: str) -> bytes:
    return token.encode("latin-1", "replace").lower()


def _first_token(reply: Reply) -> list[Step]:
    likeliest = {token.encode().decode("latin-1"): logprob for token, logprob in (reply.top_logprobs or {}).items()}
    return [Step(max(likeliest, key=likeliest.__getitem__), likeliest)] if likeliest else []
