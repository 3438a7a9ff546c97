"""The last screens of probe, evaluate and run: the answer, and the next step. The report has the rest."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from uncttp.probing.summary import Summary
from uncttp.probing.ttp_summary import TtpSummary
from uncttp.reports import terminal
from uncttp.reports.console import say, shell
from uncttp.reports.overview import BEST, PICKED, picked, standings
from uncttp.reports.verdict import advice, conclusions, in_words, mean_and_std, percent, random_share, wavering
from uncttp.stats.results import PRIMARY, YARDSTICK, ZERO_SHOT, MethodResult, Results
from uncttp.store.folder import EXAMPLES
from uncttp.store.run import Run
from uncttp.tables import NO_VALUE, Table, words

_MOST_METHODS, _MOST_RUNS = 5, 10


def show_run(run: Run, *, has_report: bool) -> None:
    if not (summary := run.summary):
        return
    results = run.results if summary.complete else None
    if results and results.methods:
        _show_results(results)
        for said in _probe_trouble(summary):
            say(said, style="yellow")
        has_examples = (run.path / EXAMPLES).exists()
        steps = (
            {"label new texts": shell("predict", run.path, "FILE")} if has_examples else _selecting(results, run.path)
        )
    else:
        _show_probe(summary)
        steps = _after_a_probe(run)
    if summary.complete:
        terminal.show_next(steps, None if has_report else run.path)


def show_evaluation(results: Results, folder: Path) -> None:
    _show_results(results)
    terminal.show_next(_selecting(results, folder) if results.model == results.examples_from else {}, folder)


def show_grid(runs: Sequence[Run], folder: Path, *, has_report: bool) -> None:
    best = [(run, pick) for run, pick, is_best in standings(runs) if is_best and pick]
    steps = {}
    if len(best) == 1:
        ((run, pick),) = best
        scored = f"{percent(pick.on_test[0])}% on {pick.on_test[1]:,} test texts"
        say(f"\nThe best run on validation is {run.title}. Its {pick.tested.method} prompt got {scored}.", style="bold")
        if (run.path / EXAMPLES).exists():
            steps["label new texts"] = shell("predict", run.path, "FILE")
    terminal.show(grid_table(runs))
    terminal.show_next(steps, None if has_report else folder)


def grid_table(runs: Sequence[Run]) -> Table:
    """Of a large grid, the best run of each data set is kept first."""
    every = standings(runs)
    kept = {one.run for one in sorted(every, key=lambda one: not one.is_best)[:_MOST_RUNS]}
    rows = [[run.title + BEST * is_best, *picked(pick)] for run, pick, is_best in every if run in kept]
    caption = f"These are {len(rows)} of {len(every):,} runs. The report has all." * (len(rows) < len(every))
    return Table("Each run's best prompt, and its percent right", ["run", *PICKED], rows, caption)


def _selecting(results: Results, folder: Path) -> dict[str, str]:
    return {"write the best prompt": shell("select", folder)} if results.best_set() else {}


def _after_a_probe(run: Run) -> dict[str, str]:
    if isinstance(run.summary, TtpSummary) and not run.summary.says_nothing:
        return {"try them as examples": shell("evaluate", run.path, validation="FILE", test="FILE")}
    if not run.protocol.labelled and (ranked := run.protocol.ranking(())):
        line = shell("fit", run.path / ranked.file, test="FILE", skip_invalid=True, out="FOLDER")
        return {"fit, once you have labelled the first rows": line}
    return {}


def _show_probe(summary: Summary) -> None:
    if isinstance(summary, TtpSummary) and summary.categorised:
        say(f"\n{wavering(summary)}", style="bold")
        rates = (f"{share:.1%} given {words(setting)}" for setting, share in summary.accuracy.items())
        say(f"Its accuracy is {', '.join(rates)}.")
    else:
        say(f"\n{summary.instances:,} texts were probed.", style="bold")
    for said in _probe_trouble(summary):
        say(said, style="yellow")
    for table in summary.tables():
        terminal.show(table)


def _probe_trouble(summary: Summary) -> Iterator[str]:
    counts = {
        "had a reply that named no label": summary.failed,
        "were rejected": summary.rejected,
        "have no reply yet": summary.errors,
    }
    if listed := [f"{count:,} {what}" for what, count in counts.items() if count]:
        yield f"Of the {summary.instances:,} probed texts, {', '.join(listed)}."
    if summary.cut_off:
        yield f"{summary.cut_off:,} replies were cut off by the token cap."


def _show_results(results: Results) -> None:
    if (best := results.best_set()) and best.tested.method != ZERO_SHOT:
        say(
            f"\nThe best examples on validation are from {best.tested.method}, {best.tested.shots}-shot. They scored "
            f"{percent(best.on_test[0])}% on {best.on_test[1]:,} test texts.",
            style="bold",
        )
    for line in advice(results):
        say(line, style="bold")
    if said := " ".join(conclusions(results)):
        say(said)
    shown = _worth_showing(results)
    rows = [
        (r.title, r.shots, mean_and_std(r), NO_VALUE if r.contender == YARDSTICK else in_words(r.vs_random))
        for r in shown
    ]
    title = f"Test accuracy of {results.model} on {shown[0].texts:,} texts: mean (std) over the example sets"
    more = f"These are {len(rows)} of {len(results.methods)} results. The report has all."
    header = ["method", "shots", "accuracy", "against random, in points"]
    terminal.show(Table(title, header, rows, more * (len(rows) < len(results.methods))))
    counts = {
        "replies named no label, and count as wrong": sum(result.failed for result in shown),
        "calls were rejected, and are left out": sum(result.rejected for result in shown),
        "calls got no reply, and are left out": sum(result.errors for result in shown),
    }
    notes = [f"{count:,} {what}." for what, count in counts.items() if count]
    topped_up = (result for result in shown if any(result.topped_up) and result is not results.primary)
    notes += [f"In {result.method}, {sum(result.topped_up):,} {random_share(result)}." for result in topped_up]
    if notes:
        say(" ".join(notes), style="dim")


def _worth_showing(results: Results) -> list[MethodResult]:
    """The yardsticks, the paper's method and the one that was chosen, and then the highest scores."""
    best, primary = results.best_set(), results.primary
    shots = primary.shots if primary else min(filter(None, (one.shots for one in results.methods)), default=0)
    wanted = {(ZERO_SHOT, 0), (YARDSTICK, shots), (PRIMARY, shots), best and best.tested.key}
    kept = sorted(results.methods, key=lambda one: (one.key not in wanted, -one.mean))[:_MOST_METHODS]
    return sorted(kept, key=lambda one: -one.mean)
