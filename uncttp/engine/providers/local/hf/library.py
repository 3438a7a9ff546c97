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


def config_of(folder: Path) -> Any:
    with loading(folder):
        return transformers.AutoConfig.from_pretrained(folder, **FROM_THE_FOLDER)
