"""What `fit` looks for."""

from collections.abc import Sequence
from typing import Annotated, Literal

from msgspec import Meta, Struct

from uncttp.data.task import fold
from uncttp.errors import InputError
from uncttp.messages import option


class FitOptions(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    metric: Annotated[
        str,
        Meta(title="Choosing", description="What to choose by: accuracy, macro-f1, micro-f1 or f1:LABEL."),
    ] = "accuracy"
    prefer: Annotated[
        Literal["quality", "speed"] | None,
        Meta(
            title="Choosing",
            description="speed takes the cheapest of the good methods. Default: quality, unless calls have a price.",
        ),
    ] = None
    max_price: Annotated[
        Annotated[float, Meta(ge=0)] | None,
        Meta(title="Choosing", description="Rule out methods that cost more dollars than this for 1,000 texts."),
    ] = None
    max_error: Annotated[
        Annotated[float, Meta(ge=1e-6, lt=1)] | None,
        Meta(title="Confidence", description="Such as 0.05: how often answers not marked for review may be wrong."),
    ] = None
    challenge: Annotated[
        bool,
        Meta(title="Confidence", description="For an API with no logprobs: see if each answer holds under a hint."),
    ] = False
    sample: Annotated[
        int,
        Meta(
            ge=10,
            title="Choosing",
            description="How many training texts, at most, each prompt is tried on. This bounds the cost.",
        ),
    ] = 1000


def metric_for(given: str, labels: Sequence[str]) -> str:
    """With the label spelt as in the task."""
    kind, _, label = given.strip().partition(":")
    if (kind := kind.lower().replace("_", "-")) in ("accuracy", "macro-f1", "micro-f1") and not label:
        return kind
    if kind == "f1" and (found := [one for one in labels if fold(one) == fold(label)]):
        return f"f1:{found[0]}"
    listing = ", ".join(labels[:10]) + ", ..." * (len(labels) > 10)
    raise InputError(
        f"{option('metric')} takes accuracy, macro-f1, micro-f1 or f1:LABEL, not '{given}'. Labels: {listing}."
    )
