"""Putting the shards of a run together again."""

import heapq
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from uncttp.errors import InputError
from uncttp.files import write_lines
from uncttp.probing.tally import StanceTally, Tally
from uncttp.runs.folder import Manifest, RunFolder
from uncttp.runs.ranking import write_to_label
from uncttp.runs.staging import differences_between, move_in, scratch_folder


def merge(shards: Sequence[RunFolder], target: RunFolder) -> dict[str, Any]:
    """The rows come from the shards' folders, so their caches may be on other machines."""
    manifests = [shard.manifest() for shard in shards]
    whole = _unsharded(manifests[0])
    for shard, manifest in zip(shards, manifests, strict=True):
        if manifest.probing.shard is None:
            raise InputError(f"{shard.path} was not probed with --shard.")
        if differences := differences_between(whole, _unsharded(manifest)):
            raise InputError(f"{shards[0].path} and {shard.path} are of different runs: {'; '.join(differences)}.")
        if not (shard.summary() or {}).get("complete"):
            raise InputError(f"{shard.path} is not finished. Run: uncttp resume {shard.path}")
    have = sorted(tuple(map(int, (manifest.probing.shard or "").split("/"))) for manifest in manifests)
    if have != [(index, have[0][1]) for index in range(have[0][1])]:
        listing = ", ".join(f"{index}/{count}" for index, count in have)
        raise InputError(f"Each of the {have[0][1]} shards is needed once, and these are: {listing}.")
    rows = sum(manifest.data["train"].rows for manifest in manifests)
    whole = replace(whole, data={"train": replace(whole.data["train"], rows=rows)})
    with scratch_folder() as staged, target.locked():
        write_lines(staged.split("train"), heapq.merge(*(s.instances("train") for s in shards), key=lambda i: i.id))
        move_in(staged, whole, target)
        if whole.probing.unlabelled:
            stances = StanceTally()
            parts = (shard.stance_rows() for shard in shards)
            write_lines(target.stances, map(stances.add, heapq.merge(*parts, key=lambda row: row.id)))
            summary = stances.summary() | write_to_label(target)
        else:
            tally = Tally(whole.task.labels)
            write_lines(target.probes, map(tally.add, heapq.merge(*(s.rows() for s in shards), key=lambda row: row.id)))
            summary = tally.summary()
        return target.save_summary(summary | {"requests": 0, "cached": 0, "cost_usd": None})


def _unsharded(manifest: Manifest) -> Manifest:
    train = replace(manifest.data["train"], fingerprint=manifest.whole_fingerprint)
    return replace(manifest, probing=replace(manifest.probing, shard=None), data={"train": train})
