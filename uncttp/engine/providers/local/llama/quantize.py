"""Smaller copies of a GGUF, with 8 or 4 bits for a weight."""

import ctypes
import logging
from pathlib import Path

from filelock import FileLock

from uncttp.engine.providers.local.llama.models import content_hash, pull
from uncttp.errors import InputError, require
from uncttp.files import default_cache, replacing

log = logging.getLogger(__name__)

FORMATS = ("q8_0", "q4_0")


def checked_format(given: str) -> str:
    if (kind := given.strip().lower()) not in FORMATS:
        raise InputError(f"A weight format is {' or '.join(FORMATS)}, not '{given}'.")
    return kind


def quantized(name: str, given: str) -> Path:
    """The copy is made once. It is named by its source's content, so a changed source gets another."""
    kind = checked_format(given)
    require("llama_cpp", "local", "Quantizing a model")
    source = pull(name)
    target = default_cache() / "models" / f"{source.stem.removesuffix('-bf16')}-{content_hash(source)[:8]}-{kind}.gguf"
    target.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(target.with_suffix(".lock")):
        if not target.exists():
            log.info("Quantizing %s to %s. This happens once.", source.name, kind.upper())
            with replacing(target) as scratch:
                _quantize(source, scratch, kind)
    return target


def _quantize(source: Path, target: Path, kind: str) -> None:
    import llama_cpp as llama

    from uncttp.engine.providers.local.llama.model import last_errors, start

    start()
    parameters = llama.llama_model_quantize_default_params()
    parameters.ftype = getattr(llama, f"LLAMA_FTYPE_MOSTLY_{kind.upper()}")
    if llama.llama_model_quantize(bytes(source), bytes(target), ctypes.byref(parameters)):
        raise InputError(f"Cannot quantize {source.name}. It must have weights of 16 or 32 bits: {last_errors()}")
