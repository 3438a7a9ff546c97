"""What is asked, what comes back, and the key that ties them together."""

import hashlib
from collections.abc import Callable

import msgspec
from msgspec import Struct

KEY_FORMAT = 1


class Message(Struct, frozen=True, gc=False):
    role: str
    content: str


class Decoding(Struct, frozen=True, omit_defaults=True):
    """Every option that can change a reply.

    This is hashed into the cache key with its defaults left out. A new field must therefore default
    to today's behaviour, and no default may ever change.
    """

    max_tokens: int
    temperature: float = 0.0
    seed: int | None = None  # set for samples only
    choices: tuple[str, ...] = ()  # the allowed answers, sorted; empty for free decoding
    logprobs: bool = False
    reasoning_effort: str | None = None
    depths: tuple[int, ...] = ()  # asks for no reply, but for the hidden state at these percentages of the layers


class Request(Struct, frozen=True, gc=False):
    messages: tuple[Message, ...]
    decoding: Decoding
    draws: int = 1
    prefix: str = ""  # a hint, not in the key: requests that name the same prefix begin alike
    first: int = 0  # the index of its first draw: 1 asks a greedy prompt a second time
    wider: tuple[Decoding, ...] = ()  # not in the key: if the cache has the reply to one of these, that serves too
    # Not in the key: so many characters of the last message are the same in all of a run's requests. A local model
    # decodes those by themselves and keeps nothing else, so that no wave is rounded differently for what came before.
    opening: int | None = None


class Step(Struct, frozen=True, array_like=True, gc=False):
    """A token of an answer. Tokens are their UTF-8 bytes read as Latin-1, since one may end within a character."""

    token: str
    likeliest: dict[str, float]  # log-probabilities of the tokens that might have stood there


class Reply(Struct, frozen=True, omit_defaults=True, gc=False):
    """One draw, as the cache stores it. A call's usage stands on its first draw only."""

    text: str = ""
    finish: str = "stop"
    input_tokens: int = 0
    output_tokens: int = 0
    margin: float | None = None  # how far, in logits, a greedy answer was from being another
    probabilities: dict[str, float] | None = None  # of each allowed answer, at this temperature
    top_logprobs: dict[str, float] | None = None  # of the likeliest first tokens, in a reply that has no `steps`
    steps: list[Step] | None = None  # from the start of the answer, past any thinking and JSON
    state: bytes | None = None  # at the prompt's last token: little-endian float16, one depth after another
    truncated: bool = False  # the server counted far fewer tokens than the prompt has; never cached
    model: str | None = None  # the name that the server gave to whatever answered
    checked: int = 0  # for an API's reply that names no label: when it was found to be the model's, in Unix time
    rejected: str | None = None  # why this prompt cannot be answered
    error: str | None = None  # why no reply came; never in the cache

    @property
    def answered(self) -> bool:
        return self.rejected is None and self.error is None

    @property
    def is_text(self) -> bool:
        """Whether a label can be looked for in it, as it cannot in a hidden state."""
        return self.answered and self.state is None

    @property
    def cut_off(self) -> bool:
        return self.finish == "length"

    @property
    def said(self) -> str | None:
        return self.text if self.answered else None


Reader = Callable[[Reply], str | None]  # the label that a reply gives, if any


class Job(Struct, frozen=True, gc=False):
    """The draws of a request that are still missing, by their keys."""

    request: Request
    keys: list[bytes]
    place: int = 0  # of its request, among all those of a pass

    def part(self, start: int, stop: int | None = None) -> "Job":
        return Job(self.request, self.keys[start:stop])


_encode = msgspec.json.Encoder().encode


def keys_of(identity: str, request: Request) -> list[bytes]:
    """A key for each draw: the request's digest, then the draw's index, so that draws are stored together."""
    digest = hashlib.sha256(_encode((KEY_FORMAT, identity, request.messages, request.decoding))).digest()
    if request.draws == 1:
        return [digest + request.first.to_bytes(2)]
    return [digest + draw.to_bytes(2) for draw in range(request.first, request.first + request.draws)]


def seed_of(key: bytes) -> int:
    """A 31-bit seed that follows from the run's seed, the messages and the draw's index."""
    return int.from_bytes(hashlib.sha256(key).digest()[:4]) >> 1
