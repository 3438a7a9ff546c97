"""score: a saved classifier on a labelled file, alone or against another."""

from typing import Unpack

import msgspec

from uncttp.commands.command import Client, Command, Given, start
from uncttp.data.options import DataOptions
from uncttp.data.sources import Source
from uncttp.engine.options import ModelOptions
from uncttp.errors import InputError
from uncttp.files import anchored
from uncttp.keywords import ScoreKeywords, StrPath
from uncttp.messages import option
from uncttp.reports import terminal
from uncttp.reports.console import say
from uncttp.result import Result
from uncttp.scoring import sentences
from uncttp.scoring.options import ScoreOptions
from uncttp.scoring.summary import ScoreSummary, Standing
from uncttp.steps.spec import LabellingOptions, options_of
from uncttp.threads import blocking, in_thread

OPTIONS = options_of(
    ScoreOptions, ModelOptions, DataOptions, LabellingOptions, without=("task", "labels", "text_in_each", "pay_again")
)


async def ascore(
    classifier: StrPath,
    data: Source,
    *,
    against: StrPath | None = None,
    client: Client = None,
    progress: bool = False,
    **options: Unpack[ScoreKeywords],
) -> Result:
    """Score a saved classifier on labelled texts that it has not learnt from, and check its promise there.

    With `against`, the one that it is to replace, both are scored on the same rows. The summary's `outcome` is
    "passed", "worse" or "broken", and none of them raises. The rows are the scored texts. Nothing is written.
    """
    await in_thread(__import__, "uncttp.scoring.work")  # numpy is slow to import, and a probe needs none
    from uncttp.scoring import work

    spec, invocation = start(OPTIONS, options, client, progress)
    if against is not None and not str(against):  # as from a script whose variable is not set, which must not pass
        raise InputError(f"{option('against')} is empty. Name the classifier to compare with, or leave it out.")
    if against is None and spec.own.max_loss is not None:
        raise InputError(
            f"{option('max_loss')} limits the loss to another classifier. Name it with {option('against')}."
        )
    paths = [anchored(one) for one in (classifier, against) if one is not None]
    return await work.score(spec.on(texts=data), paths, invocation)


score = blocking(ascore)


def _show(result: Result, _: Given) -> None:
    own, found = msgspec.convert(result.summary, Standing), msgspec.convert(result.summary, ScoreSummary)
    terminal.show_spending(result.summary)
    say(sentences.headline(own, found), style="bold")
    for line in sentences.findings(own, found):
        say(line)
    say(sentences.next_step(own, found), style="bold")


COMMAND = Command(
    name="score",
    function=score,
    help="Score a saved classifier on a labelled file, and check its promise. The exit status is 4 if it is worse "
    "than the one in --against, and else 5 if its promise is broken.",
    example="fits/new this-week.csv --against fits/old",
    arguments={
        "classifier": ("DIR", "The folder of a fit, of label or of an export."),
        "data": ("FILE", "Labelled texts: a file, a folder or a quoted pattern."),
        "against": ("DIR", "The classifier that it is to replace."),
    },
    options=OPTIONS,
    helps={"group_column": "Rows that share its value, such as an author, count as one group. Default: the fit's."},
    show=_show,
)
