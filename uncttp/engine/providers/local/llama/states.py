"""Hidden states, copied out of llama.cpp's graph while it decodes."""

import ctypes
from collections import defaultdict
from collections.abc import Sequence

import llama_cpp as llama
import numpy as np
from numpy.typing import NDArray

from uncttp.engine.providers.local.decoding.runtime import layer_at, packed
from uncttp.engine.providers.local.llama.ggml import function
from uncttp.engine.providers.local.llama.model import Model
from uncttp.errors import InputError

_name = function("ggml_get_name", ctypes.c_char_p, ctypes.c_void_p)
_size = function("ggml_nbytes", ctypes.c_size_t, ctypes.c_void_p)
_copy = function("ggml_backend_tensor_get", None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_size_t)


class Tap:
    """A context's `cb_eval`. It is asked about every node of the graph, so only contexts that need one have one."""

    def __init__(self, model: Model, depths: Sequence[int]) -> None:
        layers = llama.llama_model_n_layer(model.handle)
        self.depths = tuple(depths)
        self._names = [b"result_norm" if d == 100 else b"l_out-%d" % layer_at(d, layers) for d in depths]
        # llama.cpp skips only what is left for the current device, and another would go on with undefined values.
        self.can_stop = model.on_one_device and max(depths) < 100
        self.stops = False  # whether a pass ends with the deepest state, and so gives no logits
        self._last = self._names[self.depths.index(max(depths))]
        self._width = model.width
        self._copied: dict[bytes, list[NDArray[np.float32]]] = defaultdict(list)
        self.callback = llama.ggml_backend_sched_eval_callback(self._see)

    def _see(self, tensor: int, asking: bool, _: object) -> bool:
        if asking:
            return _name(tensor) in self._names
        values = np.empty(_size(tensor) // 4, np.float32)
        _copy(tensor, values.ctypes.data, 0, values.nbytes)
        self._copied[name := _name(tensor)].append(values)
        return not (self.stops and name == self._last)

    def take(self, reads: NDArray[np.int8]) -> list[bytes]:
        """For the batch just decoded, the state at each token that gives logits.

        A depth that the architecture does not show is left out. The last is always there.
        """
        copied, self._copied = self._copied, defaultdict(list)
        if not (outputs := int(reads.sum())):
            return []
        layers = []
        for name in self._names:
            values = np.concatenate(copied[name] or [np.empty(0, np.float32)])
            if len(values) == outputs * self._width:  # the last layers drop the other tokens
                layers.append(values.reshape(outputs, -1))
            elif len(values) == len(reads) * self._width:
                layers.append(values.reshape(len(reads), -1)[reads == 1])
        if not layers:
            raise InputError(
                "llama.cpp does not show these hidden states of this model. Fit it again, or without hidden."
            )
        return packed(layers)
