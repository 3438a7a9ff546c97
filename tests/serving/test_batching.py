"""Many callers of one classifier."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import uncttp
from tests import tickets
from uncttp.engine.cache.memory import MemoryStore
from uncttp.predicting.batching import Batcher


class Work:
    """It fails on "bad", and never ends for a long text."""

    def __init__(self):
        self.batches = []
        self.batcher = Batcher(self, len, 8, alone=True)

    async def __call__(self, items):
        self.batches.append("".join(items))
        await asyncio.sleep(0 if len(items[0]) < 10 else 1000)
        if "bad" in items:
            raise ValueError
        return [item.upper() for item in items]

    def together(self, *calls):
        async def main():
            return await asyncio.gather(*map(self.batcher, calls))

        return asyncio.run(main())


def test_callers_share_batches_and_a_large_call_takes_its_turn():
    work = Work()
    assert work.together("abcdefghijkl", "x", "yz", "") == [list("ABCDEFGHIJKL"), ["X"], ["Y", "Z"], []]
    assert work.batches == ["axybzcde", "fghijkl"]


def test_an_item_that_fails_takes_no_other_with_it():
    (first, failed), (other,) = Work().together(["a", "bad"], ["b"])
    assert (first, type(failed), other) == ("A", ValueError, "B")


def test_a_long_item_holds_up_no_short_one_and_a_caller_that_has_gone_is_not_worked_for():
    async def main():
        slow = asyncio.create_task(work.batcher(["long" * 9]))
        gone = asyncio.create_task(work.batcher("abcdefgh" * 9))
        assert await work.batcher("x") == ["X"]
        gone.cancel()
        assert await work.batcher("y" * 30) == ["Y"] * 30 and not slow.done()

    work = Work()
    asyncio.run(main())
    assert "".join(work.batches).count("a") < 4


def test_a_slow_call_to_the_model_holds_up_no_other_thread_and_its_repeat_is_free(cascade):
    calls = cascade.counts.calls
    with uncttp.Classifier.load("fit") as classifier, ThreadPoolExecutor(2) as threads:
        slow = [threads.submit(classifier.predict, ["ticket stuck"]) for _ in range(2)]
        assert cascade.holds.wait(120)
        assert classifier.predict(["ticket 9-1"]) == [tickets.truth("ticket 9-1")]
        cascade.go_on.set()
        assert [one.result() for one in slow] == [[tickets.truth("ticket stuck")]] * 2
    assert cascade.counts.calls == calls + 2


def test_concurrency_is_a_limit_for_all_callers_together(cascade):
    async def main():
        async with uncttp.Classifier.load("fit", concurrency=2) as classifier:
            await asyncio.gather(*(classifier.apredict([text]) for text, _ in tickets.coded(20, seed=9)))

    class Counting:
        now = most = 0

        async def __aenter__(self):
            self.now += 1
            self.most = max(self.most, self.now)

        async def __aexit__(self, *_):
            self.now -= 1

    cascade.behaviour.latency, cascade._slots = 0.02, Counting()
    asyncio.run(main())
    assert 1 <= cascade._slots.most <= 2


def test_a_service_keeps_only_its_latest_replies_and_a_pass_keeps_all_of_its_own():
    shared, keys = MemoryStore(most_bytes=3000), [bytes([number]) for number in range(100)]
    shared.put([(keys[0], b"first")])
    own = MemoryStore(behind=shared)
    assert own.known(keys) == {keys[0]}
    own.put((key, b"reply") for key in keys[1:])
    assert shared.known(keys) == set(keys[-11:]) and own.known(keys) == set(keys)
