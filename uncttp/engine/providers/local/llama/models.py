"""Finding a model's GGUF, on disk or on the Hugging Face hub."""

import glob
import logging
import re
from contextlib import suppress
from fnmatch import fnmatch
from functools import cache
from pathlib import Path

from filelock import FileLock

from uncttp.engine.providers.local.hub import REPO, SETTINGS, fetching
from uncttp.errors import InputError, require
from uncttp.files import as_path, default_cache, replacing
from uncttp.hashes import remembered_sha256

log = logging.getLogger(__name__)

_REPO = re.compile(REPO + r"(?::(?P<file>.+))?")
_SHARD = re.compile(r"-\d{5}-of-(\d{5})\.gguf$")
_WEIGHTS = re.compile(r"model[^/]*\.safetensors")


def pull(name: str) -> Path:
    """The GGUF for a path, a hub repo, or REPO:FILE. A repo of safetensors is converted once."""
    path = as_path(name)
    if path.is_file():
        with path.open("rb") as file:
            if file.read(4) != b"GGUF":
                raise InputError(f"{name} is not a GGUF file.")
        return _first_part(path.absolute()) if _SHARD.search(path.name) else path.resolve()
    if (path / "config.json").is_file():
        raise InputError(f"{name} is a model's folder, and llama: takes a GGUF. Write hf:{name}.")
    match = _REPO.fullmatch(name)
    if not match or (name.endswith(".gguf") and not match["file"]):
        raise InputError(f"There is no file {name}. Give a GGUF's path, or a hub repo as OWNER/NAME.")
    converted = default_cache() / "models" / f"{match['repo'].replace('/', '--')}-bf16.gguf"
    return converted if converted.exists() else _fetch(match["repo"], match["file"], converted)


@cache
def _fetch(repo: str, wanted: str | None, converted: Path) -> Path:
    from huggingface_hub import hf_hub_download

    with fetching(repo):
        files = _files_of(repo)
        if ggufs := [file for file in files if file.endswith(".gguf")]:
            return [Path(hf_hub_download(repo, file)) for file in _chosen(repo, ggufs, wanted)][0]  # noqa: RUF015
        require("gguf", "local", "Converting a model")
        from uncttp.engine.providers.local.llama.convert import check_convertible, convert

        source = Path(hf_hub_download(repo, "config.json")).parent  # it is named for the commit
        for file in filter(SETTINGS.fullmatch, files):
            hf_hub_download(repo, file, revision=source.name)
        check_convertible(repo, source)
        for file in filter(_WEIGHTS.fullmatch, files):
            hf_hub_download(repo, file, revision=source.name)
    converted.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(converted.with_suffix(".lock")):
        if not converted.exists():
            log.info("Converting %s to GGUF. This happens once.", repo)
            with replacing(converted) as scratch:
                convert(source, scratch)
    return converted


def _files_of(repo: str) -> list[str]:
    """Where the hub cannot be asked, the GGUFs that were pulled from it."""
    from huggingface_hub import HfApi, scan_cache_dir

    try:
        return [file.rfilename for file in HfApi().model_info(repo).siblings or ()]
    except Exception:
        with suppress(Exception):
            (pulled,) = (one.refs["main"] for one in scan_cache_dir().repos if one.repo_id == repo)
            files = [file.file_path.relative_to(pulled.snapshot_path).as_posix() for file in pulled.files]
            if ggufs := [file for file in files if file.endswith(".gguf")]:
                return ggufs
        raise


def _chosen(repo: str, ggufs: list[str], wanted: str | None) -> list[str]:
    """The one file that was asked for, or its shards in order."""
    part = (wanted or "").lower()
    matching = sorted(file for file in ggufs if fnmatch(file.lower(), f"*{part}*"))
    exact = [file for file in matching if part in (file.lower(), file.lower().rpartition("/")[2])]
    models = [file for file in matching if "mmproj" not in file.lower()]  # that one only reads images for a model
    if len(names := {_SHARD.sub("", file) for file in exact or models}) != 1:
        raise InputError(f"Name one GGUF, as llama:{repo}:FILE. It has: {', '.join(matching or ggufs)}")
    return sorted(file for file in ggufs if _SHARD.sub("", file) in names)


def _first_part(path: Path) -> Path:
    """llama.cpp finds the other parts by this one's name, so a link is not followed."""
    match, parts = _SHARD.search(path.name), shards(path)
    if match and len(parts) != int(match[1]):
        raise InputError(f"{path.name} is one of {int(match[1])} parts, but {path.parent} holds {len(parts)} of them.")
    return parts[0]


def shards(path: Path) -> list[Path]:
    if match := _SHARD.search(path.name):
        return sorted(path.parent.glob(f"{glob.escape(path.name[: match.start()])}-?????-of-{match[1]}.gguf"))
    return [path]


def content_hash(path: Path) -> str:
    """The SHA-256 of the weights, remembered for as long as the file is untouched."""
    return "+".join(map(remembered_sha256, shards(path)))
