"""The options as typed keywords. `make keywords` writes this file from their declarations: do not edit it."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any, Literal, TypedDict

StrPath = str | PathLike[str]


class _Part1(TypedDict, total=False):  # label, fit, predict, score, probe, evaluate, resume, classifier
    model: str | None


class _Part2(TypedDict, total=False):  # label, fit, predict, score, run, probe, evaluate, resume, classifier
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
    workers: int | None
    devices: str | None
    gpu_layers: int | None
    dtype: Literal["bfloat16", "float16", "float32"] | None
    threads: int | None
    wave: int | None
    context: int | None
    ray: str | None
    cache: StrPath | None
    price: str | tuple[float, ...] | None
    max_cost: float | None
    dry_run: bool | None


class _Part3(TypedDict, total=False):  # label, fit, predict, score, run, probe, evaluate, resume
    batch: bool | None


class _Part4(TypedDict, total=False):  # label, fit, run, probe, evaluate, resume
    pay_again: bool | None


class _Part5(TypedDict, total=False):  # label, fit, probe
    task: StrPath | None


class _Part6(TypedDict, total=False):  # label, fit, run, probe
    labels: str | Sequence[str] | None
    seed: int | None
    hint: Literal["gentle", "paper"] | None


class _Part7(TypedDict, total=False):  # label, fit, predict, score, run, probe, evaluate, classifier
    text_column: str | Sequence[str] | None


class _Part8(TypedDict, total=False):  # label, fit, predict, score, run, probe, evaluate
    label_column: str | None
    encoding: str | None
    delimiter: str | None
    no_header: bool | None
    quote: str | None
    no_quotes: bool | None
    trust_quotes: bool | None
    extra_cells: Literal["join", "keep"] | None
    member: str | None
    skip_invalid: bool | None


class _Part9(TypedDict, total=False):  # label, fit, predict, run, probe, evaluate
    text_in_each: Literal["file", "line"] | None


class _Part10(TypedDict, total=False):  # label, fit, predict, run, probe
    answers: Literal["choice", "free"] | None
    max_tokens: int | None
    reasoning_effort: str | None


class _Part11(TypedDict, total=False):  # label
    agreement: float | None
    wavering: bool | None


class _Part12(TypedDict, total=False):  # label, fit, predict, score, run, evaluate, classifier
    embedding_model: StrPath | None


class _Part13(TypedDict, total=False):  # label, fit, run, resume
    no_report: bool | None


class _Part14(TypedDict, total=False):  # fit, score
    metric: str | None


class _Part15(TypedDict, total=False):  # fit
    prefer: Literal["quality", "speed"] | None
    max_price: float | None
    max_error: float | None
    challenge: bool | None
    sample: int | None


class _Part16(TypedDict, total=False):  # fit, run, evaluate
    methods: str | Sequence[str] | None
    shots: str | int | Sequence[int] | None
    seeds: int | None
    neighbours: int | None


class _Part17(TypedDict, total=False):  # fit, score, run, probe, evaluate
    label_separator: str | None
    group_column: str | None


class _Part18(TypedDict, total=False):  # fit, run, probe
    limit: int | None
    samples: int | None
    temperature: float | None
    logprobs: bool | None


class _Part19(TypedDict, total=False):  # fit, run, probe, resume
    repeats: int | None


class _Part20(TypedDict, total=False):  # score
    new_labels: bool | None
    max_loss: float | None


class _Part21(TypedDict, total=False):  # run
    model: str | Sequence[str] | None
    task: StrPath | Sequence[StrPath] | None
    sizes: str | int | Sequence[int] | None


class _Part22(TypedDict, total=False):  # run, probe
    selfcheck: bool | None
    protocol: str | None


class _Part23(TypedDict, total=False):  # run, evaluate
    search: Literal["full", "race"] | None


class _Part24(TypedDict, total=False):  # probe
    shard: str | None
    unlabelled: bool | None


class _Part25(TypedDict, total=False):  # resume
    reread: bool | None


class LabelKeywords(
    _Part1, _Part2, _Part3, _Part4, _Part5, _Part6, _Part7, _Part8, _Part9, _Part10, _Part11, _Part12, _Part13
): ...


class FitKeywords(
    _Part1,
    _Part2,
    _Part3,
    _Part4,
    _Part5,
    _Part6,
    _Part7,
    _Part8,
    _Part9,
    _Part10,
    _Part12,
    _Part13,
    _Part14,
    _Part15,
    _Part16,
    _Part17,
    _Part18,
    _Part19,
): ...


class PredictKeywords(_Part1, _Part2, _Part3, _Part7, _Part8, _Part9, _Part10, _Part12): ...


class ScoreKeywords(_Part1, _Part2, _Part3, _Part7, _Part8, _Part12, _Part14, _Part17, _Part20): ...


class RunKeywords(
    _Part2,
    _Part3,
    _Part4,
    _Part6,
    _Part7,
    _Part8,
    _Part9,
    _Part10,
    _Part12,
    _Part13,
    _Part16,
    _Part17,
    _Part18,
    _Part19,
    _Part21,
    _Part22,
    _Part23,
): ...


class ProbeKeywords(
    _Part1,
    _Part2,
    _Part3,
    _Part4,
    _Part5,
    _Part6,
    _Part7,
    _Part8,
    _Part9,
    _Part10,
    _Part17,
    _Part18,
    _Part19,
    _Part22,
    _Part24,
): ...


class EvaluateKeywords(_Part1, _Part2, _Part3, _Part4, _Part7, _Part8, _Part9, _Part12, _Part16, _Part17, _Part23): ...


class ResumeKeywords(_Part1, _Part2, _Part3, _Part4, _Part13, _Part19, _Part25): ...


class ClassifierKeywords(_Part1, _Part2, _Part7, _Part12): ...
