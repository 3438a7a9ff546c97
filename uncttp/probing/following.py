"""How often a model repeats the label that it is given. One that always does shows nothing by wavering."""

from collections.abc import Iterator

from uncttp.messages import option
from uncttp.probing.options import ProbeOptions
from uncttp.probing.summary import Summary

UNINFORMATIVE = 0.9  # from this follow rate up


class HintedSummary(Summary, kw_only=True):
    follow_rate: float | None = None  # the share of hinted answers that repeat the hint
    informative: bool | None = None
    hint: str = "paper"  # the wording

    def count_hints(self, followed: int, hinted: int, options: ProbeOptions) -> None:
        self.hint = options.hint
        if hinted:
            self.follow_rate = followed / hinted
            self.informative = self.follow_rate < UNINFORMATIVE

    @property
    def following(self) -> str:
        if self.follow_rate is None:
            return ""
        return f"The model repeated the given label in {self.follow_rate:.0%} of its answers."

    @property
    def says_nothing(self) -> str:
        """A warning, if the probe is not informative."""
        if self.informative is not False:
            return ""
        gentler = f"{option('hint', 'gentle')}, which invites less copying, or " * (self.hint != "gentle")
        return (
            f"This probe is not informative. {self.following} So the categories only restate the answer with no "
            f"label given, and do not show which texts the model is unsure of. Try {gentler}a larger model."
        )

    def warnings(self, can_choose: bool) -> Iterator[str]:
        yield from super().warnings(can_choose)
        if self.says_nothing:
            yield self.says_nothing
