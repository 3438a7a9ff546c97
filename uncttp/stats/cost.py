"""What labelling a text costs, from the replies that were paid for."""

from dataclasses import dataclass
from typing import Any

from uncttp.engine.engine import Replies
from uncttp.engine.prices import Price, Usage


@dataclass
class Cost:
    price: Price | None
    texts: int = 0
    asked: int = 0  # of those texts; a cascade settles the others with no call
    prompt_tokens: int = 0
    dollars: float = 0.0

    def count(self, replies: Replies) -> None:
        answered = [reply for draws in replies.values() for reply in draws if reply.answered]
        self.texts += bool(answered) or not replies
        self.asked += bool(answered)
        self.prompt_tokens += sum(reply.input_tokens for reply in answered)
        if self.price:  # a call's usage stands on its first draw, which may be the only one
            calls = (reply for reply in answered if reply.input_tokens or reply.output_tokens)
            self.dollars += sum(self.price.of(Usage(call.input_tokens, call.output_tokens)) for call in calls)

    @property
    def tokens_per_text(self) -> float:
        return self.prompt_tokens / max(self.texts, 1)

    @property
    def per_1000(self) -> float | None:
        """In dollars, with no discount for the provider's cache. None if there are calls and no price is known."""
        if not self.asked:
            return 0.0
        return 1000 * self.dollars / self.texts if self.price else None

    @property
    def fields(self) -> dict[str, Any]:
        asked = round(self.asked / max(self.texts, 1), 4)
        return {"tokens_per_text": round(self.tokens_per_text, 1), "cost_per_1000": self.per_1000, "share_asked": asked}
