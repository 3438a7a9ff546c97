"""What a kind of model must say of itself. `table.py` lists the kinds."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from uncttp.engine.budget import Budget
from uncttp.engine.engine import Backend
from uncttp.engine.meter import Meter
from uncttp.engine.options import ModelOptions
from uncttp.engine.prices import Price, estimate_tokens, parse_price
from uncttp.engine.request import Decoding, Job, Message
from uncttp.messages import option

if TYPE_CHECKING:
    from openai import AsyncOpenAI

NO_MODEL = "none:no-model"
MODEL_FORMS = "openai:NAME, hf:OWNER/REPO, hf:FOLDER, llama:FILE.gguf or llama:OWNER/REPO"

Estimator = Callable[[Job], tuple[int, float]]  # a call's input tokens, and its share of a run's seconds


@dataclass(frozen=True)
class Resources:
    """What an invocation lends to a back end."""

    price: Price | None
    budget: Budget
    meter: Meter
    receipts: Path  # the folder for what is paid for and not yet collected
    client: "AsyncOpenAI | None"


class Provider(ABC):
    """A kind of model, with one model's options. Only `backend` has no default."""

    can: ClassVar[frozenset[str]] = frozenset()  # of choice, logprobs, batch and states
    remote: ClassVar[bool] = False  # its calls may cost money, and we do not control how it decodes
    tuned_by: ClassVar[tuple[str, str]] = ("concurrency", "1,4,16,64,256")  # what `uncttp bench` varies, and how

    def __init__(self, options: ModelOptions) -> None:
        self.options = options

    @abstractmethod
    def backend(self, resources: Resources) -> Backend:
        """It must neither connect nor load a model until it is given a job."""

    def settled(self) -> ModelOptions:
        """The options as a run stores them: checked, and with nothing left to the working folder or the shell."""
        return self.options

    def identity(self) -> str:
        """The name under which replies are cached. It changes whenever the replies may."""
        return f"id:{self.options.model_id}" if self.options.model_id else self._identity()

    def _identity(self) -> str:
        return self.options.model

    def revision(self, decoding: Decoding) -> str:
        """It joins the identity in a cache key. It changes when such requests come to be put to the model otherwise."""
        return ""

    def revision_for(self, messages: Sequence[Message]) -> str:
        """The same, for a change that concerns only some texts."""
        return ""

    def state_width(self) -> int:
        """Of the hidden state at one depth, if it `can` give states."""
        return 0

    def fingerprint(self) -> str:
        """Equal for models whose outputs a fitted head may take for each other's, wherever they are served."""
        return self._identity()

    def files(self) -> list[Path]:
        """Those that the model consists of, if it is on this machine."""
        return []

    def copied_to(self, folder: Path) -> str:
        """The name of the model whose `files` are in that folder."""
        return self.options.model

    def identity_after(self, earlier: ModelOptions, identity: str) -> str:
        """The identity when a run goes on that was started with the `earlier` options and that `identity`."""
        return self.identity()

    def price(self) -> Price | None:
        return parse_price(self.options.price) if self.options.price else None

    def price_advice(self) -> str:
        """What to do when `price` knows none."""
        return f"Give {option('price', 'IN,OUT')}, in dollars for a million tokens."

    def sets_own_temperature(self) -> bool:
        """Whether it is known not to be asked at temperature 0, so that its answers flip by chance."""
        return False

    def shares(self) -> Hashable:
        """Equal for models that share a rate limit or a device, and so must take turns."""
        return self.options.model

    def longest_reply(self, decoding: Decoding) -> int:
        """Tokens, if the options suggest a model that reasons up to its cap. Else 0."""
        return 0

    def estimator(self) -> Estimator:
        return lambda job: (estimate_tokens(job.request), 0.0)
