"""Reading a run's replies again, with today's parser. No call is made, and what changes is kept in earlier/."""

import logging
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from uncttp.data.task import Instance
from uncttp.engine.cache import Keys, Store, decode_reply, open_replies
from uncttp.engine.engine import NOT_ASKED, Replies, Requests, trouble
from uncttp.engine.request import Reply
from uncttp.engine.screen import Screen
from uncttp.files import replacing
from uncttp.probing.summary import finished
from uncttp.probing.ttp import Probe
from uncttp.runs import probing

if TYPE_CHECKING:
    from uncttp.runs.run import Run

log = logging.getLogger(__name__)


def next_folder(run: "Run") -> Path:
    return next(path for number in count(1) if not (path := run.path / "earlier" / f"reread-{number}").exists())


def changes(run: "Run") -> int:
    """How many rows would have other answers."""
    return sum(replace(new, cut_off=old.cut_off) != old for old, new in _both(run) if new is not old)


def rewrite(run: "Run", kept: Path) -> None:
    keep_rows(run, kept)
    run.save_rows((new for _, new in _both(run)), [])


def keep_rows(run: "Run", kept: Path) -> None:
    for name in filter(lambda name: (run.path / name).exists(), (run.protocol.file, "summary.json")):
        with replacing(kept / name) as scratch:
            shutil.copyfile(run.path / name, scratch)


def move(paths: Iterable[Path], folder: Path, run: "Run") -> None:
    for path in filter(Path.exists, list(paths)):
        folder.mkdir(parents=True, exist_ok=True)
        path.replace(folder / path.name)
    run.forget()


def results_of(folder: Path) -> list[Path]:
    return [*folder.glob("results*.json"), *folder.glob("answers*.jsonl")]


def _both(run: "Run") -> Iterator[tuple[Any, Any]]:
    """Each stored row, and the row that its replies make now. It is the same one if those are not at hand."""
    with ExitStack() as stack:
        folder = run.manifest.model.cache_folder
        cache = stack.enter_context(closing(open_replies(folder))) if folder.is_dir() else None
        for text, old in probing.stored_rows(run):
            if old:
                yield old, _read_again(run, cache, text, old) if finished(old) else old


def _read_again(run: "Run", cache: Store | None, text: Instance, old: Any) -> Any:
    protocol, keys = run.protocol, Keys(run.manifest.identity)
    replies = _cached(cache, keys, protocol.requests(text))
    if isinstance(old, Probe):
        new = protocol.row(text, {name: _as_stored(old, name, some) for name, some in replies.items()})
        return replace(new, margins=old.margins, probabilities=old.probabilities, selfcheck=old.selfcheck)
    if protocol.follow_up and not any(trouble(replies)):
        replies = {**replies, **_cached(cache, keys, protocol.follow_up(text, replies))}
    return old if trouble(replies)[1] else protocol.row(text, replies)


def _cached(cache: Store | None, keys: Keys, requests: Requests) -> Replies:
    wanted = {name: keys.of(request) for name, request in requests.items()}
    found = cache.get([key for some in wanted.values() for key in some]) if cache else {}
    return {
        name: [Screen.as_read(decode_reply(found[key])) if key in found else NOT_ASKED for key in some]
        for name, some in wanted.items()
    }


def _as_stored(row: Probe, name: str, cached: list[Reply]) -> list[Reply]:
    """The row's own replies. The cache's are taken only if they are the same, as they tell better how each ended."""
    texts = stored if isinstance(stored := row.replies[name], list) else [stored]
    if row.probably_cut:
        return [Screen.as_read(Reply(truncated=True))] * len(texts)
    if texts == [reply.said for reply in cached]:
        return cached
    longest = sorted(range(len(texts)), key=lambda at: -len(texts[at]))[: row.cut_off.count(name)]
    return [Reply(text, "length" if at in longest else "stop") for at, text in enumerate(texts)]
