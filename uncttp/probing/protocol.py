"""What a way of probing must say: the requests for a text, the row that their replies make, and the tally."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Generic, TypeVar

from uncttp.data.task import Instance
from uncttp.engine.engine import FollowUp, Replies, Requests
from uncttp.probing.options import ProbeOptions
from uncttp.probing.prompts import Prompter
from uncttp.probing.summary import Row, Summary

R = TypeVar("R", bound=Row)


@dataclass(frozen=True)
class Ranking:
    """A list to review in a spreadsheet. The highest score comes first."""

    file: str
    header: Sequence[str]
    scored: Iterable[tuple[float, Sequence[object]]]  # the cells begin with the id and the text
    spread: bool = False  # the scores are doubts from 0 to 1, and a text that is like an earlier one is put off


class Protocol(ABC, Generic[R]):
    """It is pure: the run asks, stores and resumes."""

    file: ClassVar[str] = "probes.jsonl"
    labelled: ClassVar[bool] = True
    row_type: type[R]
    summary_type: ClassVar[type[Summary]] = Summary

    def __init__(self, prompter: Prompter, options: ProbeOptions) -> None:
        self.prompter = prompter
        self.options = options
        self.hinted = prompter.hinting(options.hint)
        self.follow_up: FollowUp[Instance] | None = None  # if some requests depend on a text's first replies

    @abstractmethod
    def requests(self, instance: Instance) -> Requests:
        """They are sent in this order, so put those side by side that begin alike."""

    @abstractmethod
    def row(self, instance: Instance, replies: Replies) -> R:
        """Some replies may be errors or rejections: see `trouble`."""

    @abstractmethod
    def tally(self, rows: Iterable[R]) -> Summary:
        """Go through all the rows, once, and keep none."""

    def ranking(self, rows: Iterable[R]) -> Ranking | None:
        """A list that is written beside the rows."""
        return None
