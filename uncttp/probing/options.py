"""The experiment's parameters."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from uncttp.engine.request import Decoding


class AnswerOptions(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    answers: Annotated[
        Literal["free", "choice"],
        Meta(title="Answers", description="free: as in the paper. choice: held to the labels, with probabilities."),
    ] = "free"
    max_tokens: Annotated[
        int, Meta(ge=1, le=100_000, title="Answers", description="Longest reply; more for long labels.")
    ] = 16
    reasoning_effort: Annotated[
        str | None, Meta(title="Answers", description="Passed to an API's reasoning model, such as none.")
    ] = None

    def greedy(self, labels: tuple[str, ...]) -> Decoding:
        choices = tuple(sorted(labels)) if self.answers == "choice" else ()
        return Decoding(self.max_tokens, choices=choices, reasoning_effort=self.reasoning_effort)


class ProbeOptions(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    limit: Annotated[
        Annotated[int, Meta(ge=1)] | None, Meta(title="Probing", description="Probe only the first N texts.")
    ] = None
    shard: Annotated[
        Annotated[str, Meta(pattern=r"^\d+/\d+$")] | None,
        Meta(title="Probing", description="I/N: probe every Nth text, from the Ith. I counts from 0."),
    ] = None
    samples: Annotated[
        int,
        Meta(
            ge=0,
            le=100,
            title="Probing",
            description="How many random replies to draw for each probed text, for the sampling baseline; 0 for none.",
        ),
    ] = 3
    temperature: Annotated[float, Meta(gt=0, le=2, title="Probing", description="Of those random replies.")] = 0.7
    seed: Annotated[
        int, Meta(ge=0, lt=2**62, title="Probing", description="Of wrong labels, draws, splits and examples.")
    ] = 0
    selfcheck: Annotated[bool, Meta(title="Probing", description="Also score each text with SelfCheckGPT.")] = False
    logprobs: Annotated[bool, Meta(title="Probing", description="Ask an API for label probabilities.")] = False
    unlabelled: Annotated[
        bool, Meta(title="Probing", description="The texts have no labels: rank which to label next.")
    ] = False
    protocol: Annotated[
        str | None, Meta(title="Probing", description="How each text is asked about. Default: ttp, the paper's.")
    ] = None
    hint: Annotated[
        Literal["paper", "gentle"], Meta(title="Probing", description="paper, or gentle: give a label as a mere guess.")
    ] = "paper"
    repeats: Annotated[
        Annotated[int, Meta(ge=0, le=100_000)] | None,
        Meta(
            title="Probing",
            description="Greedy prompts to ask twice, to see if answers flip. Default: 50 in run and fit on an API.",
        ),
    ] = None
