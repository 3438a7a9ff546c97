"""pull."""

from typing import Annotated

import typer

from uncttp.cli.output import reporting


def pull(
    model: Annotated[str, typer.Argument(help="A hub repo, as llama:OWNER/REPO or llama:OWNER/REPO:FILE.")],
) -> None:
    """Fetch a model, convert it if need be, and print its GGUF's path.

    Example: uncttp pull llama:HuggingFaceTB/SmolLM2-135M-Instruct
    """
    from uncttp.engine.providers.llama import models

    with reporting():
        print(models.pull(model.removeprefix("llama:")))
