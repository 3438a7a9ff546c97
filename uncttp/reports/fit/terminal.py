"""The last screen of a fit: the answer, and the next steps. The report has the rest."""

from pathlib import Path

from uncttp.reports import terminal
from uncttp.reports.console import say
from uncttp.reports.fit import choice, limits, promise, verdict
from uncttp.stats.results import Results


def show(results: Results, folder: Path, *, has_report: bool) -> None:
    say(f"\n{verdict.headline(results)}", style="bold")
    say(" ".join(verdict.what_it_is(results)))
    say(" ".join([choice.reason(results), *choice.comparisons(results)]))
    for line in verdict.cautions(results):
        say(line, style="yellow")
    if weak := verdict.weak_labels(results):
        scores = verdict.listed([f"{label} ({score})" for label, score in weak.values()])
        say(f"The weakest {'labels by F1 are' if len(weak) > 1 else 'label by F1 is'} {scores}.")
    if results.promise:
        say(promise.headline(results.promise), style="bold")
        say(" ".join(promise.conclusions(results.promise)))
    elif review := " ".join(limits.without_a_promise(results)):
        say(review)
    terminal.show_next(verdict.next_steps(folder), None if has_report else folder)
