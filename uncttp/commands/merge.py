"""merge: put the shards of a run together again."""

import heapq
from collections.abc import Iterable, Sequence
from pathlib import Path

from msgspec.structs import replace

from uncttp.commands.command import Command, paths_of
from uncttp.errors import InputError
from uncttp.files import anchored, scratch_folder, write_lines
from uncttp.keywords import StrPath
from uncttp.messages import command, option
from uncttp.probing.summary import finished
from uncttp.result import Result
from uncttp.steps.drafting import placed
from uncttp.steps.kinds import load
from uncttp.store.folder import split_file
from uncttp.store.grid import open_run
from uncttp.store.manifest import Manifest
from uncttp.store.run import Run


def merge(*shards: StrPath | Iterable[StrPath], out: StrPath) -> Result:
    """Put the shards of a run together again. The result is that of `load(out)`."""
    _merge(list(map(open_run, paths_of(shards))), anchored(out))
    return load(out)


def _merge(shards: Sequence[Run], out: Path) -> None:
    """The rows come from the shards' folders, so their caches may be on other machines."""
    whole = _unsharded(shards[0].manifest)
    for shard in shards:
        if shard.manifest.probing.shard is None:
            raise InputError(f"{shard.path} was not probed with {option('shard')}.")
        if differences := whole.differences(_unsharded(shard.manifest)):
            raise InputError(f"{shards[0].path} and {shard.path} are of different runs: {'; '.join(differences)}.")
        if not (shard.summary and shard.summary.complete and all(row for _, row in shard.stored_rows())):
            raise InputError(f"{shard.path} is not finished. Go on with {command('resume', shard.path)}")
    have = sorted(tuple(map(int, (shard.manifest.probing.shard or "").split("/"))) for shard in shards)
    if have != [(index, have[0][1]) for index in range(have[0][1])]:
        listing = ", ".join(f"{index}/{count}" for index, count in have)
        raise InputError(f"Each of the {have[0][1]} shards is needed once, and these are: {listing}.")
    train = replace(whole.data["train"], rows=sum(shard.manifest.data["train"].rows for shard in shards))
    with scratch_folder() as scratch:
        instances = heapq.merge(*(shard.instances("train") for shard in shards), key=lambda one: one.id)
        write_lines(scratch / split_file("train"), instances)
        run = placed(replace(whole, data={"train": train}), scratch, out)
        with run.locked():
            run.commit()
            rows = zip(
                heapq.merge(*map(Run.stored_rows, shards), key=lambda one: one[0].id), run.stored_rows(), strict=True
            )
            run.save_rows((old if old and finished(old) else new for (_, new), (_, old) in rows), [])


def _unsharded(manifest: Manifest) -> Manifest:
    train = replace(manifest.data["train"], fingerprint=manifest.whole_fingerprint)
    return replace(manifest, probing=replace(manifest.probing, shard=None), data={"train": train})


COMMAND = Command(
    name="merge",
    function=merge,
    help="Put the shards of a run together again.",
    example="runs/shard-0 runs/shard-1 --out runs/whole",
    arguments={"shards": ("DIR...", "The folders of all the shards."), "out": ("DIR", "The whole run's folder.")},
)
