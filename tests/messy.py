"""Messy files, made from clean rows, and how a fit to one fares on fresh rows. bench/ uses it too."""

import random
from dataclasses import dataclass

from sklearn.metrics import f1_score
from sklearn.preprocessing import MultiLabelBinarizer

import uncttp

STOCK = ("ok", "n/a", "test")
SENDERS = ("the accounts office", "your support team", "the front desk", "customer relations", "the night shift")
DOMINANT = "Thank you for your message. I am out of the office until Monday."


@dataclass
class World:
    """Each kind of file takes distinct `rows` of two labels, and gives as many rows, or more."""

    tail: list  # rows of many other labels
    chance: random.Random

    def clean(self, rows):
        return rows

    def several_raters(self, rows):
        """Each of two gives the other label one time in twenty."""
        other = dict(zip(labels := self._labels(rows), reversed(labels), strict=True))
        twice = (row for row in rows[: len(rows) // 2] for _ in range(2))
        return [(text, other[label] if self.chance.random() < 0.05 else label) for text, label in twice]

    def stock_phrases(self, rows):
        """A quarter of the rows, with either label."""
        count, labels = len(rows) // 4, self._labels(rows)
        return rows[count:] + [(self.chance.choice(STOCK), self.chance.choice(labels)) for _ in range(count)]

    def long_tail(self, rows):
        count = round(0.12 * len(rows))
        return rows[count:] + [self.tail.pop() for _ in range(count)]

    def near_copies(self, rows):
        def copies(text):
            ticket, sender = self.chance.randrange(10**6), self.chance.choice(SENDERS)
            return f"Ticket #{ticket}: {text}", f"RT {text}.", f"Fwd: {text}\n--\nBest regards, {sender}"

        return [(copy, label) for text, label in rows[: len(rows) // 3] for copy in copies(text)]

    def one_dominant_text(self, rows):
        return rows + [(DOMINANT, self._labels(rows)[0])] * (2 * len(rows))

    def few_labels(self, rows):
        """`trial` keeps only a few of those that are learnt from."""
        return rows

    def several_labels(self, rows):
        """One of the two labels or none, and a second that a phrase shows nine times in ten."""
        first, made = self._labels(rows)[0], []
        for text, label in rows:
            is_sent = self.chance.random() < 0.3
            phrase = f" Pass this on to {self.chance.choice(SENDERS)}." * (is_sent and self.chance.random() < 0.9)
            made.append((text + phrase, sorted([label] * (label == first) + ["sent"] * is_sent)))
        return made

    @staticmethod
    def _labels(rows):
        return sorted({label for _, label in rows})


KINDS = ("clean", "several_raters", "stock_phrases", "long_tail", "near_copies", "one_dominant_text")
KINDS += ("few_labels", "several_labels")
FEW = 60  # rows


@dataclass
class Outcome:
    reported: float
    low: float
    accuracy: float  # on the fresh rows, as are the next two; for several labels, macro-F1
    answered: float
    error: float  # among those answered


def trial(kind, pool, tail, seed, out, *, rows, fresh_rows, max_error):
    """The fresh rows are made in the same way, from other texts."""
    chance = random.Random(f"{kind}/{seed}")
    drawn, make = chance.sample(pool, rows + fresh_rows), getattr(World(chance.sample(tail, len(tail)), chance), kind)
    train, fresh = make(drawn[:rows]), make(drawn[rows:])
    chance.shuffle(train)
    train = train[:FEW] if kind == "few_labels" else train
    done = uncttp.fit(train, out=out, cache=f"{out}-cache", methods="tfidf", max_error=max_error, seed=seed)
    score = next(method["score"] for method in done if method["method"] == done.summary["chosen"])
    said = list(uncttp.predict(out, [text for text, _ in fresh], cache=f"{out}-cache"))
    marks = [(row["label"] == label, row["review"]) for row, (_, label) in zip(said, fresh, strict=True)]
    answered = [right for right, review in marks if not review]
    accuracy, error = sum(right for right, _ in marks) / len(marks), answered.count(False) / max(len(answered), 1)
    if kind == "several_labels":
        sets = MultiLabelBinarizer().fit(gold := [labels for _, labels in fresh])
        accuracy = f1_score(sets.transform(gold), sets.transform([row["label"] for row in said]), average="macro")
    return Outcome(score["value"], score["low"], accuracy, len(answered) / len(marks), error)
