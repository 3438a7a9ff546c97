"""How fast a local model is with more workers and in other weight formats, and how many answers that changes."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic

from msgspec.structs import replace

from uncttp.data.ingest import ingest, read_instances
from uncttp.data.options import DataOptions
from uncttp.data.task import Instance
from uncttp.engine.invocation import Invocation
from uncttp.engine.options import ModelOptions
from uncttp.engine.providers.local.llama.quantize import quantized
from uncttp.engine.providers.local.provider import Local
from uncttp.engine.providers.table import provider_for
from uncttp.engine.request import Request
from uncttp.errors import InputError
from uncttp.probing.options import AnswerOptions, ProbeOptions
from uncttp.probing.prompts import Prompter
from uncttp.probing.ttp import Ttp
from uncttp.threads import in_thread

log = logging.getLogger(__name__)

AS_GIVEN = "as given"
_DEMO = Path(__file__).parent.parent / "data" / "demo"
_WORTH_A_CHANGE = 1.05


@dataclass(frozen=True)
class Setup:
    format: str
    model: str
    workers: int
    instances_a_second: float
    changed: int  # of the greedy answers, those that are not the first setup's
    answers: int


def fastest(setups: Sequence[Setup]) -> Setup:
    """A later one must be clearly faster, as it changes more."""
    best = setups[0]
    for setup in setups:
        best = setup if setup.instances_a_second > _WORTH_A_CHANGE * best.instances_a_second else best
    return best


async def compared(
    model: ModelOptions, answers: AnswerOptions, formats: Sequence[str], count: int | None
) -> list[Setup]:
    """Each probes the same reviews, which are those of the demo."""
    with TemporaryDirectory(prefix="uncttp-") as scratch:
        task = ingest(_DEMO / "train.csv", DataOptions(task=str(_DEMO / "reviews.toml")), copy := Path(scratch) / "t")
        texts, protocol = list(read_instances(copy))[:count], Ttp(Prompter(task, answers), ProbeOptions())
    setups, first = list[Setup](), list[str | None]()

    async def measure(name: str, options: ModelOptions, workers: int) -> None:
        seconds, said = await _timed(options, protocol, texts)
        first[:] = first or said
        changed = sum(a != b for a, b in zip(first, said, strict=True))
        setups.append(Setup(name, options.model, workers, len(texts) / seconds, changed, len(said)))

    provider = provider_for(model)
    assert isinstance(provider, Local)
    usual = provider.placements()
    await measure(AS_GIVEN, model, len(usual))
    if not (model.workers or model.threads or model.ray or usual[0].gpus) and usual[0].threads > 1:
        with suppress(InputError):  # two may not fit into memory
            await measure(AS_GIVEN, replace(model, workers=2), 2)
        model = replace(model, workers=fastest(setups).workers)
    for kind in formats if provider.kind == "llama" else ():
        try:
            path = await in_thread(quantized, model.name, kind)
        except InputError as error:
            log.info("No other weight format is tried. %s", error)
            break
        await measure(kind, replace(model, model=f"llama:{path}"), model.workers or len(usual))
    return setups


async def _timed(options: ModelOptions, protocol: Ttp, texts: Sequence[Instance]) -> tuple[float, list[str | None]]:
    def requests(some: Sequence[Instance]) -> list[Request]:
        return [request for text in some for request in protocol.requests(text).values()]

    with TemporaryDirectory(prefix="uncttp-") as cache:
        async with Invocation().engine(replace(options, cache=cache), "bench") as engine:
            await engine.fill("bench", requests([replace(texts[0], text="This loads the model.")]).copy, 0)
            started = monotonic()
            await engine.fill("bench", requests(texts).copy, 0)
            seconds = monotonic() - started
            rows = [protocol.row(*pair) for pair in engine.read(texts, protocol.requests)]
    return seconds, [answer for row in rows for answer in row.answers.values()]
