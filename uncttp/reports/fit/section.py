"""A fit's part of the page: its card, its tables and its charts."""

from dataclasses import replace

from uncttp.errors import InputError
from uncttp.messages import command
from uncttp.reports.fit import choice, limits, mistakes, promise, tables, verdict
from uncttp.reports.fit.confidence_figures import confidence_figures
from uncttp.reports.fit.quality_figure import quality_figure
from uncttp.store.run import Run


class FitSection:
    def __init__(self, run: Run, number: int, fits: int) -> None:
        """It is one of so many `fits`, which share the page's room for texts."""
        if not (results := run.results):
            raise InputError(f"{run.path} has no results yet. Go on with {command('resume', run.path)}")
        self.run, self.results, self.name = run, results, f"fit-{number}"
        wrong = mistakes.Mistakes(run.result_files[0], self.name)

        self.headline, self.what_it_is = verdict.headline(results), list(verdict.what_it_is(results))
        self.why, self.cautions = choice.reason(results), list(verdict.cautions(results))
        self.comparisons = [*choice.comparisons(results), *choice.outscored(results)]
        if results.winner.category and run.summary:  # its examples come from the probe
            self.cautions += filter(None, [run.categorised.noise, run.categorised.says_nothing])
        weak = verdict.weak_labels(results).items()
        self.weak = [(wrong.of_label(shown, label), score) for label, (shown, score) in weak]
        self.promise = results.promise and promise.headline(results.promise)
        self.review = list(
            promise.conclusions(results.promise) if results.promise else limits.without_a_promise(results)
        )
        self.details = [*verdict.details(results, run.manifest.data["train"].rows), *results.notes]
        self.steps = verdict.next_steps(run.path)

        general = (tables.methods(results), tables.contest(results), limits.table(results))
        own = (wrong.per_label(), wrong.confusions(), wrong.texts(mistakes.MAX_ROWS // fits))
        named = (replace(one, name=f"{self.name}-{one.name}") for one in general)
        self.tables = [replace(one, about={"run": run.title}) for one in (*named, *own)]
        self.methods, self.contest, self.limits, self.per_label, self.confusions, self.mistakes = self.tables
        self.chart = quality_figure(results, f"{self.name}-quality", run.title)
        self.confidence = confidence_figures(results, self.name)
