"""The distinct texts of a file. They stay on disk, and are known by their numbers."""

import hashlib
import unicodedata
from array import array
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal, get_args

import msgspec
import numpy as np
from numpy.typing import NDArray

from uncttp.data.task import Instance
from uncttp.errors import InputError
from uncttp.teaching.pupil import Places

_KEY = 16  # bytes, of which each draw has four
Draw = Literal["shown", "pool", "first sample", "second sample"]


def _key(text: Instance, seed: int) -> bytes:
    """Equal where the prompts are. Texts that differ even in case may get different answers."""
    written = "\0".join(text.fields.values()) if text.fields else text.text
    return hashlib.blake2b(
        unicodedata.normalize("NFC", written).encode(), digest_size=_KEY, salt=seed.to_bytes(8)
    ).digest()


class Pile:
    """Texts are numbered by their hashes, so the order of the file's rows changes nothing."""

    def __init__(self, path: Path, seed: int) -> None:
        self._path, self._seed, self._decode = path, seed, msgspec.json.Decoder(Instance).decode
        keys, starts, ids, characters = bytearray(), array("q", [0]), array("q"), 0
        try:
            with path.open("rb") as file:
                for line in file:
                    text = self._decode(line)
                    keys += _key(text, seed)
                    ids.append(text.id)
                    starts.append(starts[-1] + len(line))
                    characters += len(text.text)
        except (FileNotFoundError, msgspec.DecodeError) as error:
            raise InputError(f"{path} is missing or damaged ({error}). Give the label command again.") from error
        self._keys, first, self.text_of_row, self.rows = np.unique(
            np.frombuffer(keys, f"S{_KEY}"), return_index=True, return_inverse=True, return_counts=True
        )
        self._starts, self.ids = np.array(starts)[first], np.array(ids)
        self.mean_length = characters / len(ids)

    def __len__(self) -> int:
        return len(self.rows)

    def texts(self, numbers: Places) -> Iterator[Instance]:
        with self._path.open("rb") as file:
            for number in numbers:
                file.seek(self._starts[number])
                yield self._decode(file.readline())

    def numbers_of(self, texts: Sequence[Instance]) -> Places:
        """-1 for one that is not here."""
        keys = np.array([_key(text, self._seed) for text in texts], self._keys.dtype)
        found = np.searchsorted(self._keys, keys).clip(max=len(self) - 1)
        return np.where(self._keys[found] == keys, found, -1)

    def chance(self, purpose: str) -> np.random.Generator:
        """Each purpose has a stream of its own."""
        return np.random.default_rng([self._seed, *hashlib.sha256(purpose.encode()).digest()])

    def lots(self, draw: Draw) -> NDArray[np.float64]:
        """As if each row drew a lot from 0 to 1, and a text had the lowest of its rows' lots.

        They come from the texts' hashes. So a file that has grown draws much the same texts, whose replies are cached.
        """
        words = self._keys.view(">u4").reshape(len(self), -1)[:, get_args(Draw).index(draw)]
        return np.asarray(-np.expm1(np.log1p(-(words + 0.5) / 2**32) / self.rows))

    def sample_lots(self, attempt: int) -> NDArray[np.float64]:
        return self.lots("second sample" if attempt else "first sample")
