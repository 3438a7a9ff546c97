"""predict: label new texts with a fit or an example file."""

import os
from typing import Any, Unpack

import msgspec

from uncttp.commands.command import Client, Command, Given, optional_path, start
from uncttp.data.options import DataOptions
from uncttp.data.sources import Source
from uncttp.engine.options import ModelOptions
from uncttp.files import anchored
from uncttp.keywords import PredictKeywords, StrPath
from uncttp.predicting.summary import PredictionSummary
from uncttp.probing.options import AnswerOptions
from uncttp.reports import terminal
from uncttp.reports.console import say
from uncttp.result import Result
from uncttp.steps.spec import LabellingOptions, options_of
from uncttp.threads import blocking, in_thread

OPTIONS = options_of(
    ModelOptions,
    DataOptions,
    AnswerOptions,
    LabellingOptions,
    without=("task", "labels", "label_separator", "group_column", "pay_again"),
)


async def apredict(
    examples: StrPath,
    data: Source,
    *,
    out: StrPath | None = None,
    to_label: StrPath | None = None,
    client: Client = None,
    progress: bool = False,
    **options: Unpack[PredictKeywords],
) -> Result:
    """Label new texts with a fit's folder or an example file. Each row of `data` gets a row, with its other columns.

    `data` may also be a list of `Path`s. The rows are kept in memory, unless `out` names a .csv or .jsonl file.
    The model is the stored one unless another is given. A remote server never is, lest a file steer your key.
    `to_label` names a .csv file for the texts that are most worth labelling, in order.
    """
    await in_thread(__import__, "uncttp.predicting.streaming")  # numpy is slow to import, and a probe needs none
    from uncttp.predicting import streaming

    spec, invocation = start(OPTIONS, options, client, progress)
    outputs = optional_path(out), optional_path(to_label)
    return await streaming.predict(spec.on(texts=data), anchored(examples), *outputs, invocation)


predict = blocking(apredict)


class _Typed(os.PathLike[str]):
    """A file's name as it was typed. A `Path` would spoil the slashes of hf://."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __fspath__(self) -> str:
        return self._name


def _of_files(
    examples: str, *data: str, out: str = "predictions.csv", to_label: str | None = None, progress: bool, **given: Any
) -> Result:
    return predict(examples, list(map(_Typed, data)), out=out, to_label=to_label, progress=progress, **given)


def _show(result: Result, _: Given) -> None:
    terminal.show_summary(summary := msgspec.convert(result.summary, PredictionSummary))
    if summary.promised:
        say(summary.promised)
    terminal.show_spending(result.summary)
    say(result.path or "Nothing was written.")


COMMAND = Command(
    name="predict",
    function=_of_files,
    help="Label new texts with a fitted classifier or an example file. Each row keeps its other columns.",
    example="fits/reviews new.csv --out labelled.csv",
    arguments={
        "examples": ("DIR|FILE", "A fit's folder, or a file from select."),
        "data": ("DATA...", "The texts to label: files, or a pattern."),
        "out": ("FILE", "A .csv or .jsonl file."),
        "to_label": ("FILE", "Also list the texts that are most worth labelling, as a .csv."),
    },
    options=OPTIONS,
    helps={"label_column": None},
    show=_show,
)
