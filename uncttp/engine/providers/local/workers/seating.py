"""Which node of a cluster each worker runs on, and with how much of it."""

from collections.abc import Sequence
from typing import NamedTuple

from uncttp.engine.options import ModelOptions
from uncttp.engine.providers.local.workers.devices import gpu_layers, named_sets
from uncttp.errors import InputError
from uncttp.messages import option


class Node(NamedTuple):
    name: str
    cpus: int
    gpus: int


class Seat(NamedTuple):
    """`cpus` and `gpus` are what Ray reserves. The seats on a node never add up to more than it has."""

    node: str
    threads: int
    cpus: float
    gpus: float
    devices: str | None  # the node's GPUs that the user named for it


def seats(options: ModelOptions, nodes: Sequence[Node]) -> list[Seat]:
    """One for each GPU, or for each set of `devices` on each node that has them, or else one for each node."""
    places = _places(options, nodes)
    taken = [places[turn % len(places)] for turn in range(options.workers or len(places))]
    found = []
    for place in taken:
        node, gpus = place
        share = node.cpus / sum(other == node for other, _ in taken)
        threads = options.threads or max(1, int(share))
        devices = "+".join(map(str, gpus)) if gpus and options.devices else None
        # Ray reserves either whole units or a part of one.
        cpus, cards = (int(n) or int(100 * n) / 100 for n in (min(threads, share), _gpus_each(place, taken)))
        found.append(Seat(node.name, threads, cpus, cards, devices))
    return found


def _gpus_each(place: tuple[Node, tuple[int, ...]], taken: Sequence[tuple[Node, tuple[int, ...]]]) -> float:
    node, gpus = place
    return len(gpus) / max((sum(other == node and gpu in some for other, some in taken) for gpu in gpus), default=1)


def _places(options: ModelOptions, nodes: Sequence[Node]) -> list[tuple[Node, tuple[int, ...]]]:
    """The nodes take turns, so that fewer workers are still spread out."""
    if gpu_layers(options) == 0 or not (options.devices or any(node.gpus for node in nodes)):
        return [(node, ()) for node in nodes]
    most = max(node.gpus for node in nodes)
    sets = named_sets(options.devices) if options.devices else [(gpu,) for gpu in range(most)]
    if any(max(gpus) >= most for gpus in sets):
        raise InputError(f"{option('devices', options.devices)} names a GPU that no node has: the most is {most}.")
    return [(node, gpus) for gpus in sets for node in nodes if max(gpus) < node.gpus]
