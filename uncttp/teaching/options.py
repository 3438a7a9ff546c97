"""What `label` promises, and what it adds on request."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from uncttp.classify.embedding import models as embedding_models


class LabelOptions(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    agreement: Annotated[
        float,
        Meta(
            ge=0.5,
            le=1,
            title="Labelling",
            description="The least share of rows that get the model's own label, from 0.5 to 1, which asks about all.",
        ),
    ] = 0.98
    wavering: Annotated[
        bool,
        Meta(title="Labelling", description="Hint other labels for the asked texts, and list those that give way."),
    ] = False
    hint: Annotated[
        Literal["paper", "gentle"],
        Meta(
            title="Labelling", description="How a label is hinted: as a mere guess (gentle), or as the truth (paper)."
        ),
    ] = "gentle"
    embedding_model: Annotated[
        str,
        Meta(
            title="Labelling",
            description="A repo or folder to embed texts with, or none. auto suits their language.",
            extra={"keyword": "StrPath"},
        ),
    ] = embedding_models.AUTO
