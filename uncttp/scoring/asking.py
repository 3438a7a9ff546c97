"""Putting the rows to a saved classifier, by the path that `predict` takes."""

from collections.abc import Callable, Iterable, Sequence

from uncttp.classify.labeller import Chunk
from uncttp.data.task import Instance
from uncttp.engine.engine import trouble
from uncttp.engine.invocation import Invocation
from uncttp.engine.receipts import state_without_a_run
from uncttp.errors import Stopped
from uncttp.predicting.loaded import Loaded, Verdict
from uncttp.reports.progress import counting
from uncttp.threads import in_thread


async def verdicts_of(loaded: Loaded, rows: Sequence[Instance], invocation: Invocation) -> list[Verdict]:
    """A score on some of the rows would mislead, so it stops if any reply is missing."""
    labeller, model = loaded.labeller, loaded.model
    cases = await in_thread(labeller.cases, rows)

    def read(chunks: Iterable[Chunk]) -> list[Verdict]:
        verdicts: list[Verdict] = []
        errors: list[str] = []
        with counting("labelling", len(rows), shown=invocation.watch is not None) as advance:
            for chunk in chunks:
                verdicts += loaded.verdicts(chunk.labelled)
                errors += filter(None, (trouble(replies)[1] for replies in chunk.replies))
                advance(len(chunk.cases))
        if errors:
            raise Stopped(f"{len(errors):,} text(s) got no reply, such as: {errors[0]}")
        return verdicts

    if not labeller.pipeline.asks:
        return await in_thread(read, labeller.chunks(None, cases))
    async with invocation.engine(model, loaded.identity, state_without_a_run(model, loaded.identity)) as engine:
        loaded.watch(engine)
        await labeller.ask(engine, "scoring", cases.copy, sum(not case.settled for case in cases))
        return await engine.reading(lambda: read(labeller.chunks(engine, cases)), writes=False)


async def count_calls(loaded: Loaded, rows: Sequence[Instance], dry: Invocation) -> None:
    labeller = loaded.labeller

    async def ask(texts: Callable[[], Iterable[Instance]]) -> None:
        await labeller.ask(engine, "scoring", (await in_thread(labeller.cases, list(texts()))).copy, 0)

    if labeller.pipeline.asks:
        async with dry.engine(loaded.model, loaded.identity) as engine:
            await engine.about(rows.__iter__, ask)
