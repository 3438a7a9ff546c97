"""export: write a folder with all that labelling needs."""

import os
from typing import Any

from uncttp.commands.command import Command, Given
from uncttp.files import anchored
from uncttp.keywords import StrPath
from uncttp.messages import command
from uncttp.reports.console import say
from uncttp.result import Result
from uncttp.steps.spec import LabellingOptions, RunSpec, options_of


def export(classifier: StrPath, *, out: StrPath, embedding_model: StrPath | None = None) -> Result:
    """Write a classifier to the folder `out`, with its models and a card. That goes wherever a fit's folder does.

    `embedding_model` names the classifier's own, if that has moved. The summary's `needs` lists what the folder
    cannot hold, such as an API.
    """
    from uncttp.exporting.folder import write  # numpy is slow to import, and a probe needs none

    spec = RunSpec.parse(options_of(LabellingOptions), {"embedding_model": embedding_model}, unread=["dry_run"])
    summary: dict[str, Any] = write(anchored(classifier), anchored(out), spec)
    return Result(anchored(out), summary)


def _show(result: Result, _: Given) -> None:
    summary, folder = result.summary, os.fspath(result)
    say(f"The classifier {summary['classifier']} is in {folder} ({summary['bytes'] / 1e6:,.1f} MB).")
    say("\n".join(summary["needs"]) or "It needs no network, no cache and no torch.")
    say(f"Its card is {os.path.join(folder, 'README.md')}\nTo serve it: {command('serve', folder)}")  # noqa: PTH118


COMMAND = Command(
    name="export",
    function=export,
    help="Write a folder with all that labelling needs, the embedding model included, and a model card.",
    example="fits/reviews --out exports/reviews-1",
    arguments={
        "classifier": ("DIR", "A fit's folder, or one from label."),
        "out": ("FOLDER", "A new folder."),
        "embedding_model": ("TEXT", "The repo or folder of the classifier's embedding model, if it has moved."),
    },
    show=_show,
)
