"""What a prediction came to, and whether its texts look like those that were learnt from."""

import math
from collections.abc import Iterator

from uncttp.probing.summary import Summary
from uncttp.stats.results import PROMISED, UNFAMILIAR, Promise

_FAR = 0.05  # a difference between two shares that is worth a warning,
_CLEAR = 3.0  # if it is also so many standard errors


class PredictionSummary(Summary, kw_only=True):
    review: int = 0  # rows marked for it
    unfamiliar: int = 0  # of those, the ones whose novelty is high
    cut: int = 0  # texts of which the model read only the beginning
    promise: Promise | None = None

    @property
    def promised(self) -> str:
        if self.review == self.instances:
            return "All are marked for review."
        if not (self.promise and self.promise.threshold is not None):
            return f"{self.unfamiliar:,} are unlike the labelled texts, and are marked for review." * bool(
                self.unfamiliar
            )
        return (
            f"{self.review:,} are marked for review. With {PROMISED:.0%} confidence, at most "
            f"{100 * self.promise.max_error:g}% of the others are wrong, if these texts are like the labelled ones."
        )

    def warnings(self, can_choose: bool) -> Iterator[str]:
        yield from super().warnings(can_choose)
        if self.cut:
            yield f"{self.cut:,} text(s) were too long for the language model, which read only their beginning."

    def drift(self, familiar: int) -> Iterator[str]:
        """The novelty's scale was set on so many `familiar` texts."""
        texts, usual = self.instances - self.rejected - self.errors, 1 - UNFAMILIAR
        promise = self.promise if self.promise and self.promise.threshold is not None else None
        advice = f"{'So the promise may not hold. ' * bool(promise)}Label some, and fit again."
        if texts and familiar and self.unfamiliar > usual * texts and _differ(self.unfamiliar, texts, usual, familiar):
            yield (
                f"{self.unfamiliar / texts:.0%} of these texts are unlike the labelled ones, where at most about 5% "
                f"were expected. {advice}"
            )
        elif texts and promise:
            then, marked = promise.held_out, self.review - self.rejected - self.errors
            if _differ(marked, texts, expected := 1 - then.answered / then.texts, then.texts):
                yield (
                    f"{marked / texts:.0%} of these texts are marked for review, where about {expected:.0%} were "
                    f"expected. They seem to be unlike the labelled ones. {advice}"
                )


def _differ(count: int, texts: int, expected: float, earlier: int) -> bool:
    """Whether a `count` among `texts` is far from the share that was `expected` from so many `earlier` ones."""
    pooled = (count + expected * earlier) / (texts + earlier)
    error = math.sqrt(pooled * (1 - pooled) * (1 / texts + 1 / earlier))
    return abs(count / texts - expected) > max(_FAR, _CLEAR * error + 0.5 / texts)
