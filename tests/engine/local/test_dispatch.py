from contextlib import closing
from pathlib import Path

import anyio
import pytest

from uncttp import InputError
from uncttp.engine.cache import Keys, Store
from uncttp.engine.feed import Feed
from uncttp.engine.meter import Meter
from uncttp.engine.options import ModelOptions
from uncttp.engine.providers.local.workers import devices
from uncttp.engine.providers.local.workers.dispatch import Dispatch
from uncttp.engine.request import Decoding, Message, Request


def test_work_goes_to_the_worker_that_holds_its_prefix_and_a_quick_worker_takes_the_rest():
    requests = [Request((Message("user", f"{p}{i}"),), Decoding(1), prefix=p) for p in "ab" for i in range(6)]

    async def prefixes(store):
        dispatch = Dispatch(Feed(lambda: requests, Keys("m"), store, store, Meter()), workers=2)
        return "".join([(await dispatch.take(worker, 2)).prefix for worker in (0, 1, 0, 1, 1, 1)])

    with closing(Store(Path("cache"))) as store:
        assert anyio.run(prefixes, store) == "ababba"


@pytest.mark.parametrize(("workers", "size"), [(1, 5), (2, 3)])
def test_only_a_lone_workers_wave_holds_several_prefixes(workers, size):
    requests = [Request((Message("user", f"{p}{i}"),), Decoding(1), prefix=p) for p in "ab" for i in range(3)]
    with closing(Store(Path("cache"))) as store:
        dispatch = Dispatch(Feed(lambda: requests, Keys("m"), store, store, Meter()), workers)
        assert len(anyio.run(dispatch.take, 0, 5).jobs) == size


@pytest.mark.parametrize(("opening", "expected"), [(None, ["134", "567"]), (0, ["1", "345", "67"])])
def test_repeatable_waves_keep_their_bounds_whichever_replies_are_cached(opening, expected):
    requests = [Request((Message("user", str(i)),), Decoding(1), opening=opening) for i in range(8)]

    async def waves(store):
        dispatch = Dispatch(Feed(lambda: requests, Keys("m"), store, store, Meter()), workers=1)
        taken = [await dispatch.take(0, 3) for _ in expected]
        return ["".join(job.request.messages[0].content for job in wave.jobs) for wave in taken]

    with closing(Store(Path("cache"))) as store:
        store.put((Keys("m").of(requests[at])[0], b"{}") for at in (0, 2))
        assert anyio.run(waves, store) == expected


@pytest.mark.parametrize(
    ("options", "visible", "threads"),
    [
        ({}, ["4", "5", "6"], 4),
        ({"devices": "0,2"}, ["4", "6"], 4),
        ({"devices": "0+1"}, ["4,5"], 4),
        ({"devices": "1", "workers": 2}, ["5", "5"], 4),
        ({"devices": "cpu", "workers": 2}, ["", ""], 8),
        ({"gpu_layers": 0}, [""], 16),
        ({"gpu_layers": 20, "devices": "1"}, ["5"], 16),  # the other layers run on the CPU
    ],
)
def test_workers_are_placed_on_the_visible_devices(monkeypatch, options, visible, threads):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,5,6")
    monkeypatch.setattr(devices, "cores", lambda: 16)
    found = devices.placements(ModelOptions(model="llama:m", **options), lambda: True)
    assert [(at.environment["CUDA_VISIBLE_DEVICES"], at.threads) for at in found] == [(v, threads) for v in visible]


def test_a_missing_gpu_is_named(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    with pytest.raises(InputError, match="not there"):
        devices.placements(ModelOptions(model="llama:m", devices="0,1"), lambda: True)


def test_a_workers_threads_do_not_spin_for_long_unless_the_user_says_so(monkeypatch):
    monkeypatch.delenv("GOMP_SPINCOUNT", raising=False)
    assert int(devices.Placement((), 2).environment["GOMP_SPINCOUNT"]) < 300_000  # GCC's default
    monkeypatch.setenv("GOMP_SPINCOUNT", "infinite")
    assert devices.Placement((), 2).environment["GOMP_SPINCOUNT"] == "infinite"
