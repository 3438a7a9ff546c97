"""Defaults that depend on the task or the model."""

from msgspec.structs import replace

from uncttp.engine.prices import pieces
from uncttp.engine.providers import provider_for
from uncttp.probing import repeats
from uncttp.runs.manifest import Manifest
from uncttp.runs.spec import RunSpec


def with_repeats(new: Manifest) -> Manifest:
    """For a run that starts now. Whoever sets the temperature aside is always told how often answers flip."""
    provider = provider_for(new.model)
    wanted = provider.remote and (new.pipeline or provider.sets_own_temperature())
    if wanted and new.probing.repeats is None:
        return replace(new, probing=replace(new.probing, repeats=repeats.USUAL))
    return new


def with_room_for_labels(manifest: Manifest, spec: RunSpec) -> Manifest:
    answers, needed = manifest.answers, 2 * max(map(pieces, manifest.task.labels)) + 4
    if "max_tokens" in spec.given or answers.answers == "choice" or needed <= answers.max_tokens:
        return manifest
    return replace(manifest, answers=replace(answers, max_tokens=needed))
