"""Whether a way of sharing tokens is right for a model: its logits must be those of each prompt alone."""

import numpy as np
import torch
from numpy.typing import NDArray

from uncttp.engine.providers.local.decoding.tree import Stretch, Tokens
from uncttp.engine.providers.local.decoding.vocabulary import Vocabulary
from uncttp.engine.providers.local.hf.network import Network
from uncttp.engine.providers.local.hf.runtimes import TorchRuntime

# Real words, since a model is far more sensitive to rounding on random tokens.
_WORDS = "The old bridge over the river was closed last winter, and so we took the long road home through the hills."
# As a share of how much the prompts' logits differ from one another. A leak between branches comes to about 1.
_TOLERANCE, _TOLERANCE_IN_16_BITS = 0.002, 0.15


class Check:
    def __init__(self, network: Network, vocabulary: Vocabulary) -> None:
        """The network must still have its own attention."""
        self._network = network
        words = tuple(vocabulary.tokenize(_WORDS))
        start = (() if vocabulary.opening is None else (vocabulary.opening,)) + words[:6]
        # Each ends soon after a fork, where a layer that sees across branches does the most harm.
        self._first = [start + words[6:9], start + words[10:12], start + words[10:11] + words[14:16]]
        self._second = start + words[16:17]  # it begins with what the first wave has left
        self._more = words[17:19]
        prompts = [*self._first, self._second, self._second + self._more, self._second + words[19:20]]
        self._last_step = words[19:20]
        self._expected = np.array([self._alone(prompt, len(prompt) - 1) for prompt in prompts])

    def fault_of(self, runtime: TorchRuntime) -> str | None:
        try:
            self._network.module.set_attn_implementation(runtime.attention)
            runtime.clear()
            found = {prompt: logits.copy() for _, prompt, logits in runtime.prefill(self._first)}
            ((sequence, _, second),) = runtime.prefill([self._second])
            runtime.fork(sequence, sequence + 1)
            steps = [
                Stretch(sequence + n, len(self._second), one) for n, one in enumerate([self._more, self._last_step])
            ]
            further = {step: output.logits for step, output in runtime.extend([*steps])}
            if runtime.is_recurrent and self._drops_its_state(runtime):
                return "its layers do not go on from their state"
        except MemoryError:
            raise
        except Exception as error:  # an architecture that expects something else may fail in any way
            return f"{type(error).__name__}: {error}".partition("\n")[0][:200]
        logits = np.array([*map(found.get, self._first), second, *map(further.get, steps)])
        return None if self._is_close(logits, self._expected) else "its logits differ from those of plain prompts"

    def _drops_its_state(self, runtime: TorchRuntime) -> bool:
        """After so few tokens, rounding in 16 bits would hide that. Here, both passes round alike."""
        ((kept, _, _),) = runtime.prefill([self._second])
        runtime.fork(kept, wiped := kept + 1)
        if not runtime.wipe_state(wiped):
            return False
        steps = [Stretch(sequence, len(self._second), self._more) for sequence in (kept, wiped)]
        with_it, without = (output.logits for step in steps for _, output in runtime.extend([step]))
        return np.array_equal(with_it, without)

    def is_causal(self) -> bool:
        """Whether a token's logits stay the same when more tokens follow it."""
        early = self._alone(self._second + self._more, len(self._second) - 1)
        return self._is_close(early[None], self._expected[len(self._first)][None])

    def _alone(self, prompt: Tokens, end: int) -> NDArray[np.float32]:
        (output,) = self._network.run(np.array([prompt], np.int32), [end], use_cache=False)
        return output.logits

    def _is_close(self, found: NDArray[np.float32], expected: NDArray[np.float32]) -> bool:
        usable = np.isfinite(self._expected).all(axis=0)  # some models rule a few tokens out
        spread = np.linalg.norm(np.std(self._expected[:, usable], axis=0))
        errors = np.linalg.norm(found[:, usable] - expected[:, usable], axis=1)
        return bool(
            errors.max() <= spread * (_TOLERANCE if self._network.dtype == torch.float32 else _TOLERANCE_IN_16_BITS)
        )
