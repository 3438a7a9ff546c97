"""Where a call goes, and with which key. The headers are those that the openai SDK would send."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar
from urllib.parse import parse_qs, urlsplit

from uncttp.engine.credentials import HIDDEN, hidden, not_set, secrets_in_fields, secrets_in_path, stands_for, without
from uncttp.engine.options import ModelOptions
from uncttp.engine.providers.openai import hosts
from uncttp.errors import InputError
from uncttp.messages import option

if TYPE_CHECKING:
    from openai import AsyncOpenAI

T = TypeVar("T")

_OPENAI = "https://api.openai.com/v1"
_HEADER = re.compile(r"([\w!#$%&'*+.^`|~-]+) *: *([ -~]+)", re.ASCII)
ACCOUNT_HEADERS = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}


@dataclass(frozen=True)
class Endpoint:
    base_url: str
    key_variable: str | None  # None for a host that is given no key
    key: str = field(repr=False)
    rpm: float | None = None
    tpm: float | None = None
    extra_headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    possible_keys: Sequence[str] = field(default=(), repr=False)  # in its path and in the user's fields

    @property
    def root(self) -> str:
        return self.base_url.partition("?")[0].rstrip("/")

    @property
    def shown(self) -> str:
        return hidden(self.root)

    @property
    def api_version(self) -> str | None:
        """Set for Azure's versioned API only."""
        given = parse_qs(urlsplit(self.base_url).query).get("api-version")
        return given[0] if given else os.environ.get("OPENAI_API_VERSION") if self.deployment else None

    @property
    def deployment(self) -> str:
        return self.root.partition("/openai/deployments/")[2]

    @property
    def chat_url(self) -> str:
        return f"{self.root}/chat/completions" + (f"?api-version={self.api_version}" if self.api_version else "")

    @property
    def headers(self) -> dict[str, str]:
        headers = {"Accept": "application/json", "Content-Type": "application/json", "User-Agent": "uncttp"}
        if stands_in_for_openai(self.base_url):
            headers |= {name: os.environ.get(variable, "") for name, variable in ACCOUNT_HEADERS.items()}
        if self.key:
            headers |= {"api-key": self.key} if self.api_version else {"Authorization": f"Bearer {self.key}"}
        replaced = set(map(str.lower, self.extra_headers))
        ours = {name: value.strip() for name, value in headers.items() if value and name.lower() not in replaced}
        return ours | dict(self.extra_headers)

    @property
    def _secrets(self) -> list[str]:
        return [self.key, *(word for value in self.extra_headers.values() for word in value.split())]

    @cached_property
    def _telling_secrets(self) -> list[bytes]:
        """Those that cannot be a word of an honest reply: the long ones, and those that mix letters and digits."""
        mixed = [
            one for one in (*self._secrets, *self.possible_keys) if re.fullmatch(r"(?=.*\d)(?=.*[a-zA-Z])\S{12,}", one)
        ]
        return [secret.encode() for secret in (*mixed, *(one for one in self._secrets if len(one) >= 20))]

    def scrubbed(self, reply: bytes) -> bytes:
        """A gateway's notice may quote a key, and replies are stored."""
        for secret in self._telling_secrets:
            reply = reply.replace(secret, b"[key]")
        return reply

    def redact(self, text: str) -> str:
        return without(hidden(text), [*self._secrets, *self.possible_keys])

    @property
    def key_advice(self) -> str:
        if self.key_variable:
            return f"Check {self.key_variable}."
        return f"No key of yours goes to an unknown host unasked: name its variable with {option('api_key_env')}."


def users_headers(options: ModelOptions) -> dict[str, str]:
    """What is wrong is not echoed, as it may hold a key."""
    found = [_HEADER.fullmatch(line.strip()) for line in options.header]
    if not all(found):
        raise InputError(f"{option('header')} takes 'Name: value', on one line and in ASCII.")
    headers = {match[1]: match[2] for match in found if match}
    if framing := {"content-length", "transfer-encoding", "accept-encoding"} & set(map(str.lower, headers)):
        raise InputError(f"{option('header')} cannot set {min(framing)}: uncttp sets it for each call.")
    return headers


def stands_in_for_openai(url: str) -> bool:
    """Whether OpenAI's key, organisation and project may go there."""
    if hosts.own_key_variable(url) == hosts.OPENAI_KEY or hosts.is_loopback(url):
        return True
    named = os.environ.get("OPENAI_BASE_URL", "").strip().partition("?")[0].rstrip("/")
    return url.partition("?")[0] == named.removesuffix("/chat/completions")


def _usual_key_variable(url: str) -> str | None:
    """A key goes only to the company that issued it, or to where that company's own variable points."""
    trusted, own = stands_in_for_openai(url), hosts.own_key_variable(url)
    if hosts.is_azure_endpoint(url) or (trusted and hosts.is_azure(url)):
        own = hosts.AZURE_KEY
    return hosts.OPENAI_KEY if trusted and not (own and os.environ.get(own)) else own


def base_urls(options: ModelOptions) -> list[str]:
    usual = os.environ.get("OPENAI_BASE_URL") or _OPENAI
    # A run stores its URL without any key in it, which the environment may supply again.
    return [_checked(usual if stands_for(url, usual.rstrip("/")) else url) for url in options.base_url or [usual]]


def endpoints(options: ModelOptions, client: "AsyncOpenAI | None" = None) -> list[Endpoint]:
    urls, headers = base_urls(options), users_headers(options)
    in_fields = secrets_in_fields(options.extra_fields)

    def possible_keys(url: str) -> list[str]:
        return [one for one in (*secrets_in_path(url), *in_fields) if one not in options.name]

    require_whole_fields(options)
    if client:
        rpm, tpm = next(iter(options.rpm), None), next(iter(options.tpm), None)
        return [Endpoint(urls[0], "the client's key", client.api_key, rpm, tpm, headers, possible_keys(urls[0]))]
    found = []
    for url, named, rpm, tpm in zip(
        urls,
        _one_each("api_key_env", options.api_key_env, len(urls)),
        _one_each("rpm", options.rpm, len(urls)),
        _one_each("tpm", options.tpm, len(urls)),
        strict=True,
    ):
        variable = named or _usual_key_variable(url)
        key = os.environ.get(variable, "").strip() if variable else ""
        if named and not key:
            raise not_set()
        if HIDDEN in url:
            raise InputError(
                f"A part of {url} may be a key, so it was not stored. Give the whole {option('base_url')} again."
            )
        if (own := hosts.own_key_variable(url)) and not (key or headers):
            raise InputError(
                f"Set {own}, or name the key's variable with {option('api_key_env')}, or name another server with "
                f"{option('base_url')}."
            )
        for name in filter(None, (variable, *ACCOUNT_HEADERS.values())):
            if not ((value := os.environ.get(name, "").strip()).isascii() and value.isprintable()):
                raise InputError(f"{name} holds a character that cannot go in a header. Set it again.")
        found.append(Endpoint(url, variable, key, rpm, tpm, headers, possible_keys(url)))
    return found


def require_whole_fields(options: ModelOptions) -> None:
    if HIDDEN in (options.extra_body or ""):
        raise InputError(
            f"A part of {options.extra_body} may be a key, so it was not stored. Give the whole "
            f"{option('extra_body')} again."
        )


def _checked(url: str) -> str:
    try:
        parts = urlsplit(url.strip())
        parts.port  # noqa: B018 (raises if it is no port)
    except ValueError:
        raise InputError("The base URL is not a URL. It should look like http://localhost:8000/v1.") from None
    if (
        "@" in parts.netloc
        or parts.fragment
        or not re.fullmatch(r"(api-version=(\d{4}-\d\d-\d\d(-[A-Za-z]+)?|v?[\d.]{1,4}|[a-z]{0,7}))?", parts.query)
    ):
        raise InputError(
            f"A base URL is stored with the run, so it must hold no credentials: no user name, no #, and no query "
            f"but api-version. Use {option('api_key_env')}."
        )
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise InputError("The base URL must start with http:// or https://, as in http://localhost:8000/v1.")
    return parts._replace(path=parts.path.rstrip("/").removesuffix("/chat/completions")).geturl()


def _one_each(name: str, values: Sequence[T], count: int) -> Sequence[T | None]:
    if len(values) not in (0, 1, count):
        raise InputError(f"Give one {option(name)}, or one for each of the {count} base URLs; not {len(values)}.")
    if not values:
        return [None] * count
    return values if len(values) == count else [*values] * count
