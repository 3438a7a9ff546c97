"""What to evaluate."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from uncttp.classify.embedding import models as embedding_models


class EvaluationOptions(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    methods: Annotated[tuple[str, ...], Meta(title="Evaluation", description="The methods to try, as a,b.")] = ()
    shots: Annotated[
        tuple[Annotated[int, Meta(ge=1, le=1000)], ...],
        Meta(min_length=1, title="Evaluation", description="Examples for each label, as 1,2,4."),
    ] = (1,)
    seeds: Annotated[int, Meta(ge=1, le=1000, title="Evaluation", description="Example sets for each method.")] = 3
    search: Annotated[
        Literal["full", "race"],
        Meta(title="Evaluation", description="full: as in the paper. race: drop categories that fall behind."),
    ] = "full"
    embedding_model: Annotated[
        str,
        Meta(
            title="Evaluation",
            description="A repo or folder to embed texts with, or none. auto suits their language.",
            extra={"keyword": "StrPath"},
        ),
    ] = embedding_models.AUTO
    neighbours: Annotated[
        int, Meta(ge=1, le=1000, title="Evaluation", description="Examples in all, for the nearest method.")
    ] = 8
