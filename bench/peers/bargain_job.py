"""BARGAIN on a head's guesses, with an oracle that looks its answers up. It connects to nothing.

For each target and number of thresholds, it prints how many texts the oracle got, and how many labels are wrong.
"""

import json
import sys

from BARGAIN import BARGAIN_A, Oracle, Proxy

job = json.load(sys.stdin)


class Head(Proxy):
    def proxy_func(self, number):
        return job["guesses"][number], job["scores"][number]


class Model(Oracle):
    def __init__(self):
        super().__init__(verbose=False, max_workers=1)
        self.asked = set()

    def oracle_func(self, number, guess):
        self.asked.add(number)
        return guess == job["answers"][number], job["answers"][number]


def outcome(target, thresholds):
    head, model = Head(verbose=False, max_workers=1), Model()
    cascade = BARGAIN_A(head, model, target=target, delta=0.1, M=thresholds, verbose=False, seed=job["seed"])
    labels = cascade.process(list(range(len(job["answers"]))))
    return len(model.asked), sum(label != answer for label, answer in zip(labels, job["answers"], strict=True))


print(json.dumps([[outcome(target, count) for count in job["thresholds"]] for target in job["targets"]]))
