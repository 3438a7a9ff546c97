"""A model's weights on their device, and one pass over them that gives logits and states for a few tokens alone."""

import re
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from uncttp.engine.providers.local.decoding.runtime import Failed, layer_at, packed
from uncttp.engine.providers.local.decoding.sharing import Output
from uncttp.engine.providers.local.hf.library import FROM_THE_FOLDER, config_of, loading, transformers
from uncttp.errors import InputError

_NO_MEMORY = re.compile("DefaultCPUAllocator|out of memory")  # only CUDA has an error of its own for that
_NO_LOGITS = np.empty(0, np.float32)


class _DeepEnough(Exception):
    """Ends a pass."""


class Network:
    def __init__(self, folder: Path, dtype: torch.dtype, placing: dict[str, Any]) -> None:
        """`placing` has the keywords that put it on devices."""
        config = config_of(folder)
        # A few language models, such as Mistral Small, are known only together with their part for images.
        with_images = type(config) not in transformers.MODEL_FOR_CAUSAL_LM_MAPPING and hasattr(config, "vision_config")
        kind = transformers.AutoModelForImageTextToText if with_images else transformers.AutoModelForCausalLM
        with loading(folder):
            self.module, report = kind.from_pretrained(
                folder,
                config=config,
                dtype=dtype,
                use_safetensors=True,
                attn_implementation="eager",  # every architecture has it, and a repo might name code in its place
                output_loading_info=True,
                **placing,
                **FROM_THE_FOLDER,
            )
        if missing := sorted(report["missing_keys"]):  # transformers would fill them with random numbers
            raise InputError(f"{folder} is not a whole language model: it has no weights for {missing[0]}.")
        self.dtype, self.config = dtype, self.module.config.get_text_config(decoder=True)
        self.device = next((one.device for one in self.module.parameters() if not one.is_meta), torch.device("cuda"))
        self.weight_bytes: int = self.module.get_memory_footprint()
        self.depths: tuple[int, ...] = ()  # at which states are read
        self.stops = False  # whether a pass ends with the deepest state
        self.trims = False  # whether the last feed-forward layer of a pass is run only for the tokens that are read
        self._head = self.module.get_output_embeddings()
        self._layers = _layers_of(self.module, self.config.num_hidden_layers)

    @torch.inference_mode()
    def run(self, tokens: NDArray[np.int32], ends: Sequence[int] | NDArray[np.int64], **inputs: Any) -> list[Output]:
        """`tokens` has a row for each sequence. `ends` are the places that give an output, counted over all rows."""
        rows = torch.as_tensor(ends if len(ends) else [0], dtype=torch.long)  # not every kernel takes no rows
        states: dict[int, torch.Tensor] = {}
        logits: torch.Tensor | None = None
        with ExitStack() as hooks:
            self._hook(hooks, tokens.size, rows, states)
            try:
                logits = self.module(input_ids=self.tensor(tokens), **inputs).logits
            except _DeepEnough:
                pass
            except RuntimeError as error:
                if isinstance(error, torch.OutOfMemoryError) or _NO_MEMORY.search(str(error)):
                    raise MemoryError(str(error)) from None
                raise
        if not len(ends):
            return []
        read = [_finite(states[depth], "states") for depth in self.depths if depth in states]
        if self.depths and not read:
            raise InputError("transformers does not show these hidden states of this model. Fit without hidden.")
        if logits is not None and logits.shape[:-1].numel() != len(rows):  # it does not call its head as a module
            logits = _at(logits, rows)
        found = [_NO_LOGITS] * len(rows) if logits is None else list(_finite(logits.flatten(0, -2), "logits"))
        return list(map(Output, found, packed(read) if read else [b""] * len(rows)))

    def tensor(self, numbers: NDArray[np.int32]) -> torch.Tensor:
        return torch.as_tensor(numbers, dtype=torch.long, device=self.device)

    def _hook(self, hooks: ExitStack, tokens: int, rows: torch.Tensor, states: dict[int, torch.Tensor]) -> None:
        """A depth that the architecture does not show, as one vector for each token, is left out."""
        width = self.config.hidden_size

        def keep(depth: int, hidden: torch.Tensor) -> None:
            if hidden.shape[:-1].numel() == tokens:
                some = _at(hidden, rows)
                states[depth] = torch.nn.functional.pad(some, (0, width - some.shape[-1]))  # OPT's last is narrower
            if self.stops and depth == max(self.depths):
                raise _DeepEnough

        def before_the_head(_: object, given: tuple[torch.Tensor, ...]) -> torch.Tensor:
            if 100 in self.depths:
                keep(100, given[0])
            return _at(given[0], rows)[None]

        def after_a_layer(depth: int) -> Any:
            return lambda _, __, output: keep(depth, output if isinstance(output, torch.Tensor) else output[0])

        if self._head is not None:
            hooks.enter_context(self._head.register_forward_pre_hook(before_the_head))
        if self.trims and self._layers:
            deepest = max(self.depths) if self.stops else 100
            _trim(hooks, self._layers[layer_at(deepest, len(self._layers))], tokens, rows)
        for depth in sorted(self.depths):
            if depth < 100 and self._layers:
                layer = self._layers[layer_at(depth, len(self._layers))]
                hooks.enter_context(layer.register_forward_hook(after_a_layer(depth)))


def _trim(hooks: ExitStack, layer: torch.nn.Module, tokens: int, rows: torch.Tensor) -> None:
    """No later layer attends to what the last one makes of the other tokens, so they get zeros."""
    shapes = []

    def before(_: object, given: tuple[torch.Tensor, ...]) -> torch.Tensor:
        shapes.append(given[0].shape)
        return _at(given[0], rows)[None]

    def after(_: object, __: object, some: torch.Tensor) -> torch.Tensor:
        return some.new_zeros(tokens, some.shape[-1]).index_copy_(0, rows.to(some.device), some[0]).view(shapes.pop())

    if isinstance(mlp := getattr(layer, "mlp", None), torch.nn.Module):
        hooks.enter_context(mlp.register_forward_pre_hook(before))
        hooks.enter_context(mlp.register_forward_hook(after))


def _at(hidden: torch.Tensor, rows: torch.Tensor) -> torch.Tensor:
    return hidden.flatten(0, -2)[rows.to(hidden.device)]


def _finite(values: torch.Tensor, name: str) -> NDArray[np.float32]:
    found: NDArray[np.float32] = values.float().cpu().numpy()
    if np.isnan(found[:, 0]).any():  # a NaN in any layer reaches every number of its row
        raise Failed(f"the model's {name} are not numbers")
    return found


def _layers_of(model: torch.nn.Module, count: int) -> Sequence[torch.nn.Module]:
    """Architectures name the list differently, and one that reads images has a second."""
    lists = [list(one) for one in model.modules() if isinstance(one, torch.nn.ModuleList) and len(one) == count]
    return max(lists, key=lambda layers: sum(one.numel() for one in layers[0].parameters()), default=[])
