"""Evidence that a gold label is wrong: the model keeps to another even when it is given the gold one."""

from collections.abc import Iterable, Iterator

from uncttp.probing.protocol import Ranking
from uncttp.probing.ttp import Probe

AUDIT = "audit.csv"  # in a run's folder


def suspects(rows: Iterable[Probe]) -> Ranking:
    return Ranking(AUDIT, ["id", "text", "label", "suggested", "held", "score", "category"], _scored(rows))


def _scored(rows: Iterable[Probe]) -> Iterator[tuple[float, list[object]]]:
    for row in rows:
        own, against_gold = row.answers["no_label"], row.answers["right_label"]
        other = next((answer for answer in (against_gold, own) if answer not in (None, row.label)), None)
        if row.category is None or other is None:
            continue
        held = own == against_gold == other
        votes = [*row.answers.values(), *row.samples]
        support = row.probabilities.get(other, 0.0) if row.probabilities else votes.count(other) / len(votes)
        # Every text that held ranks above every one that did not. The other answers order those within.
        score = round((held + 0.999 * support) / 2, 4)
        yield score, [row.id, row.text, row.label, other, held, score, f"[{row.category}]"]
