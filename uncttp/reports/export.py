"""Tables and figures as files, for a paper. Each names the models and data sets that it is of."""

import re
from collections.abc import Iterable, Sequence
from itertools import count, zip_longest
from pathlib import Path

import altair as alt
from tabulate import tabulate

from uncttp.outputs import output, write_csv, write_text
from uncttp.reports.drawing import Drawing
from uncttp.reports.figures import Figure, svg
from uncttp.tables import NO_VALUE, Table

_DIGITS = re.compile(r"(?<![\d.,])\d[\d,]*(?<!,)")  # a number's whole part
_TEX = {char: f"\\{char}" for char in "&%$#_{}"} | {NO_VALUE: "--", "\\": r"\textbackslash{}", "|": r"\textbar{}"}
_TEX |= {"^": r"\^{}", "~": r"\textasciitilde{}", "<": r"\textless{}", ">": r"\textgreater{}", "\n": " "}


def export(
    folder: Path, tables: Iterable[Table], figures: Iterable[Figure], titles: Sequence[str], drawing: Drawing
) -> None:
    """`titles` are those of the runs."""
    for table in tables:
        with output(folder / f"{table.name}.csv") as scratch:
            write_csv(scratch, [*table.header, *table.about], ([*row, *table.about.values()] for row in table.rows))
        title = table.title if any(one in table.title for one in titles) else f"{table.title}: {'; '.join(titles)}"
        write_text(folder / f"{table.name}.tex", latex(table, title))
        write_text(folder / f"{table.name}.md", markdown(table, title))
    for figure in figures:
        chart = alt.concat(*figure.panels, columns=3, title=figure.title)
        write_text(folder / f"{figure.name}.svg", svg(chart, drawing))


def markdown(table: Table, title: str) -> str:
    (title, caption), header, *rows = (
        [re.sub(r"[\\`*_\[\]<>|&]", r"\\\g<0>", str(cell)) for cell in row]
        for row in [(title, table.caption), table.header, *table.rows]
    )
    return f"{tabulate(rows, header, 'github', disable_numparse=True)}\n\n**{title}.** {caption}\n"


def latex(table: Table, title: str) -> str:
    """It needs the booktabs package."""
    columns = [_column([str(row[index]) for row in table.rows]) for index in range(len(table.header))]
    # After the \\ that ends a row, LaTeX would read [ or * as an argument.
    rows = [re.sub(r"^(?=[\[*])", "{}", " & ".join(row)) + r" \\" for row in zip(*(c for _, c in columns), strict=True)]
    caption = f"{title}. {table.caption}"
    lines = [
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{_escaped(caption)}}}",
        rf"\label{{tab:{table.name}}}",
        rf"\begin{{tabular}}{{{''.join(alignment for alignment, _ in columns)}}}",
        r"\toprule",
        " & ".join(map(_escaped, table.header)) + r" \\",
        r"\midrule",
        *rows,
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _escaped(text: str) -> str:
    return "".join(_TEX.get(char, char) for char in text)


def _column(cells: Sequence[str]) -> tuple[str, list[str]]:
    """Its alignment, and its cells. In a column such as 66.7 (5.1), each number is padded to the widest."""
    values = [cell for cell in cells if cell not in ("", NO_VALUE)]
    if not values or not all(re.match(r"(< )?\d", value) for value in values):
        return "l", list(map(_escaped, cells))
    shapes = {_DIGITS.sub("0", re.sub(r"\.\d+|< ", "", value)) for value in values}
    widest = [max(places, key=len) for places in zip_longest(*map(_DIGITS.findall, values), fillvalue="")]

    def padded(cell: str) -> str:
        place = count()

        def pad(number: re.Match[str]) -> str:
            index = next(place)
            missing = widest[index][: len(widest[index]) - len(number[0])]
            return rf"\phantom{{{missing}}}{number[0]}" if missing and (index or len(shapes) > 1) else number[0]

        return _DIGITS.sub(pad, _escaped(cell))

    return "r" if len(shapes) == 1 else "l", list(map(padded, cells))
