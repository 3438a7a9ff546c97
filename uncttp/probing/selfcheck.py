"""SelfCheckGPT, prompt variant (Manakul et al., 2023): does each sample support the greedy answer?"""

from msgspec.structs import replace

from uncttp.engine.engine import Replies, Requests, trouble
from uncttp.engine.request import Request
from uncttp.probing.parse import LabelReader
from uncttp.probing.prompts import Prompter
from uncttp.probing.ttp import Probe

_VERDICTS = ("No", "Yes")
_INCONSISTENCY = {"Yes": 0.0, "No": 1.0, None: 0.5}


def unscored(row: Probe) -> bool:
    return row.category is not None and row.selfcheck is None


class SelfCheck:
    def __init__(self, prompter: Prompter) -> None:
        self._prompter = prompter
        self._decoding = replace(prompter.greedy, choices=_VERDICTS if prompter.greedy.choices else ())
        self.verdict = LabelReader(_VERDICTS).of_reply

    def requests(self, row: Probe) -> Requests:
        answer, samples = row.replies["no_label"] or "", row.replies["samples"] if unscored(row) else ()
        prompts = (self._prompter.selfcheck(row.instance, sample or "", answer) for sample in samples)
        return {f"sample {index}": Request(prompt, self._decoding) for index, prompt in enumerate(prompts)}

    def scored(self, row: Probe, replies: Replies) -> Probe:
        """Invariant: the row gains its score, or nothing. Nothing else in it ever changes."""
        if not replies or trouble(replies)[1]:
            return row
        score = sum(_INCONSISTENCY[self.verdict(reply)] for (reply,) in replies.values()) / len(replies)
        return replace(row, selfcheck=round(score, 6))
