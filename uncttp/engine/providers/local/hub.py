"""Fetching from the Hugging Face hub, with errors that say what to do."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from uncttp.errors import InputError

REPO = r"(?P<repo>\w[\w.-]*/\w[\w.-]*)"
# The files that describe a model and its tokenizer. A repo's others, such as the logs of its training, are not fetched.
SETTINGS = re.compile(
    r"(generation_|tokenizer_)?config\.json|(tokenizer|special_tokens_map|added_tokens)\.json|chat_template\.(jinja|json)"
)


@contextmanager
def fetching(repo: str) -> Iterator[None]:
    from huggingface_hub.errors import GatedRepoError

    try:
        yield
    except InputError:
        raise
    except GatedRepoError as error:
        raise InputError(
            f"{repo} is gated. Accept its licence at https://huggingface.co/{repo}, and then run `hf auth login` "
            "or set HF_TOKEN."
        ) from error
    except Exception as error:  # the hub's client raises its HTTP library's errors as well as its own
        reason = str(error).strip().partition("\n")[0]
        raise InputError(
            f"Cannot fetch {repo} from the hub, and there is no such path. Check its name and your access: {reason}"
        ) from error
