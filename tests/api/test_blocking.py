"""The API beside threads, forks and event loops."""

import asyncio
import multiprocessing
import subprocess
import sys

import pytest

import uncttp
from tests.helpers import pairs, save, start, stored


@pytest.mark.filterwarnings("ignore:.*fork")
def test_the_blocking_api_works_in_a_forked_child(provider, probe):
    probe(pairs(2))
    child = multiprocessing.get_context("fork").Process(target=probe, args=[pairs(3)], daemon=True)
    child.start()
    child.join(60)  # only a hang takes that long
    child.kill()
    assert (child.exitcode, provider.counts.calls) == (0, 12)


@pytest.mark.timeout(120, method="thread")
def test_the_blocking_api_works_inside_a_selector(provider, probe):
    def asking(candidates, shots, rng):
        rows = probe([(one.text, one.label) for one in candidates], model="openai:other")
        return [one for one, row in zip(candidates, rows, strict=True) if row["category"]][:2]

    found = uncttp.evaluate(
        probe(pairs(4)), validation=pairs(2), test=pairs(2, "new"), methods="random", selectors={"a": asking}
    )
    assert [result["method"] for result in found] == ["random", "a"]


@pytest.mark.timeout(120, method="thread")
def test_an_exit_inside_a_call_reaches_the_caller_and_the_next_call_works(provider, probe):
    def leaving(candidates, shots, rng):
        sys.exit(7)

    run = probe(pairs(4))
    with pytest.RaisesGroup(SystemExit, allow_unwrapped=True, flatten_subgroups=True):
        uncttp.evaluate(run, validation=pairs(2), test=pairs(2, "new"), methods="random", selectors={"a": leaving})
    assert len(list(probe(pairs(2, "next")))) == 2


def test_a_command_finishes_though_nobody_reads_its_notices(provider):
    child = start("probe", save("data.csv", pairs(4)), "--model", "openai:m", "--out", "run")
    child.stderr.close()
    try:
        assert child.wait(120) == 0 and stored("run/summary.json")["complete"]
    finally:
        child.kill()
        child.stdout.close()


def test_naming_an_async_function_imports_nothing_on_the_callers_loop(provider):
    program = """
import asyncio, sys, uncttp
async def main():
    before = len(sys.modules)
    work = uncttp.aprobe([("a", "x"), ("b", "y")], model="openai:m")
    assert len(sys.modules) == before
    assert (await work).summary["complete"]
asyncio.run(main())
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_every_public_name_is_there():
    assert [getattr(uncttp, name).__name__ for name in uncttp.__all__] == uncttp.__all__
    assert set(uncttp.__all__) <= set(dir(uncttp)) and not hasattr(uncttp, "absent")


def longest_stretch(work):
    """The most function calls that the loop makes without a turn for other tasks. Unlike time, they do not vary."""
    calls = longest = 0

    def count(frame, event, arg):
        """A task that spun to see each turn would starve the other threads of the interpreter's lock."""
        nonlocal calls, longest
        if event == "call":
            calls = 0 if frame.f_code is asyncio.BaseEventLoop._run_once.__code__ else calls + 1
            longest = max(longest, calls)

    async def main():
        sys.setprofile(count)
        try:
            await work
        finally:
            sys.setprofile(None)

    asyncio.run(main())
    return longest


@pytest.mark.parametrize("options", [{"selfcheck": True}, {"dry_run": True}, {"batch": True}])
def test_aprobe_holds_the_callers_loop_for_no_longer_with_more_rows(provider, probe, options):
    """The texts repeat, so that few calls are made."""
    rows = [
        (f"{text} {i}" if options.get("dry_run") else text, label) for i, (text, label) in enumerate(pairs(4) * 750)
    ]
    probe(pairs(2), **options)  # for what is imported on first use
    for _ in ("fresh", "finished"):
        assert longest_stretch(uncttp.aprobe(rows, model="openai:m", cache="cache", out="run", **options)) < 30_000
