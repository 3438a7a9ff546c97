"""serve: answer requests for labels over HTTP."""

from contextlib import suppress
from typing import Any

from uncttp.commands.command import Command
from uncttp.engine.options import ModelOptions
from uncttp.files import anchored
from uncttp.result import Result
from uncttp.serving.options import PATIENCE, TIMEOUT, ServerOptions
from uncttp.steps.spec import LabellingOptions, RunSpec, options_of

OPTIONS = options_of(ServerOptions, ModelOptions, LabellingOptions, without=("batch", "cache", "pay_again", "dry_run"))


def _serve(classifier: str, **options: Any) -> Result:
    with suppress(KeyboardInterrupt):  # while it starts
        from uncttp.serving.running import serve  # aiohttp and numpy are slow to import

        serve(anchored(classifier), RunSpec.parse(OPTIONS, options, unread=["model"]))
    return Result(None, {})


COMMAND = Command(
    name="serve",
    function=_serve,
    help="Label texts over HTTP, with a fitted or exported classifier, until it is stopped.",
    example="fits/reviews --port 8000",
    arguments={"classifier": ("DIR", "A fit's folder, or an exported one.")},
    options=OPTIONS,
    helps={
        "timeout": f"Seconds for which a request waits for an API. Default: {TIMEOUT:g}.",
        "patience": f"Seconds of nothing but failures, after which calls are not tried twice. Default: {PATIENCE:g}.",
        "max_cost": "Dollars to spend until it is stopped. Texts that need a call then get an error.",
    },
    show=lambda *_: None,
    has_json=False,
)
