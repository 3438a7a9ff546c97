"""SelfCheckGPT, prompt variant (Manakul et al., 2023): does each sample support the greedy answer?"""

from collections.abc import Sequence

from msgspec.structs import replace

from uncttp.engine.request import Reply, Request
from uncttp.probing.parse import LabelReader
from uncttp.probing.probe import Prober, Row, trouble

_VERDICTS = ("No", "Yes")
_SCORES = {"Yes": 0.0, "No": 1.0, None: 0.5}


class SelfCheck:
    def __init__(self, prober: Prober) -> None:
        self._prompts = prober.prompts
        self._decoding = replace(prober.greedy, choices=_VERDICTS if prober.greedy.choices else ())
        self._read = LabelReader(_VERDICTS)

    def requests(self, row: Row) -> list[Request]:
        if row.category is None:
            return []
        shown, answer = self._prompts.input(row.instance), row.replies.no_label or ""
        return [
            Request(self._prompts.selfcheck(shown, sample or "", answer), self._decoding)
            for sample in row.replies.samples
        ]

    def scored(self, row: Row, replies: Sequence[Reply]) -> Row:
        if not replies or trouble(replies)[1]:
            return row
        score = sum(_SCORES[self._read(reply.text)] for reply in replies) / len(replies)
        return replace(row, selfcheck=round(score, 6))
