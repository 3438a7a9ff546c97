"""Texts without labels: give each label in turn, and see whether the model holds or follows."""

from collections.abc import Sequence

from msgspec import Struct

from uncttp.data.task import Instance
from uncttp.engine.request import Reply, Request
from uncttp.probing.probe import Prober, trouble


class Stance(Struct, frozen=True, gc=False):
    """A line of stances.jsonl."""

    id: int
    text: str
    answer: str | None  # with no label given
    given: dict[str, str | None]  # the answer for each given label
    stance: str | None  # holds: one answer throughout; follows: it takes every label; else wavers
    wavering: float | None  # the share of given labels that moved it off its own answer
    margin: float | None
    failed: bool
    rejected: str | None
    error: str | None


def requests(prober: Prober, instance: Instance) -> list[Request]:
    shown = prober.prompts.input(instance)
    prompts = [prober.prompts.plain(shown), *(prober.prompts.guided(shown, label) for label in prober.task.labels)]
    return [Request(prompt, prober.greedy) for prompt in prompts]


def stance(prober: Prober, instance: Instance, replies: Sequence[Reply]) -> Stance:
    rejected, error = trouble(replies)
    whole = rejected is None and error is None
    own, *answers = (prober.read(reply.text) for reply in replies)
    given = dict(zip(prober.task.labels, answers, strict=True))
    moved = sum(answer != own or answer is None for answer in answers)
    verdict = "holds" if not moved else "follows" if tuple(answers) == prober.task.labels else "wavers"
    return Stance(
        id=instance.id,
        text=instance.text,
        answer=own,
        given=given,
        stance=verdict if whole else None,
        wavering=round(moved / len(answers), 4) if whole else None,
        margin=replies[0].margin,
        failed=whole and None in (own, *answers),
        rejected=rejected,
        error=error,
    )


def priority(row: Stance) -> float:
    """Higher for what is more worth labelling: the most moved first, and then the closest calls."""
    return (row.wavering or 0) + 1e-4 / (1 + (row.margin or 0)) - 2 * row.failed
