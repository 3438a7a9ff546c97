"""fit: find the best way to label some texts, and save it. A fit is a kind of run of its own."""

import dataclasses
import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

import msgspec
from msgspec.structs import replace

from uncttp.commands.command import Client, Command, start
from uncttp.data.sources import Source
from uncttp.engine.invocation import Invocation
from uncttp.engine.providers import MODEL_FORMS
from uncttp.errors import InputError
from uncttp.files import anchored
from uncttp.fitting.options import FitOptions
from uncttp.keywords import FitKeywords, StrPath
from uncttp.messages import option
from uncttp.methods import LEARNERS
from uncttp.reports.fit import terminal
from uncttp.result import Result
from uncttp.selectors.options import EvaluationOptions
from uncttp.steps import fit_draft
from uncttp.steps.carrying_out import carry_out
from uncttp.steps.drafting import placed
from uncttp.steps.estimate import Rehearsal, ends
from uncttp.steps.kinds import Kind, declared
from uncttp.steps.plan import Plan, Step
from uncttp.steps.spec import PROBING, ReportOptions, options_of
from uncttp.store import fit_folder
from uncttp.store.grid import read_index
from uncttp.store.manifest import FIT
from uncttp.store.migrate import UNGROUPED, is_ungrouped
from uncttp.store.results import as_stored
from uncttp.store.run import Run
from uncttp.threads import blocking, in_thread

log = logging.getLogger(__name__)

OPTIONS = options_of(
    FitOptions,
    EvaluationOptions,
    *PROBING,
    ReportOptions,
    without=("shard", "unlabelled", "selfcheck", "protocol", "search"),
)


async def afit(
    data: Source,
    *,
    out: StrPath,
    test: Source | None = None,
    unlabelled_texts: Source | None = None,
    client: Client = None,
    progress: bool = False,
    **options: Unpack[FitKeywords],
) -> Result:
    """Find the best way to label such texts, score it once on a test set, and save it. The rows are the methods.

    Without `test`, a part of `data` is held out, or a small one is cross-validated. The heads also learn from any
    `unlabelled_texts`. The summary names the `chosen` method.
    """
    spec, invocation = start(OPTIONS, options, client, progress)
    folder, dry = anchored(out), spec.call.dry_run

    def plan(scratch: Path) -> Plan:
        if not dry and read_index(folder):
            raise InputError(f"{folder} holds a grid of runs. Give another {option('out')}.")
        manifest = fit_draft.draft(spec.on(train=data, test=test, unlabelled=unlabelled_texts), scratch)
        return Plan(folder, [_Fitting(placed(manifest, scratch, folder, dry=dry))], spec, to_report=True)

    return await carry_out(plan, invocation)


fit = blocking(afit)


@dataclass
class _Fitting(Step):
    most: bool = True  # of the calls, in a dry run

    def commit(self) -> None:
        if self.run.stored and not fit_folder.is_finished(self.run):
            fit_folder.set_aside(self.run.path)
            self.run.forget()
        self.run.commit(["classifier.json"])

    async def take(self, invocation: Invocation) -> None:
        await in_thread(__import__, "uncttp.steps.fitting")  # numpy is slow to import, and a probe needs none
        from uncttp.steps import fitting

        run = self.run
        async with invocation.engine(run.manifest.model, run.manifest.identity, run.path) as engine:
            try:
                await fitting.fit(run, engine, most=self.most)
            finally:
                summary = replace(run.summary or run.protocol.tally(()), complete=fit_folder.is_finished(run))
                run.save_summary(summary, [engine.meter])


def _resumed(run: Run) -> Step:
    if is_ungrouped(run.manifest):
        if not fit_folder.is_finished(run):
            raise InputError(UNGROUPED)
        log.warning("%s", UNGROUPED)
    return _Fitting(run)


async def _estimate(plan: Plan, scratch: Path, start: Invocation) -> dict[str, Any]:
    async def count(most: bool) -> dict[str, Any]:
        invocation = dataclasses.replace(start, meters=[])
        await _Fitting(Rehearsal(plan.runs[0], scratch).outcome(most=most), most).take(invocation)
        return invocation.estimate()

    found = ends(await count(False), await count(True))
    return {**found["high"], "low": found["low"], "fit": True}


def _load(run: Run) -> Result:
    """Its rows are the methods. Its summary has the results, and beneath them the probe's counts and the spending."""
    results, counts = as_stored(run.results), msgspec.to_builtins(run.summary) or {"complete": False}
    evaluation = Result(run.path, results, lambda: results["methods"])
    return Result(run.path, counts | results | {"complete": counts["complete"]}, lambda: evaluation, lambda: evaluation)


def _show(run: Run, result: Result) -> None:
    if run.results and result.summary["complete"]:
        terminal.show(run.results, run.path, has_report=bool(result.summary.get("report")))


KIND = declared(Kind(name=FIT, step=_resumed, load=_load, show=_show, estimate=_estimate))
OUT = "DIR", "Where the classifier and the report go."
COMMAND = Command(
    name="fit",
    function=fit,
    help="Find the best way to label your texts, score it on texts that played no part in the choice, and save it.",
    example="reviews.csv --model hf:HuggingFaceTB/SmolLM2-360M-Instruct --out fits/reviews",
    arguments={
        "data": ("DATA", "Labelled texts: a file, a folder or a quoted pattern."),
        "out": OUT,
        "test": ("FILE", "Labelled texts to score on. Default: a part of DATA."),
        "unlabelled_texts": ("FILE", "More texts of the same kind, with no labels, to learn from too."),
    },
    options=OPTIONS,
    helps={
        "methods": f"As a,b. Default: all of {', '.join(LEARNERS)}.",
        "model": f"{MODEL_FORMS}. With none, only methods that make no call are tried.",
        "metric": "accuracy, macro-f1, micro-f1 or f1:LABEL. Default: accuracy, or macro-f1 for several labels a text.",
        "seeds": "Example sets for random, and for each uncertain category. Default: 2.",
        "limit": "The texts that ttp-uncertain probes. Default: 100.",
        "answers": "free, or choice: held to the labels. Default: choice for a local model with up to 10 labels.",
    },
)
