"""The files of a model, in a folder of the user's or of the hub's cache. Nothing here imports torch."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from uncttp.engine.providers.local.hub import REPO, SETTINGS, fetching
from uncttp.errors import InputError
from uncttp.files import as_path, default_cache, replacing
from uncttp.messages import visible

_NAME = re.compile(REPO + r"(?:@(?P<revision>[\w./-]+))?")
_INDEX, _WHOLE = "model.safetensors.index.json", "model.safetensors"
_POINTER = b"version https://git-lfs"
_OTHER_TASK = re.compile(r"For(?!\w*(CausalLM|Generation|ToText))[A-Z]")  # in a class's name
# tokenizer.json takes the place of these.
_OTHER_TOKENIZERS = re.compile(r"vocab\.(json|txt)|merges\.txt|[\w.-]+\.(model|tiktoken)")

_offline: dict[tuple[str, str | None], Path] = {}  # so that a hub that does not answer is waited for only once


def pull(name: str, *, newest: bool = False) -> Path:
    """The folder for a path, OWNER/REPO or OWNER/REPO@REVISION. A repo stays as it was fetched, unless `newest`."""
    if as_path(name).is_dir():
        return _checked(as_path(name).resolve(), name)
    if as_path(name).is_file():
        instead = f"Write llama:{name}." if name.lower().endswith(".gguf") else "Name the folder that holds it."
        raise InputError(f"{name} is a file, and hf: takes a folder. {instead}")
    if not (match := _NAME.fullmatch(name)):
        raise InputError(f"There is no folder {name}. Give a model's folder, or a hub repo as OWNER/NAME.")
    # Other programs fetch parts of a repo too, so the hub's cache cannot tell that a snapshot is whole.
    record = default_cache() / "models" / f"{name.replace('/', '--')}.snapshot"
    if not newest:
        with suppress(OSError, InputError):
            return _checked(Path(record.read_text(encoding="utf-8")), name)
    repo, revision = match["repo"], match["revision"]
    if not newest and (repo, revision) in _offline:
        return _offline[repo, revision]
    with fetching(repo):
        try:
            folder = _fetch(repo, revision)
        except Exception:
            if newest or not (at_hand := _at_hand(repo, revision)):
                raise
            return _offline.setdefault((repo, revision), at_hand)
    with suppress(OSError), replacing(record) as scratch:  # a service may have no folder that it can write to
        scratch.write_text(str(folder), encoding="utf-8")
    return folder


def _fetch(repo: str, revision: str | None) -> Path:
    """The weights come last, so that a model that cannot be used costs no large download."""
    from huggingface_hub import HfApi, hf_hub_download

    files = [file.rfilename for file in HfApi().model_info(repo, revision=revision).siblings or ()]
    _check_listing(repo, files)
    folder = Path(hf_hub_download(repo, "config.json", revision=revision)).parent  # it is named for the commit
    for file in [*_settings(files), *{_INDEX}.intersection(files)]:
        hf_hub_download(repo, file, revision=folder.name)
    _check_settings(repo, folder)
    for file in [_WHOLE] if _WHOLE in files else _shards(folder):
        hf_hub_download(repo, file, revision=folder.name)
    return _checked(folder, repo)


def _at_hand(repo: str, revision: str | None) -> Path | None:
    """Where the hub cannot be asked: what transformers itself would load from the cache."""
    from huggingface_hub import try_to_load_from_cache

    if isinstance(config := try_to_load_from_cache(repo, "config.json", revision=revision), str):
        with suppress(InputError):
            return _checked(Path(config).parent, repo)
    return None


def _checked(folder: Path, name: str) -> Path:
    files = _names_in(folder)
    if "config.json" not in files:  # such as a trainer's output, or a repo's folder in the hub's cache
        within = [*folder.glob("*/config.json"), *folder.glob("snapshots/*/config.json")]
        if within:
            raise InputError(f"{name} holds no model itself. Name one of its folders, such as {max(within).parent}.")
    _check_listing(name, files)
    for path in settings_in(folder):
        _check_fetched(path)
    _check_settings(name, folder)
    for path in weights_in(folder):
        if not path.is_file():
            raise InputError(f"{name} lacks a part of its weights: {path.name}.")
        _check_fetched(path)
    return folder


def _check_fetched(path: Path) -> None:
    with suppress(OSError), path.open("rb") as file:  # what reads it later says why it cannot be read
        if file.read(len(_POINTER)) == _POINTER:
            raise InputError(f"{path} is only a pointer to the real file. Run `git lfs pull` in its folder.")


def _check_listing(name: str, files: list[str]) -> None:
    if "adapter_config.json" in files:
        raise InputError(f"{name} is an adapter. Merge it into its model with PEFT's merge_and_unload, and save that.")
    if not {_WHOLE, _INDEX}.intersection(files):
        if any(file.endswith(".gguf") for file in files):
            raise InputError(f"{name} holds GGUF files, which are for llama:, not hf:.")
        if any(file.endswith((".bin", ".pt", ".pth")) for file in files):
            raise InputError(f"{name} has only pickled weights, which can run code. Use a copy in safetensors.")
        raise InputError(f"{name} has no {_WHOLE}. Name a model as save_pretrained writes it.")
    if "config.json" not in files:
        raise InputError(f"{name} has no config.json. Name a model as save_pretrained writes it.")
    if "tokenizer.json" not in files and not any(map(_OTHER_TOKENIZERS.fullmatch, files)):
        raise InputError(f"{name} has no tokenizer. Save it there too, with the tokenizer's save_pretrained.")


def _check_settings(name: str, folder: Path) -> None:
    config = read_settings(folder / "config.json")
    if config.get("is_encoder_decoder"):
        raise InputError(f"{name} is an encoder and a decoder. hf: runs causal language models, such as Llama or Qwen.")
    if (classes := config.get("architectures")) and _OTHER_TASK.search(str(classes)):
        raise InputError(f"{name} is not a causal language model: it was saved as {visible(str(classes))[:80]}.")
    if config.get("transformers_weights", _WHOLE) not in (_WHOLE, _INDEX):
        raise InputError(f"The config.json of {name} names other weights than {_WHOLE}, which are not loaded.")


def read_settings(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError, RecursionError) as error:
        raise InputError(f"Cannot read {path}: {error}") from error


def _names_in(folder: Path) -> list[str]:
    return [path.name for path in folder.iterdir() if path.is_file()]


def _settings(files: list[str]) -> list[str]:
    others = [] if "tokenizer.json" in files else filter(_OTHER_TOKENIZERS.fullmatch, files)
    return sorted([*filter(SETTINGS.fullmatch, files), *others])


def settings_in(folder: Path) -> list[Path]:
    """With the tokenizer and the template."""
    return [folder / name for name in _settings(_names_in(folder))]


def _shards(folder: Path) -> list[str]:
    places = read_settings(folder / _INDEX).get("weight_map")
    names = sorted(set(map(str, places.values()))) if isinstance(places, dict) else []
    if not names or not all(re.fullmatch(r"[\w.-]+\.safetensors", name) for name in names):
        raise InputError(f"{folder / _INDEX} must name safetensors files that lie beside it, and nothing else.")
    return names


def weights_in(folder: Path) -> list[Path]:
    return [folder / name for name in ([_WHOLE] if (folder / _WHOLE).is_file() else _shards(folder))]
