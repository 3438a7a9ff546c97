"""Replies that are kept in memory, for a dry run, or for a service that must leave nothing on disk."""

from collections import OrderedDict
from collections.abc import Iterable, Iterator, Sequence

_OVERHEAD = 250  # bytes that Python takes for a row


class MemoryStore:
    """A `Store` that lasts as long as the object. It writes through to the one `behind` it.

    A row that it has found there is its own from then on, so a pass can read what the other has since dropped.
    """

    def __init__(self, behind: "MemoryStore | None" = None, most_bytes: float = float("inf")) -> None:
        self._behind, self._room = behind, most_bytes
        self._rows: OrderedDict[bytes, bytes] = OrderedDict()

    def copy(self) -> "MemoryStore":
        other = MemoryStore(self._behind, self._room)
        other._rows = self._rows.copy()
        return other

    def get(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        if self._behind:
            self._keep(self._behind.get(keys).items())
        return {key: value for key in keys if (value := self._rows.get(key)) is not None}

    def known(self, keys: Sequence[bytes]) -> set[bytes]:
        return set(self.get(keys))

    def is_empty(self) -> bool:
        return not self._rows and (not self._behind or self._behind.is_empty())

    def put(self, rows: Iterable[tuple[bytes, bytes]]) -> None:
        self._keep(rows := list(rows))
        if self._behind:
            self._behind.put(rows)

    def rows(self) -> Iterator[tuple[bytes, bytes | None, float]]:
        return ((key, value, 0.0) for key, value in self._rows.items())

    def delete(self, keys: Iterable[bytes]) -> None:
        for key in (keys := list(keys)):
            if key in self._rows:
                self._room += len(self._rows.pop(key)) + _OVERHEAD
        if self._behind:
            self._behind.delete(keys)

    def close(self) -> None:
        pass

    def _keep(self, rows: Iterable[tuple[bytes, bytes]]) -> None:
        """The oldest make way."""
        for key, value in rows:
            if key not in self._rows:
                self._rows[key] = value
                self._room -= len(value) + _OVERHEAD
        while self._room < 0:
            self._room += len(self._rows.popitem(last=False)[1]) + _OVERHEAD
