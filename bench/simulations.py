"""False alarms and power of the significance test, and the saving and regret of racing. All seeded."""

import numpy as np

from bench.common import show
from tests.simulation import finds_a_difference, race_trial

chance = np.random.default_rng(1)


def rate(trials, **world):
    return f"{np.mean([finds_a_difference(chance, **world) for _ in range(trials)]):.1%}"


NULLS = {
    "random, all sets equally good": {},
    "random, sets differ by 4 points": {"spread": 0.04},
    "random-best of six, sets differ by 4 points": {"spread": 0.04, "groups": 6},
}
show(
    ["no true effect", "3 seeds", "10 seeds"],
    [[n, *(rate(2000, seeds=s, **w) for s in (3, 10))] for n, w in NULLS.items()],
)
show(
    ["test texts", "seeds", "2 points", "5 points", "10 points"],
    [
        [texts, seeds, *(rate(1000, gain=gain, spread=0.02, seeds=seeds, texts=texts) for gain in (0.02, 0.05, 0.1))]
        for texts in (200, 1000)
        for seeds in (3, 10)
    ],
)
races = {gap: np.mean([race_trial(chance, gap / 100) for _ in range(200)], axis=0) for gap in range(11)}
races["mean"] = np.mean(list(races.values()), axis=0)
show(["lead", "share of calls", "points lost"], [[g, f"{s:.1%}", f"{100 * r:.2f}"] for g, (s, r) in races.items()])
