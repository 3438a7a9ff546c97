"""What a worker does: answer a wave of jobs on one device."""

from collections import deque
from collections.abc import Sequence
from functools import lru_cache, partial

from msgspec import Struct
from msgspec.structs import replace

from uncttp.engine.providers.llama.chat import Chat
from uncttp.engine.providers.llama.choice import Chooser
from uncttp.engine.providers.llama.context import Context
from uncttp.engine.providers.llama.free import Draw, generate
from uncttp.engine.providers.llama.machine import memory
from uncttp.engine.providers.llama.model import Model
from uncttp.engine.providers.llama.models import content_hash, pull
from uncttp.engine.providers.llama.states import Tap
from uncttp.engine.providers.llama.tree import shared_length
from uncttp.engine.providers.llama.trie import Trie
from uncttp.engine.providers.llama.worker_api import SMALLEST_CONTEXT, Decoded, Ready, Setup
from uncttp.engine.request import Job, Reply
from uncttp.errors import InputError
from uncttp.messages import from_shell


class _Tuning(Struct, frozen=True):
    wave: int  # draws sent to a worker at a time
    new_tokens: int  # prompt tokens decoded together, past what they share
    batch: int  # tokens in one pass over the weights


# Attention over a unified cache grows with the wave, which a CPU feels long before a GPU does.
_CPU = _Tuning(wave=96, new_tokens=2048, batch=512)
_GPU = _Tuning(wave=240, new_tokens=6144, batch=2048)
_CELLS = 16384


class Decoder:
    def __init__(self, setup: Setup) -> None:
        from_shell.set(setup.from_shell)
        path = pull(setup.model)
        if setup.content_hash and content_hash(path) != setup.content_hash:
            raise InputError(f"{path} on this node is not the file that the driver has. Copy it again.")
        self._model = Model(path, gpu_layers=setup.gpu_layers)
        self._tuning = _GPU if self._model.on_gpu else _CPU
        self._chat = Chat(self._model)
        cells = setup.context or self._default_cells()
        batch = setup.batch or self._tuning.batch
        self._open_context = partial(Context, self._model, threads=setup.threads, batch=batch)
        self.context = self._open_context(cells)
        self._longest = min(self.context.cells, self._model.trained_context)
        self._trie = lru_cache(maxsize=256)(partial(Trie, self._model))
        self._chooser = Chooser()
        self.ready = Ready(self._tuning.wave, self._model.on_gpu, self.context.cells, cells, batch)

    def _default_cells(self) -> int:
        """By total memory, not free memory, so that waves do not depend on what else is running.

        That a GPU takes a context does not show that it fits. Metal grants any, and CUDA needs more for each pass.
        """
        model = self._model
        total, parts = (model.gpu_memory or memory(), 2) if model.on_gpu else (memory(), 4)
        room = max(total - model.weight_bytes, 0) // parts
        return max(SMALLEST_CONTEXT, min(_CELLS, room // model.cache_bytes_a_token))

    def prepare(self, jobs: Sequence[Job]) -> list[list[Draw]]:
        """Tokenize. Another thread may do this while the wave before is decoded."""
        return [
            [Draw(self._chat.tokens(job.request.messages), job.request.decoding, key) for key in job.keys]
            for job in jobs
        ]

    def answer(self, jobs: Sequence[Sequence[Draw]]) -> Decoded:
        before = self.context.decoded
        fitting = [draw for job in jobs for draw in job if self._cells_of(draw) <= self._longest]
        found: dict[bytes, Reply] = {}
        for wave in self._waves(fitting):
            found.update(zip((draw.key for draw in wave), self._decode(wave), strict=True))
        replies = []
        for job in jobs:
            first, *rest = (found.get(draw.key) or self._too_long(draw) for draw in job)
            replies.append([replace(first, input_tokens=len(job[0].prompt)), *rest])
        return Decoded(replies, decoded=self.context.decoded - before)

    def _too_long(self, draw: Draw) -> Reply:
        more = "; a larger context would hold it" if self._longest < self._model.trained_context else ""
        return Reply(rejected=f"too long: {self._cells_of(draw)} tokens, in a context of {self._longest}{more}")

    @staticmethod
    def _cells_of(draw: Draw) -> int:
        return len(draw.prompt) + draw.decoding.max_tokens

    def _sequences_of(self, draw: Draw, before: Draw | None = None) -> int:
        """A state, or a further choice, comes from the sequence that its prompt already has."""
        if before and before.prompt == draw.prompt and (draw.decoding.depths or before.decoding.choices):
            return 0
        return 2 if draw.decoding.choices and self._trie(draw.decoding.choices).depth else 1

    def _waves(self, draws: Sequence[Draw]) -> list[list[Draw]]:
        """Cut by order and size alone, so that the same jobs always meet the same rounding errors."""
        waves: list[list[Draw]] = []
        cells = new_tokens = sequences = 0
        kinds: dict[bool, object] = {}  # of the wave's replies, and of its states, which go with replies of any kind
        for draw in draws:
            is_state, kind = bool(draw.decoding.depths), draw.decoding.depths or draw.decoding.choices
            recent = waves[-1][-6:] if waves else []
            shared = max((shared_length(draw.prompt, other.prompt) for other in recent), default=0)
            cells += self._cells_of(draw) - shared
            new_tokens += len(draw.prompt) - shared
            sequences += self._sequences_of(draw, recent[-1] if recent else None)
            if (
                not waves
                or sequences > self.context.capacity
                or cells > self.context.cells
                or (new_tokens > self._tuning.new_tokens and shared < len(draw.prompt))
                or kinds.get(is_state, kind) != kind
            ):
                waves.append([])
                cells, new_tokens, sequences, kinds = self._cells_of(draw), 0, self._sequences_of(draw), {}
            kinds[is_state] = kind
            waves[-1].append(draw)
        return waves

    def _decode(self, draws: Sequence[Draw], cleared: bool = False) -> list[Reply]:
        try:
            return self._with_states(draws) if any(d.decoding.depths for d in draws) else self._reply(draws)
        except MemoryError:
            if len(draws) == 1 and cleared:
                raise
            self.context.clear()
            fresh = [Draw(draw.prompt, draw.decoding, draw.key) for draw in draws]
            if len(fresh) == 1:  # the prefixes that were kept may have been in its way
                return self._decode(fresh, cleared=True)
            return self._decode(fresh[: len(fresh) // 2]) + self._decode(fresh[len(fresh) // 2 :])

    def _reply(self, draws: Sequence[Draw]) -> list[Reply]:
        self.context.states.clear()
        if not draws:
            return []
        self.context.stop_early(False)
        if choices := draws[0].decoding.choices:
            return self._chooser.choose(self._trie(choices), self.context, draws)
        return generate(self._model, self.context, draws)

    def _with_states(self, draws: Sequence[Draw]) -> list[Reply]:
        """A prompt that is answered in this wave gives its state from the same pass."""
        wanted = [draw for draw in draws if draw.decoding.depths]
        if not self.context.tap or self.context.tap.depths != wanted[0].decoding.depths:
            cells, decoded = self.context.cells, self.context.decoded
            del self.context  # the device may not hold two
            self.context = self._open_context(cells, tap=Tap(self._model, wanted[0].decoding.depths))
            self.context.decoded = decoded
        replies, states = iter(self._reply([draw for draw in draws if not draw.decoding.depths])), self.context.states
        if missing := list(dict.fromkeys(draw.prompt for draw in wanted if draw.prompt not in states)):
            self.context.stop_early(len(wanted) == len(draws))
            deque(self.context.prefill(missing), maxlen=0)
        return [Reply(state=states[draw.prompt]) if draw.decoding.depths else next(replies) for draw in draws]
