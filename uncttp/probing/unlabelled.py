"""The protocol for texts without labels: give labels in turn, and see whether the model holds or follows."""

import math
from collections.abc import Iterable, Iterator

from msgspec import Struct
from msgspec.structs import replace

from uncttp.data.overlap import scratch_database, text_key
from uncttp.data.task import FEW_LABELS, Instance
from uncttp.engine.engine import Replies, Requests, trouble
from uncttp.probing.following import HintedSummary
from uncttp.probing.options import ProbeOptions
from uncttp.probing.prompts import Prompter
from uncttp.probing.protocol import Protocol, Ranking
from uncttp.probing.rivals import Rivals
from uncttp.probing.summary import cut_off_in, probably_cut
from uncttp.tables import Table

TO_LABEL = "to_label.csv"
_HINTED = 3  # of many labels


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


class StanceSummary(HintedSummary, kw_only=True):
    stances: dict[str, int]

    def tables(self) -> Iterator[Table]:
        caption = f"{self.following} {self.flips}".strip()
        title = "What the model does when it is given labels in turn"
        yield Table(title, list(self.stances), [list(self.stances.values())], caption)

    @property
    def holds_nothing(self) -> bool:
        return self.errors + self.rejected + (self.failed if self.cut_off else 0) == self.instances


class Unlabelled(Protocol[Stance]):
    file = "stances.jsonl"
    labelled = False
    row_type = Stance
    summary_type = StanceSummary

    def __init__(self, prompter: Prompter, options: ProbeOptions) -> None:
        super().__init__(prompter, options)
        self._no_label = replace(prompter.greedy, logprobs=options.logprobs)
        if len(prompter.labels) > FEW_LABELS:
            rivals = Rivals(prompter)
            self.follow_up = lambda text, first: self._giving(text, rivals.of(text, first["no_label"][0])[:_HINTED])

    def requests(self, instance: Instance) -> Requests:
        if self.follow_up:
            return {"no_label": replace(self.prompter.plain(instance), decoding=self._no_label)}
        return {"no_label": self.prompter.plain(instance), **self._giving(instance, self.prompter.labels)}

    def _giving(self, instance: Instance, labels: Iterable[str]) -> Requests:
        return {f"given {label}": self.hinted(instance, label) for label in labels}

    def row(self, instance: Instance, replies: Replies) -> Stance:
        rejected, error = trouble(replies)
        whole = rejected is None and error is None
        own = self.prompter.answer(replies["no_label"][0])
        hinted = {name.removeprefix("given "): draws[0] for name, draws in replies.items() if name != "no_label"}
        given = {label: self.prompter.answer(reply) for label, reply in hinted.items()}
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
        followed = hinted = 0
        for row in filter(summary.count, rows):
            followed += sum(answer == label for label, answer in row.given.items())
            hinted += sum(answer is not None for answer in row.given.values())
            summary.stances[row.stance or ""] += 1
            summary.count_cuts(row.cut_off)
        summary.count_hints(followed, hinted, self.options)
        return summary

    def ranking(self, rows: Iterable[Stance]) -> Ranking:
        distinct = _each_text_once(row for row in rows if row.stance)
        scored = ((_doubt(r), [r.id, r.text, r.stance, r.wavering, r.answer, ""]) for r in distinct)
        return Ranking(TO_LABEL, ["id", "text", "stance", "wavering", "model_answer", "label"], scored, spread=True)


def _each_text_once(rows: Iterable[Stance]) -> Iterator[Stance]:
    """One label settles every copy of a text. Those already met are kept on disk, so memory stays flat."""
    with scratch_database() as database:
        database.execute("CREATE TABLE met (key BLOB PRIMARY KEY) WITHOUT ROWID")
        for row in rows:
            if database.execute("INSERT OR IGNORE INTO met VALUES (?)", [text_key(row.text)]).rowcount:
                yield row


def _doubt(row: Stance) -> float:
    """How far hints moved the answer, and how close a call it was. A reply with no label says nothing of the text."""
    if row.failed:
        return 0.0
    closeness = 0.01 if row.margin is None else 1 - math.tanh(row.margin / 2)  # 1 less the gap between two chances
    return ((row.wavering or 0) + closeness) / 2
