"""How likely each label is to be drawn, where the back end lets us know."""

import math
from collections.abc import Mapping, Sequence


def from_first_token(
    top_logprobs: Mapping[str, float], labels: Sequence[str], temperature: float
) -> dict[str, float] | None:
    """An API shows only the likeliest first tokens. One that begins no label counts as no answer.

    None if much of the probability lies on a token that begins two labels.
    """
    best = max(top_logprobs.values())
    weights = {token: math.exp((logprob - best) / temperature) for token, logprob in top_logprobs.items()}
    total = sum(weights.values())
    shares = dict.fromkeys(labels, 0.0)
    for token, weight in weights.items():
        start = token.strip(" \n\"'*`").casefold()
        begun = [label for label in labels if start and label.casefold().startswith(start)]
        if len(begun) == 1:
            shares[begun[0]] += weight / total
        elif begun and weight / total > 0.02:
            return None
    return {label: round(share, 6) for label, share in shares.items()}
