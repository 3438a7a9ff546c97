"""What a worker does: answer a wave of jobs on one device."""

from collections import deque
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from pkgutil import resolve_name

from msgspec.structs import replace

from uncttp.engine.providers.local.decoding.chat import Chat
from uncttp.engine.providers.local.decoding.choice import Chooser
from uncttp.engine.providers.local.decoding.free import Draw, generate
from uncttp.engine.providers.local.decoding.runtime import Loaded
from uncttp.engine.providers.local.decoding.tree import Tokens, shared_length
from uncttp.engine.providers.local.decoding.trie import Trie
from uncttp.engine.providers.local.worker_api import Decoded, Setup
from uncttp.engine.request import Job, Message, Reply, Request
from uncttp.messages import from_shell, option


def loader(kind: str) -> Callable[[Setup], Loaded]:
    """It imports the library."""
    load: Callable[[Setup], Loaded] = resolve_name(f"uncttp.engine.providers.local.{kind}.loading:load")
    return load


class Decoder:
    def __init__(self, setup: Setup) -> None:
        from_shell.set(setup.from_shell)
        loaded = loader(setup.kind)(setup)
        self._loaded, self.runtime, self.ready = loaded, loaded.runtime, loaded.ready
        self.chat = Chat(loaded.vocabulary)
        if self.chat.is_plain:
            plain = "This model has no chat template, so it gets the plain prompt."
            self.ready = replace(self.ready, notes=(*self.ready.notes, plain))
        self._longest = min(self.runtime.cells, loaded.trained_context)
        self._trie = lru_cache(maxsize=256)(partial(Trie, self.chat))
        self._beginning = lru_cache(maxsize=8)(self._tokens_before_a_text)
        self._chooser = Chooser()

    def prepare(self, jobs: Sequence[Job]) -> list[list[Draw]]:
        """Tokenize. Another thread may do this while the wave before is decoded."""
        return [[self._draw(job.request, key) for key in job.keys] for job in jobs]

    def _draw(self, request: Request, key: bytes) -> Draw:
        draw = Draw(self.chat.tokens(request.messages), request.decoding, key)
        if request.opening is not None:
            *before, last = request.messages
            draw.opening = self._beginning(*before, Message(last.role, last.content[: request.opening]))
        return draw

    def _tokens_before_a_text(self, *messages: Message) -> Tokens:
        """Without the last of them, which may merge with the text."""
        *before, last = messages
        one, other = (self.chat.tokens((*before, Message(last.role, last.content + text))) for text in "AB")
        return one[: shared_length(one, other)][:-1]

    def answer(self, jobs: Sequence[Sequence[Draw]]) -> Decoded:
        before = self.runtime.decoded
        fitting = [draw for job in jobs for draw in job if self._cells_of(draw) <= self._longest]
        found: dict[bytes, Reply] = {}
        for wave in self._waves(fitting):
            self.runtime.opening = wave[0].opening
            found.update(zip((draw.key for draw in wave), self._decode(wave), strict=True))
        replies = []
        for job in jobs:
            first, *rest = (found.get(draw.key) or self._too_long(draw) for draw in job)
            replies.append([replace(first, input_tokens=len(job[0].prompt)), *rest])
        return Decoded(replies, decoded=self.runtime.decoded - before)

    def _too_long(self, draw: Draw) -> Reply:
        more = (
            f"; a larger {option('context')} would hold it"
            if self._cells_of(draw) <= self._loaded.trained_context
            else ""
        )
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
        cells = new_cells = new_tokens = sequences = 0
        kinds: dict[bool, object] = {}  # of the wave's replies, and of its states, which go with replies of any kind
        for draw in draws:
            is_state, kind = bool(draw.decoding.depths), draw.decoding.depths or draw.decoding.choices
            recent = waves[-1][-6:] if waves else []
            shared = max((shared_length(draw.prompt, other.prompt) for other in recent), default=0)
            cells += self._cells_of(draw) - shared
            new_cells += self._cells_of(draw) - shared
            new_tokens += len(draw.prompt) - shared
            sequences += self._sequences_of(draw, recent[-1] if recent else None)
            if (
                not waves
                or sequences > self.runtime.capacity
                or cells > self.runtime.cells
                or (new_tokens > self._loaded.new_tokens and shared < len(draw.prompt))
                or new_cells > self._loaded.new_cells
                or kinds.get(is_state, kind) != kind
            ):
                waves.append([])
                cells, sequences, kinds = self._cells_of(draw), self._sequences_of(draw), {}
                new_cells = new_tokens = 0
            kinds[is_state] = kind
            waves[-1].append(draw)
        return waves

    def _decode(self, draws: Sequence[Draw], cleared: bool = False) -> list[Reply]:
        try:
            return self._with_states(draws) if any(d.decoding.depths for d in draws) else self._reply(draws)
        except MemoryError:
            if len(draws) == 1 and cleared:
                raise
            self.runtime.clear()
            fresh = [Draw(draw.prompt, draw.decoding, draw.key) for draw in draws]
            if len(fresh) == 1:  # the prefixes that were kept may have been in its way
                self.runtime.opening = None
                return self._decode(fresh, cleared=True)
            return self._decode(fresh[: len(fresh) // 2]) + self._decode(fresh[len(fresh) // 2 :])

    def _reply(self, draws: Sequence[Draw]) -> list[Reply]:
        self.runtime.states.clear()
        if not draws:
            return []
        self.runtime.stop_early(False)
        if choices := draws[0].decoding.choices:
            return self._chooser.choose(self._trie(choices), self.runtime, draws)
        return generate(self.chat, self.runtime, draws)

    def _with_states(self, draws: Sequence[Draw]) -> list[Reply]:
        """A prompt that is answered in this wave gives its state from the same pass."""
        wanted = [draw for draw in draws if draw.decoding.depths]
        self.runtime.read_states(wanted[0].decoding.depths)
        replies, states = iter(self._reply([draw for draw in draws if not draw.decoding.depths])), self.runtime.states
        if missing := list(dict.fromkeys(draw.prompt for draw in wanted if draw.prompt not in states)):
            self.runtime.stop_early(len(wanted) == len(draws))
            deque(self.runtime.prefill(missing), maxlen=0)
        return [Reply(state=states[draw.prompt]) if draw.decoding.depths else next(replies) for draw in draws]
