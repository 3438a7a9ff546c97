"""The command line: the commands of `commands/`, and those that Python has no function for."""

import gc
import os
from importlib.metadata import version
from typing import Annotated

import typer

from uncttp.cli import bench, cache, pull
from uncttp.cli.flags import Group, WithVariables, for_the_shell
from uncttp.commands import (
    audit,
    demo,
    evaluate,
    export,
    fit,
    label,
    merge,
    predict,
    probe,
    report,
    resume,
    run,
    score,
    select,
    serve,
)
from uncttp.commands.command import Command

COMMANDS = {  # under the headings of the help
    "From data to a classifier": [demo.COMMAND, label.COMMAND, fit.COMMAND, predict.COMMAND],
    "From a classifier to a service": [score.COMMAND, export.COMMAND, serve.COMMAND],
    "The paper's experiment": [run.COMMAND, probe.COMMAND, evaluate.COMMAND, select.COMMAND],
    "Working with runs": [resume.COMMAND, report.COMMAND, audit.COMMAND, merge.COMMAND],
}

app = typer.Typer(
    name="uncttp",
    cls=Group,
    help="Find which texts a language model is unsure of, and put that to use: in a fitted classifier, or in examples.",
    epilog="New here? Try: uncttp demo\n\nA flag can also be set in the environment: --max-cost as UNCTTP_MAX_COST.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,  # rich tracebacks can show local variables, and so keys
    context_settings={"help_option_names": ["-h", "--help"]},
)


def add(command: Command, heading: str) -> None:
    app.command(command.name, cls=WithVariables, rich_help_panel=heading)(for_the_shell(command))


for heading, commands in COMMANDS.items():
    for command in commands:
        add(command, heading)
for name, function in {"pull": pull.pull, "bench": bench.flagged}.items():
    app.command(name, cls=WithVariables, rich_help_panel="Models and cost")(function)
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
