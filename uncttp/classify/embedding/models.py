"""What can be known of an embedding model without loading it: where it is, what it holds, and what prefix it wants.

A model is named by a folder, or by a repo on the Hugging Face hub. Nothing here uses the network.
"""

import hashlib
import os
import re
from contextlib import suppress
from pathlib import Path, PureWindowsPath

import msgspec
from msgspec import Struct

from uncttp.classify.embedding import bundle
from uncttp.classify.embedding.bundle import FILES, Settings
from uncttp.errors import InputError
from uncttp.files import as_path
from uncttp.hashes import remembered_sha256


class BuiltIn(Struct, frozen=True):
    """A default model, which the plain install runs."""

    commit: str  # of its repo, under which its vectors are cached
    megabytes: int
    settings: Settings


# As names of a model: the default that suits the texts, and none, so that texts are known by their words alone.
AUTO, NONE = "auto", "none"
ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
SECOND = (
    "intfloat/e5-small-v2"  # for English too. It is slower, and hears tone and style, where the first hears topics.
)
BUILT_IN = {
    ENGLISH: BuiltIn("1110a243fdf4706b3f48f1d95db1a4f5529b4d41", 90, Settings(longest=256)),
    MULTILINGUAL: BuiltIn("e8f8c211226b894fcb81acc59f3b34ba3efd5f42", 480, Settings(longest=128)),
    SECOND: BuiltIn("ffb93f3bd4047442299a41ebb6fa998a38507c52", 130, Settings(longest=512)),
}

_REPO = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*")
_SETTINGS = ("modules.json", "config.json")  # every model has one of the two
# These families name their prefix only in the prose of their cards.
_UNDECLARED = {
    re.compile(r"\be5-(small|base|large)\b(?!.*instruct)", re.IGNORECASE): "query: ",
    re.compile(r"\bnomic-embed-text\b", re.IGNORECASE): "classification: ",
}


class Source(Struct, frozen=True):
    """A model that is on this machine."""

    name: str  # an absolute path, or a repo in full
    content: str  # a hash of the folder's files, or the repo's commit
    is_folder: bool


class _Prompts(Struct):
    prompts: dict[str, str | None] = {}
    default_prompt_name: str | None = None


def settled(name: str) -> str:
    """A folder by its absolute path, so that the name means the same from anywhere."""
    if name.strip().lower() in (AUTO, NONE):
        return name.strip().lower()
    return os.path.abspath(as_path(name)) if as_path(name).is_dir() or not is_repo(name) else name  # noqa: PTH100


def is_repo(name: str) -> bool:
    return bool(_REPO.fullmatch(name))


def is_at_hand(name: str) -> bool:
    """Whether a stored file may have this model used. Windows would connect to the host of a share to look for it."""
    return name in BUILT_IN or (not PureWindowsPath(name).drive.startswith("\\\\") and bool(_locate(name)))


def find(name: str) -> Source | None:
    """None if it is not on this machine."""
    if name in BUILT_IN:
        return Source(name, BUILT_IN[name].commit, False) if own_folder(name) or folder_of(name) else None
    if not (found := _locate(name)):
        return None
    repo, folder = found
    if not repo and bundle.is_bundle(folder):
        return Source(str(folder), hashlib.sha256(msgspec.json.encode(bundle.record_of(folder))).hexdigest(), True)
    return Source(repo, folder.name, False) if repo else Source(str(folder), _hash(folder), True)


def folder_of(name: str) -> Path | None:
    """Where sentence-transformers would find it."""
    return found[1] if (found := _locate(name)) else None


def own_folder(name: str) -> Path | None:
    """That of a default model, unless a file is missing."""
    weights, tokenizer = (own_file(name, file) for file in FILES)
    return tokenizer and weights and weights.parent


def own_file(name: str, file: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    found = try_to_load_from_cache(name, file, revision=BUILT_IN[name].commit)
    return Path(found) if isinstance(found, str) else None


def content_of(name: str | None) -> str | None:
    source = find(name) if name else None
    return source.content if source else None


def folder_hash(name: str) -> str | None:
    """None for a repo, which its name stands for in a run's results."""
    source = None if name in BUILT_IN else find(name)
    return source.content if source and source.is_folder else None


def own_prefix(name: str) -> str:
    """What must go before a text that is compared with others of its kind, and that the library does not add itself."""
    folder = None if name in BUILT_IN else folder_of(name)
    declared, title = _Prompts(), ""
    if folder:
        with suppress(OSError, msgspec.DecodeError):
            declared = msgspec.json.decode((folder / "config_sentence_transformers.json").read_bytes(), type=_Prompts)
        with suppress(OSError):  # a copy may have any name, but keeps its card
            heading = re.search(r"^#+ (.*)", (folder / "README.md").read_text("utf-8", "replace"), re.MULTILINE)
            title = heading[1] if heading else ""
    prompts = {use.lower(): text for use, text in declared.prompts.items() if text}
    if declared.default_prompt_name:
        return ""
    if "classification" in prompts:
        return prompts["classification"]
    if "query" in prompts and prompts.keys() & {"document", "passage"}:  # it was trained on no bare text
        return prompts["query"]
    return next((text for family, text in _UNDECLARED.items() if family.search(f"{Path(name).name}\n{title}")), "")


def _locate(name: str) -> tuple[str | None, Path] | None:
    """The repo, if it is one, and the folder with its files."""
    if name in (AUTO, NONE):
        return None
    folder = as_path(name)
    if os.path.isdir(folder):  # noqa: PTH112 (`Path.is_dir` raises for a name that is too long, or is forbidden)
        is_a_model = bundle.is_bundle(folder) or any((folder / file).is_file() for file in _SETTINGS)
        return (None, folder.absolute()) if is_a_model else None
    if not is_repo(name):
        return None
    from huggingface_hub import try_to_load_from_cache

    for repo in [name] if "/" in name else [f"sentence-transformers/{name}", name]:  # as the library reads a name
        for file in _SETTINGS:
            with suppress(OSError, ValueError):  # the hub allows no such name
                if isinstance(path := try_to_load_from_cache(repo, file, os.getenv("SENTENCE_TRANSFORMERS_HOME")), str):
                    return repo, Path(path).parent
    return None


def _hash(folder: Path) -> str:
    """Of all but the hidden files, such as git's."""
    names = sorted(path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    shown = [name for name in names if not any(part.startswith(".") for part in name.parts)]
    try:
        listing = b"".join(os.fsencode(f"{name.as_posix()}\0{remembered_sha256(folder / name)}\0") for name in shown)
    except OSError as error:
        raise InputError(f"Cannot read the embedding model in {folder}: {error}") from error
    return hashlib.sha256(listing).hexdigest()
