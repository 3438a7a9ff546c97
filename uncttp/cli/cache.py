"""cache stats, verify, prune, export and import."""

import json
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from uncttp.cli.flags import AsJson, Group, WithVariables
from uncttp.cli.output import STOPPED, reporting
from uncttp.engine.cache import Store, open_replies, tools
from uncttp.errors import InputError
from uncttp.files import as_path, default_cache
from uncttp.reports.console import say

app = typer.Typer(cls=Group, help="Look after the cache of replies.", no_args_is_help=True)

Folder = Annotated[
    Path | None,
    typer.Option("--cache", metavar="DIR", help="Default: the platform's cache folder."),
]


@contextmanager
def _opened(folder: Path | None, *, create: bool = False) -> Iterator[Store]:
    with reporting():
        if folder and not create and not as_path(folder).is_dir():
            raise InputError(f"There is no cache in {folder}. Check --cache.")
        with closing(open_replies(as_path(folder) if folder else default_cache())) as store:
            yield store


@app.command(cls=WithVariables)
def stats(folder: Folder = None, as_json: AsJson = False) -> None:
    """Count the replies and their tokens.

    Example: uncttp cache stats
    """
    with _opened(folder) as store:
        found = {"folder": str(store.folder.parent), **asdict(tools.stats(store))}
        say(json.dumps(found) if as_json else "\n".join(f"{k.replace('_', ' ')}: {v}" for k, v in found.items()))


@app.command(cls=WithVariables)
def verify(folder: Folder = None) -> None:
    """Check the database and every reply in it. The exit status is 3 if anything is damaged.

    Example: uncttp cache verify
    """
    with _opened(folder) as store:
        if damage := store.damage():
            say(f"The database is damaged ({damage[0]}).\n`uncttp cache export` saves the rest, for a new --cache.")
            raise typer.Exit(STOPPED)
        found = tools.stats(store)
        say(f"{found.replies:,} replies are sound, and {found.damaged:,} damaged.")
        if found.damaged:
            say("`uncttp cache prune` removes those.")
            raise typer.Exit(STOPPED)


@app.command(cls=WithVariables)
def prune(
    folder: Folder = None,
    older_than: Annotated[
        float | None, typer.Option(metavar="DAYS", min=0, help="Also replies older than this.")
    ] = None,
    rejected: Annotated[
        bool, typer.Option("--rejected", help="Also rejections, as after raising a server's limit.")
    ] = False,
    failed: Annotated[
        bool,
        typer.Option("--failed", help="Also replies that were empty or gave no label, such as a gateway's notice."),
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count them.")] = False,
) -> None:
    """Remove damaged replies, and any others that you name. They would have to be paid for again.

    Example: uncttp cache prune --older-than 90 --dry-run
    """
    with _opened(folder) as store:
        keys = tools.prunable(store, older_than, rejected, failed)
        if keys and not dry_run:
            tools.prune(store, keys)
        say(f"{'Would remove' if dry_run else 'Removed'} {len(keys):,} replies.")


@app.command(cls=WithVariables)
def export(file: Path, folder: Folder = None) -> None:
    """Write every reply to one file of gzipped JSON Lines.

    Example: uncttp cache export replies.jsonl.gz
    """
    with _opened(folder) as store:
        say(f"Exported {tools.export_to(store, as_path(file)):,} replies to {file}")


@app.command("import", cls=WithVariables)
def import_(file: Path, folder: Folder = None) -> None:
    """Add the replies of an export. It is plain data, and can run no code.

    Example: uncttp cache import replies.jsonl.gz
    """
    with _opened(folder, create=True) as store:
        say(f"Added {tools.import_from(store, as_path(file)):,} replies.")
