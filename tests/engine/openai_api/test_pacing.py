"""With an injected clock. Shares of a real limit are measured by bench/pacing.py."""

import anyio
import pytest

from tests.helpers import pairs
from uncttp.bench.provider import limits
from uncttp.bench.provider.behaviour import Behaviour
from uncttp.engine.providers.openai.concurrency import Concurrency
from uncttp.engine.providers.openai.pacing import Pacer


class Clock:
    now = 100.0

    def __call__(self):
        return self.now


def sent_times(pacer, clock, charges):
    times = []
    for charge in charges:
        clock.now += max(pacer.delay(), 0)
        times.append(pacer.book(charge) - 100)
    return times


def test_calls_are_even_from_the_first_and_the_tighter_limit_rules():
    clock = Clock()
    times = sent_times(Pacer(600, 6000, clock), clock, [1, 1, 50, 1])
    assert times == pytest.approx([0, 0.1, 0.2, 0.7], rel=0.04)


def test_headers_set_the_limit_but_never_above_what_was_told():
    pacer = Pacer(None, 1000, Clock())
    pacer.observe({"x-ratelimit-limit-requests": "600", "x-ratelimit-limit-tokens": "9000"}, 10)
    assert pacer.limits == {"requests": 600, "tokens": 1000}


def test_a_daily_limit_and_azures_minus_one_are_no_pace():
    pacer = Pacer(None, None, Clock())
    daily = {"limit-requests": "14400", "remaining-requests": "14370", "reset-requests": "2m59.56s"}
    pacer.observe({f"x-ratelimit-{name}": value for name, value in (daily | {"limit-tokens": "-1"}).items()}, 10)
    assert set(pacer.limits.values()) == {float("inf")}


def test_headers_correct_the_charge():
    pacer = Pacer(None, None, Clock())
    for scale in (1, 2):  # one block of high charges may be a backlog; two are not
        for _ in range(8):
            pacer.observe({"x-ratelimit-limit-tokens": "9000", "x-ratelimit-remaining-tokens": "8980"}, 10)
        assert pacer.scale == scale


def test_a_passing_backlog_slows_little_and_not_for_long():
    pacer, scales = Pacer(None, None, Clock()), []
    for used in [10] * 40 + [30] * 56 + [11] * 16:
        pacer.observe({"x-ratelimit-limit-tokens": "9000", "x-ratelimit-remaining-tokens": str(9000 - used)}, 10)
        scales.append(pacer.scale)
    assert 1.1 < max(scales) < 1.15 and scales[-1] == 1


def test_429s_alone_reveal_the_limit_even_after_a_slow_start():
    clock = Clock()
    provider, pacer, outcomes = limits.Limiter(Behaviour(rpm=6000, headers=False), clock), Pacer(None, None, clock), []
    while clock.now < 160:
        clock.now += max(pacer.delay(), 0.1 if clock.now < 103 else 0.004)
        sent_at = pacer.book(1)
        outcomes.append(provider.admit(1)[0] is None)
        if not outcomes[-1]:
            pacer.refused(sent_at, 0.01, "")
    assert sum(outcomes) > 0.95 * 100 * 57 and outcomes.count(False) < 0.05 * len(outcomes)


@pytest.mark.parametrize(("strays", "seconds"), [(1, 10), (2, 80)])
def test_stray_429s_at_the_start_do_not_slow_the_whole_run(strays, seconds):
    clock = Clock()
    pacer = Pacer(None, None, clock)
    for _ in range(strays):
        clock.now += 3
        sent_times(pacer, clock, [1, 1])
        clock.now += 0.1
        pacer.refused(pacer.book(1), 0.01, "")
    start = clock.now
    while clock.now < start + seconds:
        sent_times(pacer, clock, [1])
    times = sent_times(pacer, clock, [1] * 200)
    assert times[-1] - times[0] < 1


def test_429s_of_calls_that_flew_together_slow_everyone_once():
    clock = Clock()
    pacer = Pacer(None, None, clock)
    sent = [pacer.book(1) for _ in range(20)]
    for at in sent:
        clock.now += 0.01
        pacer.refused(at, 1.0, "")
    assert pacer.delay() == pytest.approx(1 - 0.19)


def test_a_large_call_is_not_overtaken():
    pacer, order = Pacer(None, 600_000), []

    async def call(number, charge):
        await pacer.turn(charge)
        order.append(number)

    async def all_calls():
        async with anyio.create_task_group() as tasks:
            for number, charge in enumerate([100, 500, 1, 1, 1]):
                tasks.start_soon(call, number, charge)

    anyio.run(all_calls)
    assert order == [0, 1, 2, 3, 4]


def test_concurrency_grows_until_the_server_only_queues():
    width = Concurrency(None)
    for _ in range(3000):
        if width.round_over(0.1 * max(1, width.lanes / 32)):
            width.adjust(0)
    assert width.lanes == 64


def settled_width(width, latency_at, replies=3000):
    for _ in range(replies):
        if width.round_over(latency_at(width.lanes)):
            width.adjust(0)
    return width.lanes


def test_concurrency_shrinks_when_the_server_loses_slots_and_grows_when_it_has_them_again():
    width = Concurrency(None)
    assert settled_width(width, lambda lanes: max(1, lanes / 64)) == 128
    assert settled_width(width, lambda lanes: max(1, lanes / 4)) == 8
    assert settled_width(width, lambda lanes: 0.9 * max(1, lanes / 64)) >= 64


def test_calls_that_have_become_slow_in_themselves_do_not_shrink_it():
    width = Concurrency(None)
    settled_width(width, lambda lanes: max(1, lanes / 64))
    assert settled_width(width, lambda lanes: 10 * max(1, lanes / 64)) >= 64


@pytest.mark.parametrize("headers", [True, False])
def test_a_limit_that_falls_and_rises_again_is_followed(night, headers):
    provider = night.serve(rpm=1200, latency=0.2, headers=headers)
    answered = {}

    def at(second, rpm):
        def change():
            provider.behaviour.rpm, answered[second] = rpm, provider.counts.answered

        night.loop.call_later(second, change)

    for second, rpm in ((10, 120), (70, 1200), (170, 1200), (180, 1200)):
        at(second, rpm)
    night.probe(pairs(800))
    assert answered[70] - answered[10] <= 125 and answered[180] - answered[170] > (190 if headers else 150)


def test_a_limit_that_only_a_429_named_rises_again():
    clock = Clock()
    pacer = Pacer(None, None, clock)
    pacer.refused(pacer.book(1), 0.01, "Rate limit reached (RPM): Limit 120")
    for _ in range(300):
        clock.now += 1
        pacer.observe({}, 1)
    assert pacer.limits["requests"] > 1200
