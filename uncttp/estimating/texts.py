"""scikit-learn's X, as the cells of each row."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from uncttp.errors import InputError

TEXT = "text"  # the name of a row's one text


def rows_of(given: Any, text_columns: Sequence[str], group_column: str | None = None) -> list[dict[str, Any]]:
    """The texts of several columns keep their names. A frame's `group_column` is no text, and is not needed."""
    names = [str(name) for name in getattr(given, "columns", ())]
    if missing := [name for name in text_columns if name not in names and (names or len(text_columns) > 1)]:
        raise InputError(f"X has no column '{missing[0]}' (`text_column`). Give a frame that has it.")
    table = _table(given)
    if names and text_columns:
        places = [names.index(name) for name in text_columns]
    else:
        places = [at for at in range(table.shape[1]) if not names or names[at] != group_column]
        if len(places) != 1:
            raise InputError(
                f"X has {len(places)} columns, and must have one, of texts. Give the texts as they are, with no "
                "vectorizer before this step, or name a frame's columns with `text_column`."
            )
    keys = text_columns if len(places) > 1 else [TEXT]
    cells = enumerate(table[:, places].tolist())
    return [{key: _text(cell, row) for key, cell in zip(keys, some, strict=True)} for row, some in cells]


def groups_of(given: Any, group_column: str) -> list[str | None]:
    names = [str(name) for name in getattr(given, "columns", ())]
    if group_column not in names:
        raise InputError(f"X has no column '{group_column}' (`group_column`). Give a frame that has it.")
    cells = _table(given)[:, names.index(group_column)].tolist()
    return [None if str(cell) in ("None", "nan", "<NA>", "NaT") else str(cell) for cell in cells]


def is_empty(row: Mapping[str, Any]) -> bool:
    return not any(text.strip() for text in row.values())


def _table(given: Any) -> Any:
    if isinstance(given, str | bytes):
        raise InputError("X is a single string. Give a list of texts, also for one.")
    if sparse.issparse(given):
        raise InputError("X is a sparse matrix. Give the texts as they are, with no vectorizer before this step.")
    if not hasattr(given, "__array__") and hasattr(given, "__iter__") and not isinstance(given, Mapping):
        given = list(given)
    table = np.asarray(given, dtype=object)  # an array of strings would give every text the room of the longest
    if table.ndim not in (1, 2):
        raise InputError("X must be a list, an array, a Series or a frame of texts.")
    return table[:, None] if table.ndim == 1 else table


def _text(cell: object, row: int) -> str:
    if not isinstance(cell, str):
        raise InputError(
            f"X must hold strings, and row {row} has {cell!r:.40}. For a text that is missing (NaN), give ''."
        )
    return str(cell)  # and not NumPy's kind of string
