"""pull."""

from typing import Annotated

import typer

from uncttp.cli.output import reporting


def pull(
    model: Annotated[str, typer.Argument(help="A hub repo, as llama:OWNER/REPO or llama:OWNER/REPO:FILE.")],
    quantize: Annotated[
        str | None, typer.Option(metavar="q8_0|q4_0", help="Also make a smaller copy, and print the path of that.")
    ] = None,
) -> None:
    """Fetch a model, convert it if need be, and print its GGUF's path.

    Example: uncttp pull llama:HuggingFaceTB/SmolLM2-135M-Instruct
    """
    from uncttp.engine.providers.llama.models import pull
    from uncttp.engine.providers.llama.quantize import quantized

    with reporting():
        name = model.removeprefix("llama:")
        print(pull(name) if quantize is None else quantized(name, quantize))
