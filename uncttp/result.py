"""What every function of the API returns."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any


class Result:
    """A `summary`, and rows: iterate over it for dicts, or turn it into a frame.

    `path` is the folder or file that was written, if any. A result can stand for that path in other calls.
    """

    def __init__(
        self,
        path: Path | None,
        summary: dict[str, Any],
        rows: Callable[[], Iterable[dict[str, Any]]] = tuple,
        evaluation: Callable[[], "Result"] = lambda: Result(None, {}),
    ) -> None:
        self.path = path
        self.summary = summary
        self._rows = rows
        self._evaluation = evaluation

    @property
    def evaluation(self) -> "Result":
        """For a run: all that its evaluations have found, with a row for each method."""
        return self._evaluation()

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return iter(self._rows())

    def __fspath__(self) -> str:
        if self.path is None:
            raise TypeError("This result was not written anywhere.")
        return str(self.path)

    def __repr__(self) -> str:
        figures = [f"{key}={value!r}" for key, value in self.summary.items() if not isinstance(value, dict | list)]
        return f"Result({', '.join([str(self.path), *figures])})"

    def to_pandas(self) -> Any:
        """Nested fields become columns such as `answers.no_label`."""
        import pandas

        return pandas.json_normalize(list(self))

    def to_polars(self) -> Any:
        import polars

        return polars.json_normalize(list(self), infer_schema_length=None)
