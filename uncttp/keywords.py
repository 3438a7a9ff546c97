"""The options as typed keywords. `make keywords` writes this file from their declarations: do not edit it."""

from collections.abc import Sequence
from os import PathLike
from typing import Literal, TypedDict

StrPath = str | PathLike[str]


class _Shared(TypedDict, total=False):
    model_id: str | None
    base_url: str | Sequence[str] | None
    api_key_env: str | Sequence[str] | None
    rpm: float | Sequence[float] | None
    tpm: float | Sequence[float] | None
    concurrency: int | None
    timeout: float | None
    patience: float | None
    batch: bool | None
    workers: int | None
    devices: str | None
    threads: int | None
    wave: int | None
    context: int | None
    ray: str | None
    cache: StrPath | None
    price: str | tuple[float, float] | None
    max_cost: float | None
    dry_run: bool | None


class ProbeKeywords(_Shared, total=False):
    model: str | None
    task: StrPath | None
    labels: str | Sequence[str] | None
    text_column: str | Sequence[str] | None
    label_column: str | None
    encoding: str | None
    delimiter: str | None
    no_header: bool | None
    no_quotes: bool | None
    member: str | None
    skip_invalid: bool | None
    limit: int | None
    shard: str | None
    samples: int | None
    temperature: float | None
    seed: int | None
    selfcheck: bool | None
    logprobs: bool | None
    unlabelled: bool | None
    protocol: str | None
    answers: Literal["choice", "free"] | None
    max_tokens: int | None
    reasoning_effort: str | None


class RunKeywords(_Shared, total=False):
    model: str | Sequence[str] | None
    task: StrPath | Sequence[StrPath] | None
    labels: str | Sequence[str] | None
    text_column: str | Sequence[str] | None
    label_column: str | None
    encoding: str | None
    delimiter: str | None
    no_header: bool | None
    no_quotes: bool | None
    member: str | None
    skip_invalid: bool | None
    limit: int | None
    samples: int | None
    temperature: float | None
    seed: int | None
    selfcheck: bool | None
    logprobs: bool | None
    protocol: str | None
    answers: Literal["choice", "free"] | None
    max_tokens: int | None
    reasoning_effort: str | None
    methods: str | Sequence[str] | None
    shots: str | int | Sequence[int] | None
    seeds: int | None
    search: Literal["full", "race"] | None
    embedding_model: str | None
    sizes: str | int | Sequence[int] | None


class ResumeKeywords(_Shared, total=False):
    model: str | None


class EvaluateKeywords(_Shared, total=False):
    methods: str | Sequence[str] | None
    shots: str | int | Sequence[int] | None
    seeds: int | None
    search: Literal["full", "race"] | None
    embedding_model: str | None
    model: str | None
    text_column: str | Sequence[str] | None
    label_column: str | None
    encoding: str | None
    delimiter: str | None
    no_header: bool | None
    no_quotes: bool | None
    member: str | None
    skip_invalid: bool | None


class PredictKeywords(_Shared, total=False):
    model: str | None
    text_column: str | Sequence[str] | None
    label_column: str | None
    encoding: str | None
    delimiter: str | None
    no_header: bool | None
    no_quotes: bool | None
    member: str | None
    skip_invalid: bool | None
    answers: Literal["choice", "free"] | None
    max_tokens: int | None
    reasoning_effort: str | None
