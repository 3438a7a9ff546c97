"""Keeping a key out of files and messages, also when it is typed where a name or an address belongs."""

import os
import re

from uncttp.errors import InputError
from uncttp.messages import option

HIDDEN = "[key]"

_URL_PATH = re.compile(r"https?://[^/\s]*(/[^\s?]*)")
# Plain hexadecimal is left alone: in a path, that is the id of an account or a project.
_LIKE_A_KEY = re.compile(r"\bsk[-_]|(?=[^\W_]*\d)(?=[^\W_]*[g-zA-Z])[^\W_]{16}")


def keys_in(text: str) -> list[str]:
    """The parts of a URL's path that look like a key, or that hold one from the environment."""
    known = [value for name, value in os.environ.items() if re.search("KEY|TOKEN|SECRET", name) and len(value) > 7]
    parts = (part for path in _URL_PATH.findall(text) for part in path.split("/"))
    return [part for part in parts if _LIKE_A_KEY.search(part) or any(key in part for key in known)]


def redacted(text: str, key: str, url: str) -> str:
    for secret in [*keys_in(url), *[key] * (len(key) > 7)]:
        text = text.replace(secret, HIDDEN)
    return text


def hidden(url: str) -> str:
    return redacted(url, "", url)


def stands_for(stored: str, text: str) -> bool:
    """Whether `stored` is `text`, perhaps with its keys hidden."""
    return bool(re.fullmatch(re.escape(stored).replace(re.escape(HIDDEN), "[^/]+"), text))


def check_variable(name: str) -> None:
    """A name that is not set may still serve a cached run, if it is made of capital words, as no key is."""
    if name not in os.environ and not re.fullmatch(r"[A-Z]+(_[A-Z]+)*_?\d{0,2}", name):
        raise not_set()


def not_set() -> InputError:
    """What was given is not echoed, as it may be the key itself."""
    return InputError(f"{option('api_key_env')} names a variable that is not set. It takes the name, not the key.")
