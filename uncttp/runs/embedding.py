"""The embedding model of a run, and that of a stored classifier or example file."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from uncttp.classifiers.methods import has_embeddings
from uncttp.errors import InputError
from uncttp.messages import option
from uncttp.selectors.embedding_models import DEFAULT, find, is_at_hand
from uncttp.selectors.method import Method

if TYPE_CHECKING:  # numpy is slow to import, and a probe needs none
    from uncttp.classifiers.recipe import Recipe


def try_out(model: str, methods: Sequence[Method], cache: Path) -> None:
    """One that the user chose may not work, and that must be known before anything is paid for."""
    if model != DEFAULT and has_embeddings() and any("embeddings" in method.needs for method in methods):
        from uncttp.classifiers.recipe import Embedder

        Embedder.of(model, cache)


def content_of(model: str | None) -> str | None:
    return source.content if model and (source := find(model)) else None


def has_changed(model: str, content: str | None) -> bool:
    """Since it had that `content`. One that is not on this machine has not."""
    return bool(content) and content_of(model) not in (None, content)


def with_model(recipe: "Recipe", named: str | None) -> "Recipe":
    """With the model that the user `named`. A file from someone else does not decide what is fetched."""

    def allowed(stored: str) -> str:
        if not (named or is_at_hand(stored)):
            raise InputError(
                f"This classifier uses the embedding model {stored!r}, which is not on this machine. A stored file "
                f"does not decide what is fetched, so name its repo or its folder with {option('embedding_model')}."
            )
        return named or stored

    if embedder := recipe.embedder:
        recipe = replace(recipe, embedder=replace(embedder, model=allowed(embedder.model)))
    if (prompt := recipe.prompt) and (retrieval := prompt.retrieval) and retrieval.embedding_model:
        retrieval = replace(retrieval, embedding_model=allowed(retrieval.embedding_model))
        recipe = replace(recipe, prompt=replace(prompt, retrieval=retrieval))
    if gate := recipe.gate:
        recipe = replace(recipe, gate=replace(gate, first=with_model(gate.first, named)))
    return recipe
