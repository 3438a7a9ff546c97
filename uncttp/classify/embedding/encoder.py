"""Sentence embeddings, which are cached like replies: by what the model holds, and not by its name."""

import hashlib
import logging
import unicodedata
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from functools import cache, cached_property
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from uncttp.classify.embedding import built_in, bundle
from uncttp.classify.embedding.models import BUILT_IN, NONE, Source, find, folder_of, is_repo, own_prefix
from uncttp.classify.embedding.passages import Vectors
from uncttp.engine.cache import Store
from uncttp.engine.providers.local.workers.devices import visible_gpus
from uncttp.errors import InputError, require
from uncttp.messages import option

log = logging.getLogger(__name__)

Model = Callable[[list[str], str], Any]  # from texts, and the prefix that goes before each, to unit vectors

FORMAT = 1
SAMPLE_TEXT = "The same model gives this sentence the same vector."
_CHUNK = 2048  # texts embedded between writes
_FEW = 50
_SAFE_RELEASE = 6  # of sentence-transformers: earlier ones import whatever code a model's settings name


class Encoder:
    """It keeps to the weights that it first found, whatever happens to their folder."""

    def __init__(self, model: str, prefix: str | None = None) -> None:
        """With no `prefix`, texts get the model's own. The model is fetched, and loaded, only once it is needed."""
        self.model, self._prefix = model, prefix

    @cached_property
    def source(self) -> Source:
        return find(self.model) or _fetch(self.model)

    @cached_property
    def prefix(self) -> str:
        return own_prefix(self.source.name) if self._prefix is None else self._prefix

    def encode(self, texts: Sequence[str]) -> Vectors:
        """Unit vectors."""
        model, normal = _load(self.source), [_normal(text) for text in texts]
        advice = f"Give {option('embedding_model')} a model that was made for sentence embeddings."
        try:
            found = model(normal, self.prefix)
        except Exception as error:  # the library loads any model, and then fails in that model's own way
            raise InputError(f"{self.model} cannot embed texts. {advice} It said: {_reason(error)}") from error
        if not np.isfinite(vectors := np.asarray(found, np.float32)).all():
            raise InputError(f"{self.model} gives vectors that are not numbers. {advice}")
        return vectors

    def embed(self, texts: Sequence[str], cache_folder: Path, *, quietly: bool = False) -> Vectors:
        """The same through the cache. The model is loaded only if a vector is missing."""
        keys = self._keys(texts)
        with closing(_store(cache_folder)) as store:
            known = store.known(keys)
            missing = list({key: text for key, text in zip(keys, texts, strict=True) if key not in known}.items())
            if len(missing) > _FEW and not quietly:
                log.info("Embedding %d texts with %s.", len(missing), self.model)
            for start in range(0, len(missing), _CHUNK):
                some = dict(missing[start : start + _CHUNK])
                vectors = self.encode(list(some.values()))
                store.put(zip(some, (vector.astype("<f4").tobytes() for vector in vectors), strict=True))
            found = store.get(keys)
        return np.stack([np.frombuffer(found[key], "<f4") for key in keys])

    def cached(self, texts: Sequence[str], cache_folder: Path) -> list[Vectors | None]:
        """For a dry run, which neither fetches nor loads the model."""
        if not (_folder(cache_folder).exists() and self._is_here):  # finding the model needs a slow import
            return [None] * len(texts)
        with closing(_store(cache_folder)) as store:
            found = store.get(keys := self._keys(texts))
        return [np.frombuffer(found[key], "<f4") if key in found else None for key in keys]

    @cached_property
    def _is_here(self) -> bool:
        return bool(find(self.model))

    def _keys(self, texts: Sequence[str]) -> list[bytes]:
        start = f"{self.source.content}\0{self.prefix}\0"
        return [hashlib.sha256((start + _normal(text)).encode()).digest() for text in texts]


def _normal(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def _store(cache_folder: Path) -> Store:
    return Store(_folder(cache_folder))


def _folder(cache_folder: Path) -> Path:
    return cache_folder / f"embeddings-v{FORMAT}"


def _fetch(name: str) -> Source:
    """The library knows which of a repo's files it needs, and fetches them as it loads them."""
    if name == NONE:
        raise InputError(f"This classifier reads embeddings, so {option('embedding_model')} cannot be {NONE}.")
    if name in BUILT_IN and not _has_a_gpu():
        built_in.fetched(name)
    elif is_repo(name) and not Path(name).is_dir():
        log.warning("Fetching the embedding model %s. This happens once.", name)
        _open(name)
    if not (source := find(name)):
        raise InputError(
            f"There is no embedding model in {name}. Give {option('embedding_model')} a model's folder, or a hub repo."
        )
    return source


@cache
def _load(source: Source) -> Model:
    if source.name in BUILT_IN and not _has_a_gpu():
        return _default(source.name)
    if source.is_folder and bundle.is_bundle(folder := Path(source.name)):
        return _without_torch(folder, bundle.checked(folder))
    if not source.is_folder:
        with suppress(InputError):  # a fetch that was cut short has left some files out
            return _open(source.name, revision=source.content, local_files_only=True)
        return _open(source.name, revision=source.content)
    model = _open(source.name, local_files_only=True)  # a folder's settings can name further repos
    if find(source.name) != source:
        raise InputError(f"The files in {source.name} changed while they were in use. Start again.")
    return model


def _default(name: str) -> Model:
    try:
        return _without_torch(built_in.fetched(name), BUILT_IN[name].settings)
    except InputError:
        # With no network, another commit may be all there is.
        if find_spec("sentence_transformers") and folder_of(name):
            return _open(name, local_files_only=True)
        raise


def _without_torch(folder: Path, settings: bundle.Settings) -> Model:
    model = built_in.BuiltInEncoder(folder, settings)
    return lambda texts, prefix: model.encode([prefix + text for text in texts])


def _has_a_gpu() -> bool:
    """One that sentence-transformers can use. torch is slow to import, so it is asked last."""
    if not (find_spec("sentence_transformers") and visible_gpus()):
        return False
    import torch

    return bool(torch.cuda.is_available())


def _open(name: str, **options: object) -> Model:
    require("sentence_transformers", "embed", "An embedding model other than the defaults")
    if int((installed := version("sentence-transformers")).partition(".")[0]) < _SAFE_RELEASE:
        raise InputError(
            f"sentence-transformers {installed} runs code that comes with a model, so uncttp does not use it. "
            f"Run: pip install 'sentence-transformers>={_SAFE_RELEASE}'"
        )
    from sentence_transformers import SentenceTransformer

    try:
        model = SentenceTransformer(name, trust_remote_code=False, **options)
    except Exception as error:  # the hub's client raises its HTTP library's errors as well as its own
        raise InputError(f"Cannot load the embedding model {name}: {_reason(error)}") from error
    return lambda texts, prefix: model.encode(
        texts, prompt=prefix or None, normalize_embeddings=True, show_progress_bar=False
    )


def _reason(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]
