"""Differences in plain words. The terminal and the page say the same."""

from uncttp.messages import option
from uncttp.probing.ttp_summary import TtpSummary
from uncttp.stats.results import LEVEL, SMALLEST_GAIN, ZERO_SHOT, Difference, Results, Score
from uncttp.tables import NO_VALUE


def percent(share: float) -> str:
    return f"{100 * share:.1f}"


def mean_and_std(score: Score) -> str:
    return f"{percent(score.mean)} ({percent(score.std)})"


def is_clear(difference: Difference) -> bool:
    return difference.p_adjusted is not None and difference.p_adjusted < LEVEL


def is_gain(difference: Difference | None) -> bool:
    return difference is not None and difference.diff > 0 and is_clear(difference)


def compared(subject: str, difference: Difference, other: str) -> str:
    """A sentence without its full stop."""
    points = percent(abs(difference.diff))
    side = "the same as" if points == "0.0" else f"{points} points {'above' if difference.diff > 0 else 'below'}"
    said = f"{subject} scored {side} {other}"
    if difference.low is None or difference.high is None or difference.p is None:
        return f"{said}, which one seed cannot tell from chance"
    interval = f"95% interval: {100 * difference.low:+.1f} to {100 * difference.high:+.1f}"
    if is_clear(difference):
        return f"{said} ({interval})"
    doubt = "within noise" if difference.p >= LEVEL else "not clear among so many comparisons"
    return f"{said} ({doubt}; {interval})"


def in_words(difference: Difference | None) -> str:
    if difference is None:
        return "no text was answered by both"
    points = f"{100 * difference.diff:+z.1f}"
    if difference.low is None or difference.high is None or difference.p is None:
        return f"{points}, which one seed cannot tell from chance"
    if is_clear(difference):
        verdict = "better" if difference.diff > 0 else "worse"
    elif difference.p < LEVEL:
        verdict = "not clear after correction"
    else:
        verdict = "no clear difference"
    return f"{verdict}: {points}, from {100 * difference.low:+.1f} to {100 * difference.high:+.1f}"


def p_value(difference: Difference | None) -> str:
    p = difference.p_adjusted if difference else None
    return NO_VALUE if p is None else "< 0.001" if p < 0.001 else f"{p:.3f}"


def headline(results: Results) -> str:
    if (result := results.primary) is None or (gain := result.vs_random) is None:
        return "Uncertain examples were not compared with random ones."
    if not is_clear(gain):
        if gain.high is not None and gain.high < SMALLEST_GAIN:
            return f"Uncertain examples gain less than {100 * SMALLEST_GAIN:g} points over random ones here, if any."
        return "There are too few test texts or seeds to tell whether uncertain examples help."
    side = "better" if gain.diff > 0 else "worse"
    return f"Uncertain examples did {100 * abs(gain.diff):.1f} points {side} than random ones."


def conclusions(results: Results) -> list[str]:
    if (result := results.primary) is None or (gain := result.vs_random) is None:
        return []
    subject = f"Uncertain examples (category {result.category}, {result.shots}-shot)"
    p = "" if gain.p is None else f", with p = {p_value(gain)}".replace("= <", "<")
    lines = [f"{compared(subject, gain, 'random ones')}{p}."]
    if topped_up := sum(result.topped_up):
        lines.append(f"{topped_up:,} {random_share(result, 'uncertain examples')}.")
    if control := result.vs_random_best:
        lines.append(f"{compared('They', control, 'random ones that were also chosen on validation')}.")
    if gain.texts_needed and not is_clear(gain):
        lines.append(
            f"To settle a difference of {100 * max(abs(gain.diff), SMALLEST_GAIN):.1f} points would take about "
            f"{gain.texts_needed:,} test texts and {gain.seeds_needed} seeds. "
            f"This run has {result.texts:,} texts and {len(result.accuracy)} seeds."
        )
    return lines


def random_share(score: Score, called: str = "examples") -> str:
    """It follows the number of examples that were topped up."""
    examples = sum(map(len, score.examples))
    share = sum(score.topped_up) / max(examples, 1)
    return f"of the {examples:,} {called} ({share:.0%}) are random, because their category had too few texts"


def wavering(summary: TtpSummary) -> str:
    return f"The model wavers on {summary.groups['uncertain']:,} of {summary.categorised:,} texts."


def advice(results: Results) -> list[str]:
    """What did better than the fixed examples."""
    lines, best = [], results.best_set()
    if best and best.tested.method == ZERO_SHOT and len(results.validation) > 1:
        lines.append(
            "Use zero-shot. No example set did better on validation, so select writes the prompt with no examples."
        )
    fixed = [result for result in results.methods if result.method == ZERO_SHOT or any(result.examples)]
    to_beat = best.on_test[0] if best else max((result.mean for result in fixed), default=1.0)
    rival = "what select takes" if best else "the best fixed prompt"
    for retrieves in (True, False):
        others = [r for r in results.methods if r not in fixed and r.retrieves == retrieves]
        if (top := max(others, key=lambda result: result.mean, default=None)) and top.mean > to_beat:
            method = option("method", top.method) + (f" {option('shots', top.shots)}" if top.shots > 1 else "")
            way = f"To use it, give select {method}." if retrieves else "To save such a classifier, use fit."
            scores = f"{percent(top.mean)}%, against {percent(to_beat)}% for {rival}"
            lines.append(f"{top.method} did better on the test texts: {scores}. {way}")
    return lines
