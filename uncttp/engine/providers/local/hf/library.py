"""transformers, set up to read a folder and to run nothing that comes with it. Import it through this module."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from uncttp.errors import InputError

os.environ.setdefault("USE_HUB_KERNELS", "NO")  # else some architectures fetch compiled code from the hub

import transformers as transformers

FROM_THE_FOLDER: dict[str, Any] = {"trust_remote_code": False, "local_files_only": True}


@contextmanager
def loading(folder: Path) -> Iterator[None]:
    level = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # each architecture and tokenizer has errors of its own
        if "trust_remote_code" in str(error):
            raise InputError(
                f"{folder} needs code of its own, which is never run. A newer transformers may know the model, or "
                "llama: may run a GGUF of it."
            ) from error
        reason = str(error).strip().partition("\n")[0][:300]
        raise InputError(f"transformers cannot load {folder} as a causal language model: {reason}") from error
    finally:
        transformers.logging.set_verbosity(level)


def trained_context(config: Any) -> int:
    """Past some lengths, a token's state depends on how long its whole prompt is, and so cannot be shared."""
    config = config.get_text_config(decoder=True)
    rope = getattr(config, "rope_parameters", None) or {}
    limits = [getattr(config, "max_position_embeddings", None), getattr(config, "max_seq_len", None), 2**31]
    if rope.get("rope_type") == "longrope":
        limits.append(rope["original_max_position_embeddings"])
    if getattr(config, "attn_temperature_tuning", False):
        limits.append(config.floor_scale - 1)
    return int(min(limit for limit in limits if limit and limit > 0))


def config_of(folder: Path) -> Any:
    with loading(folder):
        return transformers.AutoConfig.from_pretrained(folder, **FROM_THE_FOLDER)
