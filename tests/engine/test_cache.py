import gzip
import json
import resource
import signal
from contextlib import closing
from pathlib import Path

import diskcache
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import lines, pairs, save, start, stored
from uncttp.bench.provider.behaviour import arbitrary_answer
from uncttp.engine.cache import open_replies
from uncttp.engine.request import Decoding, Message, Request, keys_of

PROBE = "probe data.csv --model openai:m"


def test_nothing_is_paid_for_twice(provider, probe):
    assert probe(pairs(10)).summary["requests"] == provider.counts.calls == 40
    again = probe(pairs(10), out="again").summary
    assert (again["requests"], again["cached"], provider.counts.calls) == (0, 40, 40)
    assert probe(pairs(11)).summary["requests"] == 4
    assert probe(pairs(11)[::-1] * 2).summary["requests"] == 0


def test_a_repeated_text_is_asked_once(provider, probe):
    assert len(list(probe(pairs(2) * 20))) == 40
    assert provider.counts.calls == 8


def test_from_three_samples_to_five_asks_for_two(provider, probe):
    three = list(probe(pairs(4)))
    provider.seen.clear()
    five = list(probe(pairs(4), samples=5))
    assert [seen.body["n"] for seen in provider.seen] == [2] * 4
    assert [row["samples"][:3] for row in five] == [row["samples"] for row in three]


@pytest.mark.parametrize("change", [{"model": "openai:other"}, {"max_tokens": 8}, {"labels": "good,bad,ugly"}])
def test_another_experiment_shares_nothing(provider, probe, change):
    probe(pairs(4))
    assert probe(pairs(4), **change).summary["cached"] == 0


def test_servers_share_replies_only_under_one_model_id(serve, probe):
    cached = []
    for model_id in (None, None, "same", "same"):
        serve()
        cached.append(probe(pairs(2), model_id=model_id).summary["cached"])
    assert cached == [0, 0, 0, 8]


@pytest.mark.parametrize("n", ["honour", "reject", "ignore"])
def test_draws_stay_distinct_on_a_server_that_honours_seeds(serve, probe, n):
    provider = serve(lambda prompt, draw: f"good, draw {draw}", n=n)
    assert all(len(set(row["replies"]["samples"])) == 3 for row in probe(pairs(10)))
    assert provider.counts.calls == {"honour": 40, "reject": 61, "ignore": 60}[n]


@pytest.mark.parametrize(("sign", "status", "repeats"), [(signal.SIGKILL, -9, 16), (signal.SIGINT, 130, 0)])
def test_a_killed_run_resumes_to_the_rows_of_an_unbroken_one(serve, cli, sign, status, repeats):
    signs = [sign]

    def answer(prompt, draw):
        if provider.counts.calls > 400 and signs:
            process.send_signal(signs.pop())
        return arbitrary_answer(prompt, draw)

    provider = serve(answer, latency=0.01)
    save("data.csv", pairs(300))
    process = start(*PROBE.split(), "--out", "run", "--concurrency", 8)
    process.communicate()
    assert process.returncode == status and provider.counts.calls < 1200
    cli("resume run")
    assert 1200 <= provider.counts.calls <= 1200 + repeats
    cli(f"{PROBE} --out unbroken --cache other")
    assert lines("run/probes.jsonl") == lines("unbroken/probes.jsonl")


def test_two_runs_share_a_cache_at_the_same_time(serve):
    serve(latency=0.005)
    save("data.csv", pairs(300))
    for process in [start(*PROBE.split(), "--out", name) for name in "ab"]:
        assert process.wait() == 0, process.communicate()
    assert lines("a/probes.jsonl") == lines("b/probes.jsonl")


def test_a_full_disk_stops_the_run_and_a_resume_ends_it(provider, cli):
    save("data.csv", pairs(500))

    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (600_000, 600_000))

    process = start(*PROBE.split(), "--out", "run", "--concurrency", 4, preexec_fn=small_disk)
    message = process.communicate()[1]
    assert process.returncode == 3 and "space" in message and "Traceback" not in message
    assert provider.counts.calls < 2000
    cli("resume run")
    assert stored("run/summary.json")["complete"] and provider.counts.calls <= 2000 + 2 * 4


requests = st.builds(
    Request,
    st.lists(st.builds(Message, st.sampled_from(["user", "system"]), st.text('a",', max_size=2)), max_size=2).map(
        tuple
    ),
    st.builds(Decoding, st.integers(1, 2), st.sampled_from([0.0, 0.7]), st.none() | st.integers(0, 1))
    | st.builds(Decoding, st.just(1), choices=st.sampled_from([("a", "b"), ("ab",)]), logprobs=st.booleans()),
)


@given(st.lists(st.tuples(st.text('m",', max_size=2), requests), min_size=2, max_size=30))
def test_keys_are_equal_only_for_equal_requests(asked):
    assert len({keys_of(*one)[0] for one in asked}) == len(set(asked))


@given(requests, st.integers(1, 9))
def test_more_draws_keep_the_keys_of_fewer(request, draws):
    keys = keys_of("m", Request(request.messages, request.decoding, draws, prefix="a hint"))
    assert keys[:1] == keys_of("m", request) and len(set(keys)) == draws


def test_an_export_fills_another_cache(provider, cli):
    save("data.csv", pairs(5))
    cli(f"{PROBE} --out a")
    cli("cache export all.gz")
    cli("cache import all.gz --cache other")
    assert json.loads(cli("cache stats --cache other --json").stdout)["replies"] == 30
    assert json.loads(cli(f"{PROBE} --out b --cache other --json").stdout)["requests"] == 0
    Path("cut.gz").write_bytes(gzip.compress(gzip.decompress(Path("all.gz").read_bytes())[:-9]))
    assert "Nothing was added" in cli("cache import cut.gz --cache third", 2).stderr
    assert json.loads(cli("cache stats --cache third --json").stdout)["replies"] == 0
    assert "Removed 0" in cli("cache prune --older-than 1").stdout
    assert "Removed 30" in cli("cache prune --older-than 0").stdout


class Touches:
    def __reduce__(self):
        return Path("unpickled").touch, ()


def test_a_pickle_in_the_cache_is_damage_and_is_never_loaded(provider, cli):
    save("data.csv", pairs(2))
    cli(f"{PROBE} --out a")
    with closing(open_replies(Path("cache"))) as store, diskcache.Cache(store.folder) as raw:
        raw[list(store.rows())[0][0]] = Touches()  # noqa: RUF015
    assert "1 damaged" in cli("cache verify", 3).stdout
    assert json.loads(cli(f"{PROBE} --out b --json").stdout)["requests"] == 1
    cli("cache verify")
    assert not Path("unpickled").exists()


def test_a_damaged_database_is_named_and_its_sound_replies_can_be_saved(provider, probe, cli):
    probe(pairs(200))
    with Path("cache/replies-v1/cache.db").open("r+b") as file:
        file.seek(file.read().rindex(b'{"text"') // 4096 * 4096)
        file.write(b"\xff" * 4096)
    assert "cache export" in cli("cache verify", 3).stdout
    cli("cache export rest.gz")
    assert "no cache" in cli("cache export rest.gz --cache typo", 2).stderr
    cli("cache import rest.gz --cache new")
    assert 0 < probe(pairs(200), cache="new", out="again").summary["requests"] < 60
