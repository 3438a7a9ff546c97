"""What a dry run has counted, so that it counts no call twice."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field


@dataclass
class Counted:
    """`Failures` in memory, for a dry run that counts only samples. A copy lets it go on in several ways."""

    _values: dict[bytes, bytes] = field(default_factory=dict)

    def copy(self) -> "Counted":
        return Counted(self._values.copy())

    def get(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        return {key: self._values[key] for key in self.known(keys)}

    def known(self, keys: Sequence[bytes]) -> set[bytes]:
        return self._values.keys() & keys

    def put(self, rows: Iterable[tuple[bytes, bytes]]) -> None:
        for key, value in rows:
            self._values.setdefault(key, value)

    def rows(self) -> Iterator[tuple[bytes, bytes, float]]:
        return ((key, value, 0.0) for key, value in self._values.items())

    def delete(self, keys: Iterable[bytes]) -> None:
        for key in keys:
            self._values.pop(key, None)

    def close(self) -> None:
        pass
