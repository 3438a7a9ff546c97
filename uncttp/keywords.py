"""The options as typed keywords. `make keywords` writes this file from their declarations: do not edit it."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any, Literal, TypedDict

StrPath = str | PathLike[str]


class _Part1(TypedDict, total=False):  # probe, resume, evaluate, predict
    model: str | None


class _Part2(TypedDict, total=False):  # probe, run, resume, evaluate, predict
    model_id: str | None
    base_url: str | Sequence[str] | None
    api_key_env: str | Sequence[str] | None
    rpm: float | Sequence[float] | None
    tpm: float | Sequence[float] | None
    concurrency: int | None
    timeout: float | None
    patience: float | None
    extra_body: str | Mapping[str, Any] | None
    header: str | Sequence[str] | None
    batch: bool | None
    workers: int | None
    devices: str | None
    threads: int | None
    wave: int | None
    context: int | None
    ray: str | None
    cache: StrPath | None
    price: str | tuple[float, float] | tuple[float, float, float] | None
    max_cost: float | None
    dry_run: bool | None


class _Part3(TypedDict, total=False):  # probe
    task: StrPath | None
    shard: str | None
    unlabelled: bool | None


class _Part4(TypedDict, total=False):  # probe, run
    labels: str | Sequence[str] | None
    limit: int | None
    samples: int | None
    temperature: float | None
    seed: int | None
    selfcheck: bool | None
    logprobs: bool | None
    protocol: str | None


class _Part5(TypedDict, total=False):  # probe, run, evaluate, predict
    text_column: str | Sequence[str] | None
    label_column: str | None
    encoding: str | None
    delimiter: str | None
    no_header: bool | None
    no_quotes: bool | None
    member: str | None
    skip_invalid: bool | None


class _Part6(TypedDict, total=False):  # probe, run, resume
    repeats: int | None


class _Part7(TypedDict, total=False):  # probe, run, predict
    answers: Literal["choice", "free"] | None
    max_tokens: int | None
    reasoning_effort: str | None


class _Part8(TypedDict, total=False):  # run
    model: str | Sequence[str] | None
    task: StrPath | Sequence[StrPath] | None
    sizes: str | int | Sequence[int] | None


class _Part9(TypedDict, total=False):  # run, evaluate
    methods: str | Sequence[str] | None
    shots: str | int | Sequence[int] | None
    seeds: int | None
    search: Literal["full", "race"] | None
    embedding_model: str | None


class _Part10(TypedDict, total=False):  # resume
    reread: bool | None


class ProbeKeywords(_Part1, _Part2, _Part3, _Part4, _Part5, _Part6, _Part7): ...


class RunKeywords(_Part2, _Part4, _Part5, _Part6, _Part7, _Part8, _Part9): ...


class ResumeKeywords(_Part1, _Part2, _Part6, _Part10): ...


class EvaluateKeywords(_Part1, _Part2, _Part5, _Part9): ...


class PredictKeywords(_Part1, _Part2, _Part5, _Part7): ...
