"""What `score` measures, and what it lets pass."""

from typing import Annotated

from msgspec import Meta, Struct


class ScoreOptions(Struct, frozen=True, kw_only=True):
    metric: Annotated[
        str | None,
        Meta(title="Scoring", description="accuracy, macro-f1, micro-f1 or f1:LABEL. Default: that of the fit."),
    ] = None
    new_labels: Annotated[
        bool,
        Meta(title="Scoring", description="The file's labels that the classifier lacks are new, and not misspelt."),
    ] = False
    max_loss: Annotated[
        Annotated[float, Meta(ge=0, lt=1)] | None,
        Meta(
            title="Scoring",
            description="Such as 0.02: against another, pass only if the loss is shown to be no more than this. "
            "Default: fail only if it is clearly worse.",
        ),
    ] = None
