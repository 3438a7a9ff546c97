"""A model of transformers, made ready for a worker: on its device, with the fastest runtime that is right."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import torch

from uncttp.engine.providers.local.decoding.runtime import (
    FEWEST_STATES,
    MOST_SEQUENCES,
    Failed,
    Loaded,
    default_cells,
    states_to_hold,
)
from uncttp.engine.providers.local.decoding.vocabulary import Vocabulary
from uncttp.engine.providers.local.hf import packing
from uncttp.engine.providers.local.hf.check import Check
from uncttp.engine.providers.local.hf.content import content_hash, parameter_count
from uncttp.engine.providers.local.hf.folder import pull
from uncttp.engine.providers.local.hf.formats import fastest_dtype, gpu_kind
from uncttp.engine.providers.local.hf.library import config_of, trained_context, transformers
from uncttp.engine.providers.local.hf.network import Network
from uncttp.engine.providers.local.hf.recurrence import Recurrence
from uncttp.engine.providers.local.hf.runtimes import OneByOne, Shared, TokenByToken, TorchRuntime, Uncached
from uncttp.engine.providers.local.hf.vocabulary import Tokenizer
from uncttp.engine.providers.local.machine import memory
from uncttp.engine.providers.local.worker_api import Ready, Setup
from uncttp.errors import InputError, require
from uncttp.messages import option

_FOR_THE_CHECK = 256  # cells
_GB = 10**9


def load(setup: Setup) -> Loaded:
    torch.set_num_threads(setup.threads)
    transformers.logging.disable_progress_bar()
    folder = pull(setup.model)
    setup.check_content(folder, content_hash)
    gpu = None if setup.gpu_layers == 0 else gpu_kind()
    dtype = setup.dtype or fastest_dtype(gpu)
    vocabulary = Tokenizer(folder)
    placing, total = _placing(setup, folder, gpu, getattr(torch, dtype).itemsize)
    network = Network(folder, getattr(torch, dtype), placing)
    if token := vocabulary.token_beyond(network.module.get_input_embeddings().weight.shape[0]):
        raise InputError(
            f"The tokenizer in {folder} has the token {token!r}, for which the model has no embedding. After "
            "add_tokens, call resize_token_embeddings, and save the model again."
        )
    try:
        tried, notes = _first_that_is_right(network, vocabulary, folder)
    except Failed as error:
        wider = f" Try {option('dtype', 'float32')}." * (dtype != "float32")
        raise InputError(f"{folder} does not work in {dtype}: {error}.{wider}") from error
    if not gpu and dtype not in ("float32", fastest_dtype(None)):
        notes.append(f"This CPU has no instructions for {dtype}. With {option('dtype', 'float32')} it is much faster.")

    weights = network.weight_bytes
    cells = setup.context or default_cells(total, weights, tried.bytes_a_cell, on_gpu=bool(gpu))
    new_tokens, batch = (8192, 2048) if gpu else (4096, 512)
    # What a wave adds to the cache stays small beside the weights, as a CPU takes memory only for the cells in use.
    room = weights // 4 + 2**28
    new_cells = cells if gpu else room // max(tried.bytes_a_cell, 1)
    is_recurrent = tried.is_recurrent
    sequences = (
        states_to_hold(room // 3 if tried.bytes_a_state else 0, tried.bytes_a_state) if is_recurrent else MOST_SEQUENCES
    )
    runtime = type(tried)(network, cells, sequences, setup.batch or batch, is_recurrent=is_recurrent)
    ready = Ready(240, bool(gpu), cells, cells, runtime.batch, tuple(notes))
    return Loaded(vocabulary, runtime, ready, trained_context(network.config), new_tokens, new_cells)


def _first_that_is_right(network: Network, vocabulary: Vocabulary, folder: Path) -> tuple[TorchRuntime, list[str]]:
    check, faults, is_recurrent = Check(network, vocabulary), list[str](), False
    with suppress(Exception):  # its cache is of a kind of its own, as the check will find
        is_recurrent = bool(Recurrence(network.config).slots())
    kinds: list[type[TorchRuntime]] = [Shared, TokenByToken] if is_recurrent else [Shared]
    kinds += [OneByOne, Uncached]
    for kind in kinds:
        runtime = kind(network, _FOR_THE_CHECK, FEWEST_STATES, _FOR_THE_CHECK, is_recurrent=is_recurrent)
        if fault := check.fault_of(runtime):
            faults.append(fault)
            continue
        if kind is Uncached and not check.is_causal():
            raise InputError(f"{folder} is not a causal language model: its tokens see those that follow them.")
        _speed_up(runtime, check)
        if not faults:
            return runtime, []
        said = f"This architecture ({network.config.model_type}) failed the check of the fast path: {faults[0]}."
        return runtime, [f"{said} So {kind.drawback}, which is right but slower."]
    raise InputError(f"transformers cannot run {folder}: {faults[-1]}.")


def _speed_up(runtime: TorchRuntime, check: Check) -> None:
    """Each step is taken back if the architecture does not bear it."""
    network = runtime.network
    network.trims = isinstance(runtime, Shared)
    if network.trims and check.fault_of(runtime):
        network.trims = False
    if packing.can_pack(network.device, network.dtype):
        packing.pack(network.module)
        if check.fault_of(runtime):  # some layer reads a weight by itself
            packing.unpack(network.module)


def _placing(setup: Setup, folder: Path, gpu: str | None, bytes_a_weight: int) -> tuple[dict[str, Any], int]:
    """The keywords that put the model on its devices, and the memory that it then has. It must fit into that."""
    config, needed = config_of(folder), parameter_count(folder) * bytes_a_weight
    if getattr(config, "quantization_config", None):
        needed = 0  # its weights are packed, in ways that only their library knows
    if gpu:
        require("accelerate", "hf", "A GPU")
    if gpu != "cuda":
        total = (torch.mps.recommended_max_memory() if gpu else memory()) // setup.workers
        remedies = [f"lower {option('workers')}"] * (setup.workers > 1)
        _require_room(needed, total, remedies + [f"give {option('dtype', 'bfloat16')}"] * (bytes_a_weight > 2))
        return {"device_map": gpu} if gpu else {}, total
    cards = [torch.cuda.get_device_properties(card).total_memory for card in range(torch.cuda.device_count())]
    share = min(1.0, (setup.gpu_layers or torch.inf) / config.get_text_config(decoder=True).num_hidden_layers)
    remedies = [f"use several GPUs with {option('devices', '0+1')}", f"lower {option('gpu_layers')}"]
    _require_room(int(needed * share), sum(cards), remedies)
    if share == 1:
        return {"device_map": "balanced" if len(cards) > 1 else "cuda"}, sum(cards)
    limits = {card: int(needed * share * size / sum(cards)) for card, size in enumerate(cards)}
    return {"device_map": "auto", "max_memory": {**limits, "cpu": memory()}}, sum(cards) + int(needed * (1 - share))


def _require_room(needed: int, total: int, remedies: list[str]) -> None:
    if needed > total:
        remedy = ", or ".join([*remedies, "run a quantized GGUF of it with llama:"])
        raise InputError(
            f"The weights take {needed / _GB:.1f} GB, and a worker has {total / _GB:.1f} GB. To go on, {remedy}."
        )
