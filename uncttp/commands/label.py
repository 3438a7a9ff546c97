"""label: label texts that have no labels, asking the model about as few as will keep a promise."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Unpack

import msgspec

from uncttp.commands.command import Client, Command, start
from uncttp.data.sources import Source
from uncttp.engine.invocation import Invocation
from uncttp.errors import InputError
from uncttp.files import anchored
from uncttp.keywords import LabelKeywords, StrPath
from uncttp.messages import option
from uncttp.probing.options import ProbeOptions
from uncttp.reports.label import terminal
from uncttp.result import Result
from uncttp.steps.carrying_out import carry_out
from uncttp.steps.kinds import Kind, declared
from uncttp.steps.plan import Plan, Step
from uncttp.steps.spec import PROBING, ReportOptions, options_of
from uncttp.store.grid import read_index
from uncttp.store.label_folder import LABELS, OWN_FILES
from uncttp.store.label_summary import LabelSummary
from uncttp.store.manifest import LABEL
from uncttp.store.run import Run
from uncttp.teaching.options import LabelOptions
from uncttp.threads import blocking, in_thread

_NOT_TAKEN = {*ProbeOptions.__struct_fields__, "group_column", "label_separator"} - {"seed", "hint"}
OPTIONS = options_of(*PROBING, LabelOptions, ReportOptions, without=_NOT_TAKEN)  # the later `hint` stands


async def alabel(
    data: Source,
    *,
    out: StrPath,
    test: Source | None = None,
    client: Client = None,
    progress: bool = False,
    **options: Unpack[LabelKeywords],
) -> Result:
    """Label every text, asking the model only about those that a cheap head is unsure of. The rows are labels.csv's.

    With 90% confidence, at least the share `agreement` of the rows get the label that the model would have given.
    The summary has how many texts were `asked`, the `agreement` that is vouched for, and the labels' `shares`.
    """
    spec, invocation = start(OPTIONS, options, client, progress)
    folder = anchored(out)

    def plan(scratch: Path) -> Plan:
        from uncttp.labelling.draft import drafted

        if not spec.call.dry_run and read_index(folder):
            raise InputError(f"{folder} holds a grid of runs. Give another {option('out')}.")
        return Plan(
            folder, [_Labelling(drafted(spec.on(train=data, test=test), scratch, folder))], spec, to_report=True
        )

    return await carry_out(plan, invocation)


label = blocking(alabel)


@dataclass
class _Labelling(Step):
    def commit(self) -> None:
        self.run.commit(OWN_FILES)

    async def take(self, invocation: Invocation) -> None:
        await in_thread(__import__, "uncttp.labelling.work")  # numpy is slow to import, and a probe needs none
        from uncttp.labelling import work

        run = self.run
        invocation = replace(invocation, prefix=f"{run.data_name}: ")  # its many passes then leave no line each
        async with invocation.engine(run.manifest.model, run.manifest.identity, run.path) as engine:
            await work.label(run, engine, shown=invocation.watch is not None)


async def _estimate(plan: Plan, _: Path, invocation: Invocation) -> dict[str, Any]:
    await in_thread(__import__, "uncttp.labelling.dry_run")
    from uncttp.labelling import dry_run

    return await dry_run.estimate(plan.runs[0], invocation)


def _load(run: Run) -> Result:
    def rows() -> Any:
        from uncttp.labelling import label_file

        return label_file.read(run.path / LABELS)

    return Result(run.path, msgspec.to_builtins(run.summary) or {"complete": False}, rows)


def _show(run: Run, result: Result) -> None:
    if isinstance(run.summary, LabelSummary) and run.summary.asked:
        terminal.show(run.summary, run.path, has_report=bool(result.summary.get("report")))


KIND = declared(Kind(name=LABEL, step=_Labelling, load=_load, show=_show, estimate=_estimate))
COMMAND = Command(
    name="label",
    function=label,
    help="Label texts that have no labels. The model is asked about only some, and a cheap head labels the rest.",
    example="tickets.csv --labels billing,delivery,other --model openai:gpt-4.1-mini --out labelled",
    arguments={
        "data": ("DATA", "The texts: a file, a folder or a quoted pattern."),
        "out": ("DIR", "Where labels.csv, the classifier and the report go."),
        "test": ("FILE", "Texts with checked labels, to measure accuracy on."),
    },
    options=OPTIONS,
    helps={
        "labels": "The labels, as a,b. A task file can describe them too.",
        "label_column": "That of the test file: its name, or number from 1.",
        "seed": "Of the random draws. Default: 0.",
        "skip_invalid": "Leave out the rows with no usable text, which are otherwise kept with no label.",
        "answers": "free, or choice: held to the labels. Default: choice for a local model.",
    },
)
