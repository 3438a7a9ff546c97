"""report.html: one page that needs no network."""

import base64
import hashlib
from collections.abc import Mapping, Sequence
from functools import partial
from importlib.resources import files
from pathlib import Path

import jinja2

from uncttp.messages import visible
from uncttp.outputs import write_text
from uncttp.reports.agreement import agreement_tables
from uncttp.reports.console import shell
from uncttp.reports.drawing import Drawing
from uncttp.reports.experiment.texts import probed_texts
from uncttp.reports.export import export
from uncttp.reports.figures import probing_figures, shots_figures, svg
from uncttp.reports.fit.paired import paired_fit_tables
from uncttp.reports.fit.section import FitSection
from uncttp.reports.label.section import LabelSection
from uncttp.reports.listing import excerpt
from uncttp.reports.overview import anchor, by_kind, fit_overview, overview, told_apart
from uncttp.reports.paired import paired_tables
from uncttp.reports.ranked_section import RankedSection
from uncttp.reports.signal_table import Rank, signal_table
from uncttp.reports.tables import answer_table, evaluation_tables
from uncttp.reports.verdict import advice, conclusions, headline, wavering
from uncttp.store.manifest import LABEL
from uncttp.store.run import Run
from uncttp.tables import Table


def write_report(
    runs: Sequence[Run], path: Path, export_to: Path | None, own: Mapping[Run, Sequence[Table]], rank: Rank
) -> Path:
    """Fits come first. One that probed a sample is also among the runs whose probes are shown.

    `own` has the tables of runs whose kind has no part of its own here.
    """
    every = told_apart(runs)
    fitted, experiments, uncategorised = by_kind(every)
    fits = [FitSection(run, number, len(fitted)) for number, run in enumerate(every, 1) if run in fitted]
    rankings = [RankedSection(run, number) for number, run in enumerate(every, 1) if run in uncategorised]
    labelled = [LabelSection(run, number) for number, run in enumerate(every, 1) if run.manifest.kind == LABEL]
    runs = [run for run in every if run in experiments or (run in fitted and run.summary and run.summary.instances)]
    signals = signal_table(runs, rank)
    evaluation, answers, agreement = evaluation_tables(experiments), answer_table(runs), list(agreement_tables(runs))
    probing, shots, drawing = probing_figures(runs), shots_figures(experiments), Drawing()
    paired = [*paired_fit_tables(fitted), *paired_tables(every)]
    script = (files("uncttp.reports") / "templates" / "tables.js").read_text(encoding="utf-8")
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("uncttp.reports"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
        finalize=_printable,
    )
    environment.globals.update(svg=partial(svg, drawing=drawing), anchor=anchor, shell=shell, excerpt=excerpt)
    environment.globals.update(conclusions=conclusions, headline=headline, advice=advice, wavering=wavering)
    page = environment.get_template("page.html").render(
        every=every,
        fits=fits,
        rankings=rankings,
        labellings=labelled,
        cards={run: own[run] for run in every if own[run]},
        experiments=experiments,
        runs=runs,
        evaluation=evaluation,
        answers=answers,
        signals=signals,
        agreement=agreement,
        paired=paired,
        overview=overview(experiments),
        fit_overview=fit_overview(fitted),
        settings=answers.header[2:],
        probing=probing,
        shots=shots,
        texts=probed_texts(runs),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    write_text(path, page)
    if export_to:
        tables = [
            overview(experiments),
            *evaluation,
            signals,
            answers,
            *agreement,
            *paired,
            *(table for run in every for table in own[run]),
            *(table for fit in fits for table in fit.tables),
            *(table for ranking in rankings for table in ranking.tables),
            *(one.table for one in labelled),
        ]
        figures = [*probing, *shots, *(figure for fit in fits for figure in (fit.chart, *fit.confidence))]
        figures += [figure for one in labelled for figure in (one.agreement, one.shares)]
        export(export_to, [table for table in tables if table.rows], figures, [run.title for run in every], drawing)
    return path


def _printable(value: object) -> object:
    """A character that would hide or reorder the text around it is spelt out. Our own markup stays as it is."""
    return value if hasattr(value, "__html__") else visible(value)
