"""Evidence that a gold label is wrong: the model keeps to another even when it is given the gold one."""

from dataclasses import dataclass

from uncttp.probing.probe import Row


@dataclass(frozen=True)
class Suspicion:
    label: str  # what the model would have instead
    score: float  # from 0 to 1
    held: bool  # it gave that label with no hint, and again when given the gold one


def suspicion(row: Row) -> Suspicion | None:
    own, against_gold, _ = row.answers.all()
    other = next((answer for answer in (against_gold, own) if answer not in (None, row.label)), None)
    if row.category is None or other is None:
        return None
    held = own == against_gold == other
    # Every text that held ranks above every one that did not. The other answers order those within.
    if row.probabilities:
        support = row.probabilities.get(other, 0.0)
    else:
        votes = [*row.answers.all(), *row.samples]
        support = votes.count(other) / len(votes)
    return Suspicion(other, round((held + 0.999 * support) / 2, 4), held)
