"""report.html: one page that needs no network."""

import base64
import hashlib
from collections import Counter
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

import jinja2

from uncttp.files import replacing
from uncttp.probing.categories import CATEGORIES
from uncttp.probing.probe import Row
from uncttp.reports import study
from uncttp.reports.agreement import agreement_tables
from uncttp.reports.export import export
from uncttp.reports.figures import probing_figures, shots_figures, svg
from uncttp.reports.tables import answer_table, evaluation_tables
from uncttp.reports.verdict import conclusions, headline
from uncttp.runs.examples import best_set

MAX_ROWS = 2000  # in the table of texts, over all runs


def write_report(folders: Sequence[Path], export_to: Path | None = None) -> Path:
    runs = study.load(folders)
    evaluation, answers, agreement = evaluation_tables(runs), answer_table(runs), list(agreement_tables(runs))
    probing, shots = probing_figures(runs), shots_figures(runs)
    script = (files("uncttp.reports") / "templates" / "search.js").read_text(encoding="utf-8")
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("uncttp.reports"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.globals.update(svg=svg, conclusions=conclusions, headline=headline, best_set=best_set)
    page = environment.get_template("page.html").render(
        runs=runs,
        evaluation=evaluation,
        answers=answers,
        agreement=agreement,
        probing=probing,
        shots=shots,
        texts=[(run, _some_rows(run, MAX_ROWS // len(runs))) for run in runs],
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    path = folders[0] / "report.html"
    with replacing(path) as scratch:
        scratch.write_bytes(page.encode())
    if export_to:
        export(export_to, [*evaluation, answers, *agreement], [*probing, *shots])
    return path


def _some_rows(run: study.Run, most: int) -> list[Row]:
    """All of a small run. Of a large one, the first of each category, so that rare ones are seen."""
    each = most if run.summary["instances"] <= most else max(1, most // (len(CATEGORIES) + 1))
    seen: Counter[str | None] = Counter()
    kept = []
    for row in run.folder.rows():
        seen[row.category] += 1
        if seen[row.category] <= each:
            kept.append(row)
    return kept
