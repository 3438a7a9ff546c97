"""The options as typed keywords. Their defaults and meanings are with the option values that they fill."""

from collections.abc import Sequence
from os import PathLike
from typing import Literal, TypedDict

StrPath = str | PathLike[str]


class Reading(TypedDict, total=False):
    text_column: str | Sequence[str] | None
    label_column: str | None
    encoding: str | None
    delimiter: str | None
    no_header: bool
    no_quotes: bool
    member: str | None
    skip_invalid: bool


class Limits(TypedDict, total=False):
    model_id: str | None
    base_url: str | Sequence[str] | None
    api_key_env: str | Sequence[str] | None
    rpm: float | Sequence[float] | None
    tpm: float | Sequence[float] | None
    concurrency: int | None
    timeout: float
    patience: float
    batch: bool
    workers: int | None
    devices: str | None
    threads: int | None
    wave: int | None
    context: int | None
    ray: str | None
    cache: StrPath | None
    price: str | tuple[float, float] | None
    max_cost: float | None


class Answering(TypedDict, total=False):
    answers: Literal["free", "choice"]
    max_tokens: int
    reasoning_effort: str | None


class ProbeKeywords(Reading, Limits, Answering, total=False):
    task: StrPath | None
    labels: str | Sequence[str] | None
    limit: int | None
    shard: str | None
    samples: int
    temperature: float
    seed: int
    selfcheck: bool
    logprobs: bool
    unlabelled: bool


class EvaluateKeywords(Reading, Limits, total=False):
    methods: str | Sequence[str] | None
    shots: int | Sequence[int]
    seeds: int
    search: Literal["full", "race"]
    embedding_model: str


class PredictKeywords(Reading, Limits, Answering, total=False):
    pass
