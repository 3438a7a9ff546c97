"""A run that goes on keeps to its cap, and does not pay twice because its cache has moved."""

import json
import shutil
from pathlib import Path

import pytest

import uncttp
from tests.helpers import pairs, save, start, stored, until

PROBE = "probe data.csv --model openai:m --out run --price 10,30"
EVALUATE = "evaluate run --validation validation.csv --test test.csv --methods random"


@pytest.fixture(autouse=True)
def _data(_isolated):
    save("data.csv", pairs(40))
    save("validation.csv", pairs(20, "some held-out words,"))
    save("test.csv", pairs(20, "another thing entirely:"))


def billed(provider):
    return (provider.counts.input_tokens * 10 + provider.counts.output_tokens * 30) / 1e6


def test_resumes_that_name_no_cap_share_the_one_that_was_given(provider, cli):
    assert "uncttp resume run --max-cost 0.03" in cli(f"{PROBE} --max-cost 0.03", 3).stderr
    for again in ("resume run", "resume run", PROBE):
        assert "--max-cost 0.03 is reached" in cli(again, 3).stderr
    assert 0.025 < billed(provider) <= 0.03
    cli("resume run --max-cost 0.02", 3)
    assert 0.04 < billed(provider) <= 0.05
    cli("resume run --max-cost inf")
    cli(EVALUATE)


def test_an_evaluation_has_what_its_probe_left_of_the_cap(provider, cli):
    cli(f"{PROBE} --max-cost 0.15")
    assert "Keeping to the cap of $0.15" in cli(EVALUATE, 3).stderr
    assert 0.14 < billed(provider) <= 0.15


def test_a_kept_cap_is_never_dropped_for_want_of_a_price(serve, cli):
    serve()
    cli(f"{PROBE} --max-cost 0.03", 3)
    other = serve()
    assert "--max-cost inf" in cli(f"resume run --base-url {other.url}", 2).stderr
    assert not other.counts.calls


def test_the_runs_of_a_grid_keep_its_cap(provider, cli):
    Path("grid.toml").write_text('max_cost = 0.02\nprice = "10,30"\n[[datasets]]\ndata = "data.csv"\n')
    cli("run grid.toml --model openai:a --model openai:b --out grid --methods random", 3)
    for folder in ("grid", "grid/a", "grid/b"):
        cli(f"resume {folder}", 3)
    assert billed(provider) <= 0.02
    cli("resume grid/a --max-cost inf")
    cli("resume grid/b", 3)


def test_a_killed_run_remembers_what_it_spent(provider, cli):
    save("data.csv", pairs(2000))
    process = start(*PROBE.split(), "--max-cost", "0.5")
    try:
        until(lambda: billed(provider) > 0.1)
    finally:
        process.kill()
        process.communicate()
    cli("resume run", 3)
    assert 0.45 < billed(provider) <= 0.51


def test_a_batch_that_was_left_open_counts_once(serve, cli):
    provider = serve(batch_faults=[("/content", "404")])
    cli(f"{PROBE} --batch --max-cost 30", 3)
    cli("resume run")
    assert stored("run/cap.json")["spent"] == pytest.approx(billed(provider) / 2)


@pytest.fixture
def unfinished(provider):
    """A fit with paid replies that only its cache holds."""
    options = {"model": "openai:m", "methods": "zero-shot", "price": "10,30"}
    with pytest.raises(uncttp.Stopped):
        uncttp.fit("data.csv", out="fit", max_cost=0.008, **options)
    assert provider.counts.answered > 5
    return provider.counts.answered


def test_a_moved_cache_stops_a_run_before_anything_is_paid_again(provider, cli, unfinished):
    Path("cache").rename("moved")
    cli("probe data.csv --model openai:other --out other")  # another cache grows in its place
    calls = provider.counts.calls
    for again in (
        "resume fit",
        "resume fit --cache typo",
        "fit data.csv --model openai:m --out fit --methods zero-shot",
    ):
        assert "name it with --cache" in " ".join(cli(f"{again} --price 10,30 --max-cost 1", 2).stderr.split())
    assert "--cache" in cli("resume fit --dry-run").stderr and provider.counts.calls == calls
    assert json.loads(cli("resume fit --cache moved --json").stdout)["cached"] >= unfinished


def test_a_run_goes_on_without_its_cache_when_it_is_told_to(provider, cli, unfinished):
    shutil.rmtree("cache")
    cli("resume fit --pay-again --max-cost 0.008", 3)
    cli("resume fit --max-cost 1")


def test_an_imported_cache_is_the_runs_own(provider, cli, unfinished):
    cli("cache export all.gz")
    shutil.rmtree("cache")
    cli("cache import all.gz --cache other")
    assert json.loads(cli("resume fit --cache other --max-cost 1 --json").stdout)["cached"] >= unfinished


def test_a_run_with_no_note_of_its_cache_does_not_take_an_empty_one_for_it(provider, cli):
    cli(PROBE)
    Path("run/cache.json").unlink(missing_ok=True)
    Path("cache").rename("moved")
    cli("resume run")
    assert "--cache" in cli(EVALUATE, 2).stderr
    cli(f"{EVALUATE} --cache moved")


def test_a_start_that_got_no_reply_is_tied_to_no_cache(serve, cli):
    provider = serve(key="right")
    cli(PROBE, 2)
    provider.behaviour.key = None
    cli(f"{PROBE} --cache other")
