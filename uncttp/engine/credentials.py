"""Keeping a key out of files and messages, also where it stands in an address or among a call's fields.

No rule can tell every key by its looks. So what is known to be harmless is stored, and a hash of all the rest.
"""

import os
import re
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from uncttp.errors import InputError
from uncttp.files import digest
from uncttp.messages import option, visible

HIDDEN = "[key"  # how the mark in a key's place begins

_MARK = re.compile(r"\[key-[0-9a-f]{8}]")
_URL_PATH = re.compile(r"(https?://[^/\s]*)(/[^\s?]*)")
_PREFIXED = re.compile(r"\bsk[-_]")
_USUAL_IN_A_PATH = re.compile(
    r"[a-z]{0,7}|v\d[a-z\d]{0,6}|accounts|anthropic|compatibility|compatible-mode|deployments|endpoints|inference"
    r"|locations|projects|serving-endpoints|workers-ai"
)
# A name that a person chose is made of words and short numbers. Hexadecimal in groups, as in a UUID, is not.
_NAME = re.compile(r"(?![\da-fA-F-]{16,}$)(?!(?:.*?[a-z][A-Z]){3}.{10})[^\W_]{1,19}(?:[-_.]+[^\W_]{1,19})*")
_SETTINGS = re.compile(  # the fields whose values are words of an API
    r"(\w+_)?(effort|level|tier|format|mode|choice|grammar|regex)|verbosity|speed|type|stop|enum|required"
    r"|order|only|ignore|sort|quantizations|data_collection|transforms|route|models|category|threshold|keep_alive"
)
_LONGEST_NUMBER = 10**12


def is_key(text: str) -> bool:
    """Whether it is certain to hold one: by the usual prefix, or as the value of a variable with such a name."""
    known = (value for name, value in os.environ.items() if re.search("KEY|TOKEN|SECRET", name) and len(value) > 7)
    return bool(_PREFIXED.search(text) or any(key in text for key in known))


def hidden(text: str) -> str:
    """With a mark for each part of a URL's path that may be a key."""

    def marked(url: re.Match[str]) -> str:
        return url[1] + "/".join(_mark(part) if secret else part for part, secret in _parts(url[2]))

    return _URL_PATH.sub(marked, text)


def secrets_in_path(url: str) -> list[str]:
    return [part for _, path in _URL_PATH.findall(url) for part, secret in _parts(path) if secret]


def _parts(path: str) -> Iterator[tuple[str, bool]]:
    """Each with whether it may be a key. The part after Azure's /openai/deployments/ is a name."""
    parts = path.split("/")
    for index, part in enumerate(parts):
        usual = _NAME if parts[index - 2 : index] == ["openai", "deployments"] else _USUAL_IN_A_PATH
        yield part, not _MARK.fullmatch(part) and (not usual.fullmatch(part) or is_key(part))


def hidden_fields(body: str | None) -> str | None:
    """A JSON object, with a mark for each name and value in it that may be a key."""
    return body and msgspec.json.encode(_marked(msgspec.json.decode(body), "", []), order="sorted").decode()


def secrets_in_fields(fields: dict[str, Any]) -> list[str]:
    _marked(fields, "", found := list[str]())
    return found


def _marked(value: Any, under: str, found: list[str]) -> Any:
    """`under` is the name of the field that holds it. What is hidden is added to `found`."""

    def kept(text: str, *, if_: object) -> str:
        if _MARK.fullmatch(text) or (if_ and not is_key(text)):
            return text
        found.append(text)
        return _mark(text)

    if isinstance(value, dict):
        return {kept(name, if_=_NAME.fullmatch(name)): _marked(one, name, found) for name, one in value.items()}
    if isinstance(value, list):
        return [_marked(one, under, found) for one in value]
    if isinstance(value, str):
        return kept(value, if_=not value or _SETTINGS.fullmatch(under))
    return kept(str(value), if_=False) if isinstance(value, int) and abs(value) >= _LONGEST_NUMBER else value


def hidden_fingerprint(fingerprint: str) -> str:
    """Of a model: its name, and then any fields of the user's."""
    name, _, fields = fingerprint.partition(" {")
    return f"{name} {hidden_fields('{' + fields)}" if fields and name.startswith("openai:") else fingerprint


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
