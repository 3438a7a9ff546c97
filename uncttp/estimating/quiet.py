"""Collecting a fit's warnings, which a search over many fits would else print many times."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_collector: ContextVar["_Collector | None"] = ContextVar("collector", default=None)


class _Collector(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.notes: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        if _collector.get() is self:  # other threads may be fitting too
            self.notes.append(record.getMessage())


@contextmanager
def collected_warnings() -> Iterator[list[str]]:
    """Python prints a warning only if no handler takes it. A program that has set up logging still gets them."""
    logger, token = logging.getLogger("uncttp"), _collector.set(handler := _Collector())
    logger.addHandler(handler)
    try:
        yield handler.notes
    finally:
        logger.removeHandler(handler)
        _collector.reset(token)
