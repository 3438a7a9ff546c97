"""Keeping a key out of files and messages, also when it is typed where a name or an address belongs."""

import os
import re
from collections.abc import Iterable
from itertools import pairwise

from uncttp.errors import InputError
from uncttp.files import digest
from uncttp.messages import option, visible

HIDDEN = "[key"  # how the mark in a key's place begins

_URL_PATH = re.compile(r"https?://[^/\s]*(/[^\s?]*)")
_PREFIXED = re.compile(r"\bsk[-_]")
# A long run of letters and digits, or letter case that keeps changing. Plain hexadecimal is left alone: in a path,
# that is the id of an account or a project.
_RANDOM = re.compile(r"(?=[^\W_]*\d)(?=[^\W_]*[g-zA-Z])[^\W_]{16}|^(?=.{20})(?>.*?[a-z][A-Z]){3}")


def is_key(part: str, *, a_name: bool = False) -> bool:
    """Whether it looks like a key, or holds one from the environment. A name that a user chose may look random."""
    known = (value for name, value in os.environ.items() if re.search("KEY|TOKEN|SECRET", name) and len(value) > 7)
    return bool(_PREFIXED.search(part) or (not a_name and _RANDOM.search(part)) or any(key in part for key in known))


def redacted(text: str, key: str, url: str) -> str:
    for path in _URL_PATH.findall(url):
        for before, part in pairwise(path.split("/")):
            if is_key(part, a_name=before == "deployments"):
                text = text.replace(part, _mark(part))
    return text.replace(key, f"{HIDDEN}]") if len(key) > 7 else text


def without(text: str, secrets: Iterable[str]) -> str:
    """Also without the words in which a server quotes only the start or the end of one, as in sk-ab***yz."""
    for secret in (secret for secret in secrets if len(secret) > 7):
        start, end = re.escape(secret[:4]), re.escape(secret[-4:])
        quoted = rf"{re.escape(secret)}|{start}[\w-]*(?:\*+|\.{{3}}|…)[\w-]*|[\w-]*(?:\*+|\.{{3}}|…)\w*{end}"
        text = re.sub(quoted, f"{HIDDEN}]", text)
    return text


def _mark(part: str) -> str:
    """Too little of a hash to give a key away, but enough to tell two models apart if it was no key after all."""
    return f"{HIDDEN}-{digest(visible(part))}]"


def hidden(url: str) -> str:
    return redacted(url, "", url)


def stands_for(stored: str, text: str) -> bool:
    """Whether `stored` is `text`, perhaps with its keys hidden."""
    return stored == re.sub(r"[^/?]+", lambda part: mark if (mark := _mark(part[0])) in stored else part[0], text)


def check_variable(name: str) -> None:
    """A name that is not set may still serve a cached run, if it is made of capital words, as no key is."""
    if name not in os.environ and not re.fullmatch(r"[A-Z]+(_[A-Z]+)*_?\d{0,2}", name):
        raise not_set()


def not_set() -> InputError:
    """What was given is not echoed, as it may be the key itself."""
    return InputError(f"{option('api_key_env')} names a variable that is not set. It takes the name, not the key.")
