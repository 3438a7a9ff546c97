"""Copying an embedding model, so that it runs without torch if it can."""

import shutil
from contextlib import suppress
from pathlib import Path

import msgspec
import numpy as np
from msgspec import Struct

from uncttp.classify.embedding import built_in, bundle
from uncttp.classify.embedding.encoder import SAMPLE_TEXT, Encoder
from uncttp.classify.embedding.models import BUILT_IN, folder_of
from uncttp.errors import InputError

# Any step that the plain BERT lacks, or another limit on the length, shows in one of these.
_TRIED = [SAMPLE_TEXT, "a", "  UPPER case,\tÄrger, 결제 & 😀 ", " ".join(map(str, range(9000)))]
_OTHER_FORMATS = (".*", "onnx", "openvino", "*.h5", "*.ot", "*.msgpack")


class _Config(Struct):
    num_attention_heads: int
    max_position_embeddings: int
    layer_norm_eps: float


class _Limit(Struct):
    max_seq_length: int | None = None
    model_max_length: float | None = None


def copy(model: str, place: Path) -> bool:
    """Whether the copy runs without torch. Any BERT does whose vectors are then the same."""
    if model in BUILT_IN:
        _copy_files(built_in.fetched(model), place)
        bundle.seal(place, BUILT_IN[model].settings)
        return True
    expected, source = Encoder(model, "").encode(_TRIED), folder_of(model)
    assert source
    with suppress(InputError, OSError, msgspec.DecodeError):
        _copy_files(source, place)
        for settings in [bundle.checked(source)] if bundle.is_bundle(source) else _possible_settings(source):
            if _gives(expected, built_in.BuiltInEncoder(place, settings)):
                bundle.seal(place, settings)
                return True
    shutil.rmtree(place, ignore_errors=True)
    shutil.copytree(source, place, ignore=shutil.ignore_patterns(*_OTHER_FORMATS), copy_function=shutil.copyfile)
    return False


def _copy_files(source: Path, place: Path) -> None:
    place.mkdir(parents=True)
    for name in bundle.FILES:
        shutil.copyfile(source / name, place / name)


def _possible_settings(folder: Path) -> list[bundle.Settings]:
    config = msgspec.json.decode((folder / "config.json").read_bytes(), type=_Config)
    longest = config.max_position_embeddings
    for file in filter(Path.is_file, (folder / "tokenizer_config.json", folder / "sentence_bert_config.json")):
        limit = msgspec.json.decode(file.read_bytes(), type=_Limit)
        longest = int(min(limit.max_seq_length or limit.model_max_length or longest, config.max_position_embeddings))
    heads, epsilon = config.num_attention_heads, config.layer_norm_eps
    return [bundle.Settings(longest=longest, heads=heads, epsilon=epsilon, by_first_token=one) for one in (False, True)]


def _gives(expected: np.ndarray, encoder: built_in.BuiltInEncoder) -> bool:
    try:
        found = encoder.encode(_TRIED)
    except Exception:  # it is no BERT after all, and fails in its own way
        return False
    return found.shape == expected.shape and bool(np.abs(found - expected).max() < 1e-4)
