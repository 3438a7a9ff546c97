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

from uncttp.errors import InputError
from uncttp.files import as_path
from uncttp.hashes import remembered_sha256

DEFAULT = "sentence-transformers/all-MiniLM-L6-v2"
NONE = "none"  # as the name of a model: texts are known by their words alone
# The default, as it was exported for ONNX Runtime. Its vectors are cached as those of the commit that it equals.
ONNX_REPO, ONNX_COMMIT = "Xenova/all-MiniLM-L6-v2", "751bff37182d3f1213fa05d7196b954e230abad9"
ONNX_FILES = ("onnx/model.onnx", "tokenizer.json")
_DEFAULT_COMMIT = "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"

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
    if name.strip().lower() == NONE:
        return NONE
    return os.path.abspath(as_path(name)) if as_path(name).is_dir() or not is_repo(name) else name  # noqa: PTH100


def is_repo(name: str) -> bool:
    return bool(_REPO.fullmatch(name))


def is_at_hand(name: str) -> bool:
    """Whether a stored file may have this model used. Windows would connect to the host of a share to look for it."""
    return name == DEFAULT or (not PureWindowsPath(name).drive.startswith("\\\\") and bool(_locate(name)))


def find(name: str) -> Source | None:
    """None if it is not on this machine."""
    if name == DEFAULT:
        return Source(name, _DEFAULT_COMMIT, False) if onnx_files() or is_pulled(name) else None
    if not (found := _locate(name)):
        return None
    repo, folder = found
    return Source(repo, folder.name, False) if repo else Source(str(folder), _hash(folder), True)


def is_pulled(name: str) -> bool:
    """Whether sentence-transformers would find it."""
    return bool(_locate(name))


def onnx_files() -> list[Path]:
    """Those of the default model, or none if one is missing."""
    from huggingface_hub import try_to_load_from_cache

    found = [try_to_load_from_cache(ONNX_REPO, name, revision=ONNX_COMMIT) for name in ONNX_FILES]
    paths = [Path(path) for path in found if isinstance(path, str)]
    return paths if len(paths) == len(found) else []


def content_of(name: str | None) -> str | None:
    source = find(name) if name else None
    return source.content if source else None


def folder_hash(name: str) -> str | None:
    """None for a repo, which its name stands for in a run's results."""
    source = None if name == DEFAULT else find(name)
    return source.content if source and source.is_folder else None


def own_prefix(name: str) -> str:
    """What must go before a text that is compared with others of its kind, and that the library does not add itself."""
    folder = found[1] if name != DEFAULT and (found := _locate(name)) else None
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
    if name == NONE:
        return None
    folder = as_path(name)
    if os.path.isdir(folder):  # noqa: PTH112 (`Path.is_dir` raises for a name that is too long, or is forbidden)
        return (None, folder.absolute()) if any((folder / file).is_file() for file in _SETTINGS) else None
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
