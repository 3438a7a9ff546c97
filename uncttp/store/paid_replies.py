"""cache.json: which cache has the replies that a run paid for, so that they are not paid for again without it."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

from msgspec import Struct

from uncttp.engine.cache import Mark, marks_of, new_mark, open_replies
from uncttp.engine.credentials import HIDDEN
from uncttp.engine.meter import Meter
from uncttp.engine.providers.table import provider_for
from uncttp.files import digest, read_json, write_json
from uncttp.messages import option, visible
from uncttp.store.run import Run

FORMAT = 1
_FILE = "cache.json"


class _Note(Struct, frozen=True):
    format: int
    folder: str  # where the cache was last seen
    mark: Mark
    identity: str  # a hash of the name under which the replies are cached


def why_lost(run: Run) -> str | None:
    """None if the run may make calls: its replies are within reach, or it has none, or the user does without."""
    model, identity, note = run.manifest.model, run.manifest.identity, _read(run)
    if model.pay_again or not (run.stored and provider_for(model).remote):
        return None
    afresh = f"To go on without them, and pay again for those that are needed, give {option('pay_again', True)}."
    has_moved = HIDDEN in identity and HIDDEN not in model.base_url[0]  # to a server that is named in whole
    if note and has_moved and note.identity != digest(identity):
        return (
            f"This run's replies are cached under {identity}. A part of that may be a key, so it was not stored. "
            f"Give that {option('base_url')} again. {afresh}"
        )
    with closing(open_replies(model.cache_folder)) as cache:
        if note:
            found = note.mark in marks_of(cache.folder)
        else:  # as after a merge. All that can be told is that an empty cache is not the one.
            summary = Run(run.path, run.stored).summary
            has_paid = summary and (summary.input_tokens or not summary.holds_nothing)
            found = not has_paid or any(cache.rows())
    if found:
        return None
    now, was = model.cache_folder.absolute(), note.folder if note else str(run.stored.model.cache_folder.absolute())
    where = "If it has moved" if was == str(now) else f"They went to {visible(was)}. Wherever that cache is now"
    return (
        f"The cache in {now} lacks the replies that this run has paid for. {where}, name it with {option('cache')}. "
        f"{afresh}"
    )


@contextmanager
def noted(run: Run, meters: Sequence[Meter]) -> Iterator[None]:
    """It is written before the first call, as a run may be killed. A start that gets no reply is tied to no cache."""
    model, earlier = run.manifest.model, _read(run)
    if not provider_for(model).remote:
        yield
        return
    with closing(open_replies(model.cache_folder)) as cache:
        marks = marks_of(cache.folder)
        mark = earlier.mark if earlier and earlier.mark in marks else new_mark(cache.folder)
    identity = digest(run.manifest.identity)
    if earlier and HIDDEN in run.manifest.identity and not model.pay_again:  # the whole one is not at hand
        identity = earlier.identity
    write_json(run.path / _FILE, _Note(FORMAT, str(model.cache_folder.absolute()), mark, identity))
    try:
        yield
    finally:
        if not (earlier or any(meter.input_tokens or meter.cached_draws for meter in meters)):
            (run.path / _FILE).unlink(missing_ok=True)


def _read(run: Run) -> _Note | None:
    return read_json(path, _Note, newest=FORMAT) if (path := run.path / _FILE).exists() else None
