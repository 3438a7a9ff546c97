"""The tokens and the time of a local model's calls, for a dry run. Only its vocabulary is loaded."""

import logging
from collections import deque
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from uncttp.engine.prices import REPLY_TOKENS, by_line
from uncttp.engine.providers.local.decoding.chat import Chat
from uncttp.engine.providers.local.decoding.tree import shared_length
from uncttp.engine.providers.local.decoding.vocabulary import Vocabulary
from uncttp.engine.providers.local.workers.devices import Placement
from uncttp.engine.request import Job, Message

log = logging.getLogger(__name__)

_FLOPS_A_CORE, _FLOPS_A_GPU = 1e11, 1e14


class Outline(NamedTuple):
    """What is known of a model without loading its weights."""

    vocabulary: Vocabulary
    parameters: int
    trained_context: int


class Estimates:
    def __init__(self, outline: Outline, placements: Sequence[Placement]) -> None:
        vocabulary, parameters, self._longest = outline
        self._has_warned = False
        self._chat = Chat(vocabulary)
        flops = sum(_FLOPS_A_GPU if at.gpus else _FLOPS_A_CORE * at.threads for at in placements)
        self._seconds_a_token = 2 * parameters / flops
        start = len(vocabulary.tokenize("\n"))  # some tokenizers put a space before a text, but not before each line
        self._count = by_line(lambda line: len(vocabulary.tokenize(f"\n{line}")) - start)
        self._frame = cache(self._frame_of)
        self._recent = deque([""], maxlen=4)

    def __call__(self, job: Job) -> tuple[int, float]:
        """Only those tokens take time that no recent prompt shares."""
        messages, decoding = job.request.messages, job.request.decoding
        frame, closing = self._frame(tuple(message.role for message in messages))
        text = "".join(message.content for message in messages)
        own = text[max(shared_length(text, other) for other in self._recent) :]
        self._recent.append(text)
        new = self._count(own) + closing if own else 0
        generated = 0 if decoding.choices or decoding.depths else REPLY_TOKENS * job.request.draws
        tokens = frame + sum(self._count(one.content) for one in messages)
        if tokens + decoding.max_tokens > self._longest and not self._has_warned:
            self._has_warned = True
            log.warning(
                "A prompt has about %d tokens, with its instruction, labels and examples, and this model takes %d with "
                "its reply. The text of any such prompt will be rejected.",
                *(tokens, self._longest),
            )
        return tokens, (new + generated) * self._seconds_a_token

    def _frame_of(self, roles: tuple[str, ...]) -> tuple[int, int]:
        """The tokens that the chat template adds, and how many of them follow the last message."""
        one, other = (self._chat.tokens(tuple(Message(role, word) for role in roles)) for word in "AB")
        return len(one) - len(roles) * self._count("A"), shared_length(one[::-1], other[::-1])
