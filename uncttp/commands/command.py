"""What a command says of itself, from which `cli/` makes its flags, and what the commands' functions share."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from uncttp.engine.invocation import Invocation
from uncttp.errors import InputError
from uncttp.files import anchored
from uncttp.keywords import StrPath
from uncttp.methods import SELECTORS
from uncttp.reports import terminal
from uncttp.reports.console import say
from uncttp.reports.experiment import terminal as experiment_terminal
from uncttp.reports.overview import told_apart
from uncttp.reports.progress import Progress
from uncttp.result import Result
from uncttp.steps.kinds import kind_of
from uncttp.steps.spec import Declared, RunSpec
from uncttp.store.grid import runs_in
from uncttp.store.manifest import PROBE

if TYPE_CHECKING:
    from openai import AsyncOpenAI

Client: TypeAlias = "AsyncOpenAI | None"
Given = Mapping[str, Any]  # what a command's function was called with


def show_runs(result: Result, _: Given) -> None:
    run, *others = runs = list(runs_in(Path(result)).values())
    report = result.summary.get("report")
    if others:
        experiment_terminal.show_grid(told_apart(runs), Path(result), has_report=bool(report))
    else:
        kind_of(run).show(run, result)
    terminal.show_spending(result.summary)
    if report:
        say(f"The report is {Path(report).absolute()}")
    elif others:
        say(f"The runs are in {result.path}")
    elif run.manifest.kind == PROBE:
        ranked = run.protocol.ranking(())
        say(f"The rows are in {run.path / (ranked.file if ranked else run.protocol.file)}")


@dataclass(frozen=True, kw_only=True)
class Command:
    name: str
    function: Callable[..., Result]
    help: str
    example: str  # what follows the name
    # The placeholder and the help of those of the function's parameters that the shell has. Keywords become flags.
    arguments: Mapping[str, tuple[str, str]]
    options: Declared = field(default_factory=dict)  # that it takes as further keywords
    helps: Mapping[str, str | None] = field(default_factory=dict)  # in place of an option's own; None hides the option
    show: Callable[[Result, Given], None] = show_runs
    has_json: bool = True
    resumable: Callable[[Given], str | None] = lambda given: given.get("run") or given.get("out")  # after a stop


RUN = "DIR", "A run's folder."
VALIDATION = "FILE", "Labelled texts on which examples are chosen."
TEST = "FILE", "Labelled texts on which they are scored."
METHODS_HELP = f"As a,b, those of fit too. Default: {', '.join(SELECTORS)}."


def start(
    known: Declared, options: Given, client: Client, progress: bool, *, stored: bool = False
) -> tuple[RunSpec, Invocation]:
    """The environment has no say on the model of a `stored` run."""
    given = {**options, "base_url": str(client.base_url)} if client else options
    spec = RunSpec.parse(known, given, unread=["model"] if stored else [])
    return spec, Invocation(watch=Progress() if progress else None, client=client)


def optional_path(given: StrPath | None) -> Path | None:
    return anchored(given) if given else None


def paths_of(given: Sequence[StrPath | Iterable[StrPath]]) -> list[Path]:
    paths = [anchored(one) for some in given for one in ([some] if isinstance(some, str | os.PathLike) else some)]
    if not paths:
        raise InputError("Name at least one run's folder.")
    return paths
