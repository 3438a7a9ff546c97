"""The command line: thin wrappers over the API."""

import gc
import os
from importlib.metadata import version
from typing import Annotated

import typer

from uncttp.cli import bench, cache, fit, predict, pull, results, runs
from uncttp.cli.flags import Command, Group

app = typer.Typer(
    name="uncttp",
    cls=Group,
    help="Find which texts a language model is unsure of, and put that to use: in a fitted classifier, or in examples.",
    epilog="New here? Try: uncttp demo\n\nA flag can also be set in the environment: --max-cost as UNCTTP_MAX_COST.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,  # rich tracebacks can show local variables, and so keys
    context_settings={"help_option_names": ["-h", "--help"]},
)

for panel, commands in {
    "From data to a classifier": (fit.demo, fit.fit, predict.predict),
    "The paper's experiment": (runs.run, runs.probe, runs.evaluate, predict.select),
    "Working with runs": (runs.resume, results.report, results.audit, runs.merge),
    "Models and cost": (pull.pull, bench.bench),
}.items():
    for command in commands:
        app.command(cls=Command, rich_help_panel=panel)(command)
app.add_typer(cache.app, name="cache", rich_help_panel="Models and cost")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"uncttp {version('uncttp')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def main() -> None:
    # The modules live as long as the process, and a run makes few cycles. Searching them all was a tenth of its CPU.
    gc.freeze()
    gc.set_threshold(50_000)
    # Each idle thread of NumPy's BLAS spins for long before it sleeps, from the import on. This is 2**20 cycles.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
    try:
        app(prog_name="uncttp")
    finally:
        gc.freeze()  # Python searches once more as it exits, also the modules that came later
