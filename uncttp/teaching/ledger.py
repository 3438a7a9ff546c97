"""ledger.json: every round that was planned, and every answer. A run goes on from it, and decides nothing twice."""

import base64
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np
from msgspec import Struct, field
from numpy.typing import NDArray

from uncttp.errors import InputError
from uncttp.files import read_json, replacing
from uncttp.stats.marks import ERROR, FAILED, REJECTED
from uncttp.stats.metrics import Codes
from uncttp.teaching.doubt import Doubt
from uncttp.teaching.pupil import Places

FORMAT = 1
UNASKED = -4  # beside the codes of `Marks`
NONE: Places = np.zeros(0, np.int_)


class Answer(Struct, frozen=True, omit_defaults=True, gc=False):
    label: int | None = None  # its index
    reply: str | None = None
    rejected: str | None = None
    error: str | None = None

    @property
    def code(self) -> int:
        if self.label is not None:
            return self.label
        return REJECTED if self.rejected is not None else ERROR if self.error is not None else FAILED


class Round(Struct, kw_only=True):
    """Texts to ask about together. Invariant: no sample has a say in the picks of a round that is to be learnt.

    The head learns from those of a `learn` round. It is then frozen, and a `check` draws the rest of the sample. The
    `sweep` has the texts that the sample did not clear, and an `extra` makes up for texts that got no label.
    """

    kind: Literal["learn", "check", "sweep", "extra"]
    picks: np.ndarray  # the most wanted first
    rate: float  # at which the sample is drawn by its end
    at_random: int = 0  # how many of the first picks are
    attempt: int = 0  # each has a sample of its own
    expected: float | None = None  # the agreement that the head expected when this was planned
    done: bool = False
    learnt: np.ndarray = field(default_factory=NONE.copy)  # the picks that had a label when it was done


class Guesses(Struct):
    """Those of the frozen head, for every text."""

    predicted: np.ndarray
    margins: np.ndarray
    doubt: Doubt
    allowed: int = 0  # the rows that the sample must show to be the most that it has missed
    found: int = -1  # the sample's disagreements among the texts that it cleared, once it has


class Ledger(Struct, kw_only=True):
    format: int = FORMAT
    of: str  # a hash of all else that decides the rounds
    agreement: float
    embedding_model: str | None  # the one that could be used
    rounds: list[Round] = field(default_factory=list)
    answers: list[Answer] = field(default_factory=list)  # each different one once
    answer_of: np.ndarray  # for each text, its place among those, or -1
    guesses: Guesses | None = None
    no_help: bool = False  # whether the head was found to do no better than a guess
    refused_twice: np.ndarray = field(default_factory=NONE.copy)  # texts that are not asked about a third time
    wavering: np.ndarray = field(default_factory=NONE.copy)  # the texts on which the model gave way under a hint
    tokens: tuple[int, int] = (0, 0)  # of all the answers: input and output

    def note(self, numbers: Places, answers: Iterable[Answer | None]) -> None:
        """None leaves a text as it was, and so does an error after an earlier outcome."""
        places = {answer: place for place, answer in enumerate(self.answers)}
        for number, answer in zip(numbers.tolist(), answers, strict=True):
            if answer and not (answer.error and self.answer_of[number] >= 0):
                self.answer_of[number] = places.setdefault(answer, len(places))
        self.answers = list(places)

    def codes(self) -> Codes:
        """For each text, the index of the model's label, or why there is none."""
        return np.array([*(answer.code for answer in self.answers), UNASKED], np.int16).take(self.answer_of)

    def picked(self) -> NDArray[np.bool_]:
        """The texts of every round that is done."""
        picked = np.zeros(len(self.answer_of), np.bool_)
        for one in self.rounds:
            picked[one.picks] |= one.done
        return picked

    def at_random(self) -> Places:
        """Those of them that were drawn at random."""
        return np.hstack([NONE, *(one.picks[: one.at_random] for one in self.rounds if one.done)])

    def unlearnt(self) -> Places:
        """The texts with a label of the model's that the head has not seen."""
        learnt = np.hstack([NONE, *(one.learnt for one in self.rounds)])
        return np.setdiff1d(np.flatnonzero(self.codes() >= 0), learnt)

    @property
    def attempt(self) -> int:
        return self.rounds[-1].attempt if self.rounds else 0

    @property
    def is_decided(self) -> bool:
        """Whether the last round that the promise needs has been planned, refusals aside."""
        return self.rounds[-1].kind in ("sweep", "extra") or bool(self.picked().all())

    def save(self, path: Path) -> None:
        with replacing(path) as scratch:
            scratch.write_bytes(msgspec.json.encode(self, enc_hook=lambda array: (array.dtype.str, array.tobytes())))

    @staticmethod
    def read(path: Path) -> "Ledger | None":
        if not path.exists():
            return None
        try:
            return msgspec.convert(read_json(path, dict[str, Any], newest=FORMAT), Ledger, dec_hook=_array)
        except msgspec.ValidationError as error:
            raise InputError(f"{path} is damaged: {error}. Delete it: the cache still has the replies.") from error


def _array(_: type, stored: tuple[str, str]) -> np.ndarray:
    return np.frombuffer(base64.b64decode(stored[1]), stored[0]).copy()
