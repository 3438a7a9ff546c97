"""What a model's folder holds, apart from how it happens to be saved."""

import hashlib
import json
import math
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
from msgspec import Struct

from uncttp.engine.providers.local.hf.folder import read_settings, settings_in, weights_in
from uncttp.errors import InputError
from uncttp.hashes import remembered, remembered_sha256
from uncttp.messages import visible

_LONGEST_HEADER = 10**8  # as in the safetensors library
_CHUNK = 2**24
# transformers notes these when it saves a model. None of them changes what the model computes.
_BOOKKEEPING = {"transformers_version", "_name_or_path", "name_or_path", "is_local", "local_files_only", "use_cache"}


class _Tensor(Struct):
    dtype: str
    shape: list[int]
    data_offsets: tuple[int, int]


def content_hash(folder: Path) -> str:
    """It has a part each for the weights, the settings and the tokenizer, so that two show where they differ."""
    parts: dict[str, list[str]] = {"weights": [], "settings": [], "tokenizer": []}
    try:
        for path in weights_in(folder):
            parts["weights"] += remembered(path, ".tensors-1", _tensor_hashes).splitlines()
        for path in settings_in(folder):
            part = "settings" if path.name in ("config.json", "generation_config.json") else "tokenizer"
            content = _essence(path) if path.name.endswith("config.json") else remembered_sha256(path)
            parts[part].append(f"{path.name} {content}")
    except OSError as error:
        raise InputError(f"Cannot read the model in {folder}: {error}") from error
    hashes = {name: hashlib.sha256("\n".join(sorted(lines)).encode()).hexdigest() for name, lines in parts.items()}
    return ",".join(f"{name}={digest[:20]}" for name, digest in hashes.items())


def _essence(path: Path) -> str:
    settings: dict[str, Any] = read_settings(path)
    if path.name == "generation_config.json":  # its way of sampling is not used
        return json.dumps(settings.get("eos_token_id"))
    return json.dumps({key: value for key, value in settings.items() if key not in _BOOKKEEPING}, sort_keys=True)


def _tensor_hashes(path: Path) -> str:
    """A line for each tensor, so that it does not matter how they are spread over files."""
    lines = []
    with path.open("rb") as file:
        tensors, start = _header(file, path), file.tell()
        for name, tensor in sorted(tensors.items(), key=lambda entry: entry[1].data_offsets):
            first, end = tensor.data_offsets
            digest = hashlib.sha256(msgspec.json.encode([name, tensor.dtype, tensor.shape]))
            file.seek(start + first)
            for at in range(first, end, _CHUNK):
                digest.update(file.read(min(_CHUNK, end - at)))
            lines.append(digest.hexdigest())
    return "\n".join(lines)


def parameter_count(folder: Path) -> int:
    count = 0
    for path in weights_in(folder):
        with path.open("rb") as file:
            count += sum(math.prod(tensor.shape) for tensor in _header(file, path).values())
    return count


def _header(file: BinaryIO, path: Path) -> dict[str, _Tensor]:
    """A safetensors file has the length of its header, that header as JSON, and then the tensors."""
    try:
        length = min(int.from_bytes(file.read(8), "little"), _LONGEST_HEADER)
        entries = msgspec.json.decode(file.read(length), type=dict[str, dict[str, Any]])
        tensors = {name: msgspec.convert(one, _Tensor) for name, one in entries.items() if name != "__metadata__"}
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"{path} is damaged: {visible(str(error))}. Copy or pull it again.") from error
    size = path.stat().st_size - file.tell()
    if not all(0 <= first <= end <= size for first, end in (tensor.data_offsets for tensor in tensors.values())):
        raise InputError(f"{path} is cut short. Copy or pull it again.")
    return tensors
