"""Reading a run's replies again, with today's parser. No call is made, and what changes is kept in earlier/."""

import logging
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from uncttp.data.task import Instance
from uncttp.engine.cache import Keys, Store, decode_reply, open_replies
from uncttp.engine.engine import NOT_ASKED, Replies, Requests, trouble
from uncttp.engine.providers.table import provider_for
from uncttp.engine.request import Reply
from uncttp.engine.screen import Screen
from uncttp.errors import InputError
from uncttp.files import replacing, write_json
from uncttp.messages import command
from uncttp.probing.following import HintedSummary
from uncttp.probing.parse import PARSER
from uncttp.probing.summary import finished
from uncttp.probing.ttp import Probe
from uncttp.store.folder import EXAMPLES, next_earlier
from uncttp.store.manifest import PROBE
from uncttp.store.run import Run

log = logging.getLogger(__name__)


def update(run: Run) -> None:
    """Rows that another version of the parser read are read again, before anything is made of them."""
    if not (stored := run.summary) or stored.parser >= PARSER or run.manifest.kind != PROBE:
        return
    if not (changed := changes(run)):
        _note_the_parser(run)
        return
    with run.locked():
        rewrite(run, kept := next_earlier(run.path, "reread"))
        evaluated = _set_results_aside(run, kept)
    renewing = f" Its results rested on them, and are made again by: {command('resume', run.path)}" * evaluated
    said = "%d row(s) of %s had been misread, and are now read anew. The old ones are kept in %s.%s"
    log.warning(said, changed, run.path, kept, renewing)


def _note_the_parser(run: Run) -> None:
    assert run.summary
    now = replace(run.summary, parser=PARSER)
    if isinstance(now, HintedSummary) and now.follow_rate is None:
        tallied: Any = run.protocol.tally(row for _, row in run.stored_rows() if row)
        now.follow_rate, now.informative = tallied.follow_rate, tallied.informative
    with suppress(InputError, OSError), run.locked():  # a folder that cannot be written is read again next time
        write_json(run.path / "summary.json", now)
    run.summary = now


def _set_results_aside(run: Run, kept: Path) -> bool:
    found = results_of(run.path)
    move([*found, run.path / EXAMPLES] if found else [], kept, run)
    return bool(found)


def drop_superseded_rows(run: Run) -> None:
    """Before a run of the first release is probed further: its requests may since have been corrected.

    Rows that rest on a wrong prompt are made again. So are those with trimmed samples, if whole ones would join them.
    """
    if not (run.summary and run.summary.superseded):
        return
    provider = provider_for(run.manifest.model)
    done = sum(1 for _, row in run.stored_rows() if row and finished(row))
    spared = "samples" if done == run.probed_count else None

    def is_sound(text: Instance) -> bool:
        requests = (request for name, request in run.protocol.requests(text).items() if name != spared)
        return not any(provider.revision(one.decoding) or provider.revision_for(one.messages) for one in requests)

    now = run.summary
    if not all(is_sound(text) for text, row in run.stored_rows() if row):
        if not run.drafts:  # a dry run has drafts, and leaves the folder alone
            keep_rows(run, kept := next_earlier(run.path, "reread"))
            _set_results_aside(run, kept)
            log.warning("Some rows rest on requests that were at fault, and are made again. See %s.", kept)
        now = run.save_rows((row for text, row in run.stored_rows() if row and is_sound(text)), [])
    run.save_summary(replace(now, superseded=False), [])


def changes(run: Run) -> int:
    """How many rows would have other answers."""
    return sum(replace(new, cut_off=old.cut_off) != old for old, new in _both(run) if new is not old)


def rewrite(run: Run, kept: Path) -> None:
    keep_rows(run, kept)
    run.save_rows((new for _, new in _both(run)), [])


def keep_rows(run: Run, kept: Path) -> None:
    for name in filter(lambda name: (run.path / name).exists(), (run.protocol.file, "summary.json")):
        with replacing(kept / name) as scratch:
            shutil.copyfile(run.path / name, scratch)


def move(paths: Iterable[Path], folder: Path, run: Run) -> None:
    for path in filter(Path.exists, list(paths)):
        folder.mkdir(parents=True, exist_ok=True)
        path.replace(folder / path.name)
    run.forget()


def results_of(folder: Path) -> list[Path]:
    return [*folder.glob("results*.json"), *folder.glob("answers*.jsonl")]


def _both(run: Run) -> Iterator[tuple[Any, Any]]:
    """Each stored row, and the row that its replies make now. It is the same one if those are not at hand."""
    with ExitStack() as stack:
        folder = run.manifest.model.cache_folder
        cache = stack.enter_context(closing(open_replies(folder))) if folder.is_dir() else None
        for text, old in run.stored_rows():
            if old:
                yield old, _read_again(run, cache, text, old) if finished(old) else old


def _read_again(run: Run, cache: Store | None, text: Instance, old: Any) -> Any:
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
