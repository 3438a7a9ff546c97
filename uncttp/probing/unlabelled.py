"""The protocol for texts without labels: give each label in turn, and see whether the model holds or follows."""

from collections.abc import Iterable, Iterator

from msgspec import Struct

from uncttp.data.task import Instance
from uncttp.engine.engine import Replies, Requests, trouble
from uncttp.probing.protocol import Protocol, Ranking
from uncttp.probing.summary import Summary, cut_off_in, probably_cut
from uncttp.tables import Table


class Stance(Struct, frozen=True, omit_defaults=True, gc=False):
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
    cut_off: tuple[str, ...] = ()
    probably_cut: bool = False


class StanceSummary(Summary, kw_only=True):
    stances: dict[str, int]

    def tables(self) -> Iterator[Table]:
        yield Table(
            "When given each label in turn, the model", list(self.stances), [list(self.stances.values())], self.flips
        )

    @property
    def holds_nothing(self) -> bool:
        return self.errors + self.rejected + (self.failed if self.cut_off else 0) == self.instances


class Unlabelled(Protocol[Stance]):
    file = "stances.jsonl"
    labelled = False
    row_type = Stance
    summary_type = StanceSummary

    def requests(self, instance: Instance) -> Requests:
        guided = {f"given {label}": self.prompter.guided(instance, label) for label in self.prompter.labels}
        return {"no_label": self.prompter.plain(instance), **guided}

    def row(self, instance: Instance, replies: Replies) -> Stance:
        rejected, error = trouble(replies)
        whole = rejected is None and error is None
        own = self.prompter.answer(replies["no_label"][0])
        given = {label: self.prompter.answer(replies[f"given {label}"][0]) for label in self.prompter.labels}
        moved = sum(answer != own or answer is None for answer in given.values())
        verdict = "holds" if not moved else "follows" if list(given) == list(given.values()) else "wavers"
        return Stance(
            id=instance.id,
            text=instance.text,
            answer=own,
            given=given,
            stance=verdict if whole else None,
            wavering=round(moved / len(given), 4) if whole else None,
            margin=replies["no_label"][0].margin,
            failed=whole and None in (own, *given.values()),
            rejected=rejected,
            error=error,
            cut_off=cut_off_in(replies),
            probably_cut=probably_cut(replies),
        )

    def tally(self, rows: Iterable[Stance]) -> StanceSummary:
        summary = StanceSummary(stances=dict.fromkeys(("holds", "wavers", "follows"), 0))
        for row in filter(summary.count, rows):
            summary.stances[row.stance or ""] += 1
            summary.count_cuts(row.id, row.cut_off, row.probably_cut)
        return summary

    def ranking(self, rows: Iterable[Stance]) -> Ranking:
        scored = ((_priority(r), [r.id, r.text, r.stance, r.wavering, r.answer, ""]) for r in rows if r.stance)
        return Ranking("to_label.csv", ["id", "text", "stance", "wavering", "model_answer", "label"], scored)


def _priority(row: Stance) -> float:
    """Higher for what is more worth labelling: the most moved first, and then the closest calls."""
    return (row.wavering or 0) + 1e-4 / (1 + (row.margin or 0)) - 2 * row.failed
