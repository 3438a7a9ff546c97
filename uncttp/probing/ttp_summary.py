"""The counts of a probe for categories, and what the user should be told of them."""

from collections.abc import Iterator

from msgspec import field

from uncttp.engine.thinking import thinking_advice
from uncttp.messages import option
from uncttp.probing.categories import GROUPS
from uncttp.probing.following import HintedSummary
from uncttp.probing.repeats import UNCERTAIN_PER_FLIP
from uncttp.tables import Table, words

NEAR_TIE = 0.1  # logits; rounding alone can move an answer that leads by less
_MANY, _NEARLY_ALL = 0.1, 0.95


class TtpSummary(HintedSummary, kw_only=True):
    categories: dict[str, int]
    groups: dict[str, int]
    sampling_groups: dict[str, int] | None = None
    sampling_expected: dict[str, float] | None = None
    accuracy: dict[str, float | None] = field(default_factory=dict)  # by setting, as are the next two
    answers: dict[str, dict[str, int]]
    no_answer: dict[str, int]
    no_answer_because: dict[str, int] = field(default_factory=lambda: {"thinking": 0, "cut_off": 0, "other": 0})
    uncertain_for_no_label: int = 0  # texts whose every label was right, but for which some reply named none
    near_ties: int | None = None

    @property
    def categorised(self) -> int:
        return sum(self.categories.values())

    @property
    def holds_nothing(self) -> bool:
        named = any(any(counts.values()) for counts in self.answers.values())
        return super().holds_nothing or bool(self.cut_off and not named)

    @property
    def groupings(self) -> dict[str, dict[str, int] | dict[str, float]]:
        ways = {"Unc-TTP": self.groups, "sampling": self.sampling_groups, "expected": self.sampling_expected}
        return {way: counts for way, counts in ways.items() if counts}

    @property
    def noise(self) -> str:
        """A warning, if chance could make half of the uncertain texts so."""
        share = self.groups["uncertain"] / max(self.categorised, 1)
        by_chance = UNCERTAIN_PER_FLIP * (self.repeat_flip_rate or 0)
        if not by_chance >= share / 2 > 0:
            return ""
        return (
            f"The model is not greedy. {self.flips} That noise alone could make about {min(by_chance, 1):.0%} of the "
            f"texts look uncertain, and {share:.0%} do. Try a server or a model that honours temperature 0."
        )

    def tables(self) -> Iterator[Table]:
        if not (total := self.categorised):
            return
        title = f"Categories (1 is a right answer, in this order: {', '.join(map(words, self.accuracy))})"
        yield Table(title, list(self.categories), [list(self.categories.values())])
        shares = [[words(g), *(f"{c[g]:,.0f} ({c[g] / total:.0%})" for c in self.groupings.values())] for g in GROUPS]
        ties = f"{self.near_ties} text(s) had a near-tie (under {NEAR_TIE} logits), which rounding may decide."
        notes = filter(None, [self.following, self.flips, ties if self.near_ties else ""])
        yield Table("", ["group", *self.groupings], shares, " ".join(notes))

    def warnings(self, can_choose: bool) -> Iterator[str]:
        yield from super().warnings(can_choose)
        unnamed, replies = sum(self.no_answer.values()), self.categorised * len(self.answers)
        if unnamed > _MANY * replies or self.uncertain_for_no_label > _MANY * max(self.groups["uncertain"], 10):
            moved = f" {self.uncertain_for_no_label} text(s) are uncertain for that reason alone."
            yield (
                f"{unnamed / replies:.0%} of the replies name no label, and count as wrong."
                f"{moved if self.uncertain_for_no_label else ''} {self._advice(can_choose)}"
            )
        if self.noise:
            yield self.noise
        label, count = max(self.answers["no_label"].items(), key=lambda entry: entry[1])
        if count >= 10 and count >= _NEARLY_ALL * sum(self.answers["no_label"].values()):
            yield (
                f"Nearly all answers with no label given are the same label, '{label}'. The categories then reflect "
                "that bias more than uncertainty: try a larger model or other wording."
            )

    def _advice(self, can_choose: bool) -> str:
        cause, count = max(self.no_answer_because.items(), key=lambda entry: entry[1])
        choice = f"{option('answers', 'choice')}, or " if can_choose else ""
        if cause == "thinking" and count:
            return f"{count} were cut off while the model was thinking. Try {thinking_advice()}."
        if cause == "cut_off":
            return f"{count} were cut off before they gave one. Try {choice}a larger {option('max_tokens')}."
        return f"Read `replies` in probes.jsonl. Try {choice}a `system` prompt that asks for the label alone."
