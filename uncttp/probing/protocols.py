"""The protocols, by name."""

from typing import Any

from uncttp.errors import InputError
from uncttp.probing.options import ProbeOptions
from uncttp.probing.protocol import Protocol
from uncttp.probing.ttp import Ttp
from uncttp.probing.unlabelled import Unlabelled

PROTOCOLS: dict[str, type[Protocol[Any]]] = {
    "ttp": Ttp,
    "unlabelled": Unlabelled,
}


def protocol_for(options: ProbeOptions) -> type[Protocol[Any]]:
    name = options.protocol or ("unlabelled" if options.unlabelled else "ttp")
    if name not in PROTOCOLS:
        raise InputError(f"There is no protocol '{name}'. The protocols are: {', '.join(PROTOCOLS)}.")
    return PROTOCOLS[name]
