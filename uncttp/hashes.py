"""What is slow to find out about a large file, such as the hash of a model's weights, is found out once."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from uncttp.files import default_cache, replacing, sha256


def remembered_sha256(path: Path) -> str:
    return remembered(path, "", sha256)


def remembered(path: Path, question: str, answer: Callable[[Path], str]) -> str:
    """For as long as the file is untouched. `question` is a suffix for a file's name, and stands for `answer`."""
    stat = path.stat()
    stamp = f"{path}\0{stat.st_size}\0{stat.st_mtime_ns}\0{stat.st_ctime_ns}"
    memo = default_cache() / "hashes" / (hashlib.sha256(stamp.encode()).hexdigest() + question)
    with suppress(OSError):
        return memo.read_text()
    found = answer(path)
    with suppress(OSError), replacing(memo) as scratch:  # a service may have no folder that it can write to
        scratch.write_text(found)
    return found
