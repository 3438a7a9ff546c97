"""Defaults that depend on the task or the model. None of them makes stored work pay again."""

import logging
from contextlib import closing
from itertools import islice
from pathlib import Path

from msgspec import UNSET
from msgspec.structs import replace

from uncttp.data.ingest import read_instances
from uncttp.engine.cache import open_replies
from uncttp.engine.prices import pieces
from uncttp.engine.providers import provider_for
from uncttp.engine.request import keys_of
from uncttp.messages import option
from uncttp.probing import repeats
from uncttp.probing.prompts import Prompter
from uncttp.runs.manifest import Manifest
from uncttp.runs.run import split_file
from uncttp.runs.spec import RunSpec

log = logging.getLogger(__name__)

_LOOKED_UP = 200  # texts


def with_repeats(new: Manifest) -> Manifest:
    """For a run that starts now. Whoever sets the temperature aside is always told how often answers flip."""
    wanted = (new.pipeline or "temperature" in new.model.extra_fields) and provider_for(new.model).remote
    if wanted and new.probing.repeats is UNSET:
        return replace(new, probing=replace(new.probing, repeats=repeats.USUAL))
    return new


def with_room_for_labels(manifest: Manifest, spec: RunSpec, drafted: Path, folder: Path) -> Manifest:
    """`folder` is where the run would lie with the usual cap."""
    answers, needed = manifest.answers, 2 * max(map(pieces, manifest.task.labels)) + 4
    if "max_tokens" in spec.given or answers.answers == "choice" or needed <= answers.max_tokens:
        return manifest
    stored = Manifest.read(folder)
    if not (stored.answers == answers if stored else _is_cached(manifest, drafted)):
        return replace(manifest, answers=replace(answers, max_tokens=needed))
    log.warning(
        "A reply of %d tokens may be too short for the longest label. That cap is kept, as replies with it are paid "
        "for already. To ask again with more room, give %s.",
        *(answers.max_tokens, option("max_tokens", needed)),
    )
    return manifest


def _is_cached(manifest: Manifest, drafted: Path) -> bool:
    prompter, texts = Prompter(manifest.task, manifest.answers), read_instances(drafted / split_file("train"))
    keys = [keys_of(manifest.identity, prompter.plain(text))[0] for text in islice(texts, _LOOKED_UP)]
    with closing(open_replies(manifest.model.cache_folder)) as cache:
        return bool(cache.known(keys))
