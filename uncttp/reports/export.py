"""Tables and figures as files, for a paper."""

import re
from collections.abc import Iterable
from pathlib import Path

import altair as alt
from tabulate import tabulate

from uncttp.files import write_csv
from uncttp.reports.figures import Figure, svg
from uncttp.reports.tables import Table


def export(folder: Path, tables: Iterable[Table], figures: Iterable[Figure]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for table in tables:
        write_csv(folder / f"{table.name}.csv", table.header, table.rows)
        latex = tabulate(table.rows, table.header, "latex_booktabs", disable_numparse=True)
        # After the \\ that ends a row, LaTeX would read [ or * as an argument.
        latex = re.sub(r"(?m)^( *)(?=[\[*])", r"\1{}", latex)
        (folder / f"{table.name}.tex").write_text(latex + "\n", encoding="utf-8")
        (folder / f"{table.name}.md").write_text(markdown(table), encoding="utf-8")
    for figure in figures:
        (folder / f"{figure.name}.svg").write_text(svg(alt.concat(*figure.panels, columns=3)), encoding="utf-8")


def markdown(table: Table) -> str:
    header, *rows = (
        [re.sub(r"[\\`*_\[\]<>|&]", r"\\\g<0>", str(cell)) for cell in row] for row in [table.header, *table.rows]
    )
    return tabulate(rows, header, "github", disable_numparse=True) + "\n"
