"""What a prediction came to, and whether its texts look like those that a promise was made on."""

import math
from collections.abc import Iterator

from uncttp.probing.summary import Summary
from uncttp.stats.results import PROMISED, Promise

_FAR = 0.05  # a difference between two shares that is worth a warning,
_CLEAR = 3.0  # if it is also so many standard errors


class PredictionSummary(Summary, kw_only=True):
    review: int = 0  # rows marked for it
    promise: Promise | None = None

    @property
    def promised(self) -> str:
        if not (self.promise and self.promise.threshold is not None):
            return ""
        return (
            f"{self.review:,} are marked for review. With {PROMISED:.0%} confidence, at most "
            f"{100 * self.promise.max_error:g}% of the others are wrong, if these texts are like the labelled ones."
        )

    def warnings(self, can_choose: bool) -> Iterator[str]:
        yield from super().warnings(can_choose)
        texts = self.instances - self.rejected - self.errors
        if not (self.promise and self.promise.threshold is not None and texts):
            return
        then, marked = self.promise.held_out, self.review - self.rejected - self.errors
        expected, pooled = 1 - then.answered / then.texts, (marked + then.texts - then.answered) / (texts + then.texts)
        error = math.sqrt(pooled * (1 - pooled) * (1 / texts + 1 / then.texts))
        if abs(marked / texts - expected) > max(_FAR, _CLEAR * error + 0.5 / texts):
            yield (
                f"{marked / texts:.0%} of these texts are marked for review, where about {expected:.0%} were expected. "
                "They seem to be unlike the labelled ones, so the promise may not hold. Label some, and fit again."
            )
