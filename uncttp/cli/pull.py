"""pull."""

from typing import Annotated

import typer

from uncttp.cli.output import reporting
from uncttp.errors import InputError


def pull(
    model: Annotated[
        str, typer.Argument(help="A hub repo, as hf:OWNER/REPO, llama:OWNER/REPO or llama:OWNER/REPO:FILE.")
    ],
    quantize: Annotated[
        str | None, typer.Option(metavar="q8_0|q4_0", help="For llama:, also make a smaller copy, and print its path.")
    ] = None,
) -> None:
    """Fetch a model, convert it if need be, and print its path.

    Example: uncttp pull hf:HuggingFaceTB/SmolLM2-135M-Instruct
    """
    from uncttp.engine.providers.local.hf import folder
    from uncttp.engine.providers.local.llama import models
    from uncttp.engine.providers.local.llama.quantize import quantized

    with reporting():
        name = model.removeprefix("llama:").removeprefix("hf:")
        if not model.startswith("hf:"):
            print(models.pull(name) if quantize is None else quantized(name, quantize))
        elif quantize is None:
            print(folder.pull(name, newest=True))
        else:
            raise InputError(f"--quantize makes a GGUF, so it takes a llama: model, such as llama:{name}.")
