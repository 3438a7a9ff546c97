"""tally, a command with its own kind of run: it asks once about each text, and counts the answers."""

from collections import Counter

from msgspec.structs import replace

from uncttp.commands.command import Command, start
from uncttp.files import as_path, read_json, write_json
from uncttp.reports import terminal
from uncttp.result import Result
from uncttp.steps.carrying_out import carry_out
from uncttp.steps.drafting import draft, placed
from uncttp.steps.kinds import Kind, declared
from uncttp.steps.plan import Plan, Step
from uncttp.steps.spec import PROBING, ReportOptions, options_of
from uncttp.tables import Table
from uncttp.threads import blocking

OPTIONS = options_of(*PROBING, ReportOptions)


class Tallying(Step):
    async def take(self, invocation):
        run, texts = self.run, list(self.run.instances("train"))
        async with invocation.engine(run.manifest.model, run.manifest.identity, run.path) as engine:
            await engine.fill("tallying", lambda: map(run.prompter.plain, texts), len(texts))
            replies = engine.read(texts, lambda text: {"answer": run.prompter.plain(text)})
            counts = await engine.reading(lambda: Counter(run.prompter.answer(r["answer"][0]) for _, r in replies))
        if not engine.dry:
            write_json(run.path / "tally.json", {"format": 1, "counts": counts})


async def atally(data, *, out, progress=False, **options):
    spec, invocation = start(OPTIONS, options, None, progress)

    def plan(scratch):
        manifest = replace(draft(spec.on(train=data), scratch), kind=KIND.name, to_report=True)
        run = placed(manifest, scratch, as_path(out), dry=spec.call.dry_run)
        return Plan(as_path(out), [Tallying(run)], spec, to_report=True)

    return await carry_out(plan, invocation)


def counts_of(run):
    return read_json(run.path / "tally.json", dict, newest=1)["counts"] if (run.path / "tally.json").exists() else {}


def tables(run):
    return [Table("The tally", ["answer", "texts"], sorted(counts_of(run).items()), name="tally")]


KIND = declared(
    Kind(
        name="tally",
        step=Tallying,
        load=lambda run: Result(run.path, {"counts": counts_of(run)}),
        show=lambda run, _: terminal.show(tables(run)[0]),
        tables=tables,
    )
)
COMMAND = Command(
    name="tally",
    function=blocking(atally),
    help="Count the model's answers.",
    example="reviews.csv --model openai:m --out tally",
    arguments={"data": ("DATA", "The texts."), "out": ("DIR", "The run's folder.")},
    options=OPTIONS,
)
