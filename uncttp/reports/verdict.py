"""Differences in plain words. The terminal and the page say the same."""

from uncttp.evaluation.results import LEVEL, SMALLEST_GAIN, Difference, Results, Score
from uncttp.tables import NO_VALUE


def percent(share: float) -> str:
    return f"{100 * share:.1f}"


def mean_and_std(score: Score) -> str:
    return f"{percent(score.mean)} ({percent(score.std)})"


def is_clear(difference: Difference) -> bool:
    return difference.p_adjusted is not None and difference.p_adjusted < LEVEL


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
        return "Uncertain examples made no clear difference here."
    side = "better" if gain.diff > 0 else "worse"
    return f"Uncertain examples did {100 * abs(gain.diff):.1f} points {side} than random ones."


def conclusions(results: Results) -> list[str]:
    if (result := results.primary) is None or (gain := result.vs_random) is None:
        return []
    p = "" if gain.p is None else f" (p = {p_value(gain)})".replace("= <", "<")
    lines = [
        f"Uncertain examples (category {result.category}, {result.shots}-shot) against random ones, in points of "
        f"test accuracy. {in_words(gain).capitalize()}{p}."
    ]
    if control := result.vs_random_best:
        lines.append(f"Against random ones that were also chosen on validation. {in_words(control).capitalize()}.")
    if gain.texts_needed and not is_clear(gain):
        lines.append(
            f"To settle a difference of {100 * max(abs(gain.diff), SMALLEST_GAIN):.1f} points would take about "
            f"{gain.texts_needed:,} test texts and {gain.seeds_needed} seeds. "
            f"This run has {result.texts:,} texts and {len(result.accuracy)} seeds."
        )
    return lines
