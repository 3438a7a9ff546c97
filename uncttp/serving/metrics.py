"""What the server counts, for Prometheus. No figure holds a text, and none grows with the traffic."""

import math
from collections import deque
from collections.abc import Callable, Sequence

import prometheus_client
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Info, ProcessCollector

from uncttp.data.label_sets import members
from uncttp.predicting.loaded import Loaded, Verdict
from uncttp.predicting.session import Session
from uncttp.reports.fit.limits import to_review
from uncttp.serving.admission import Queue
from uncttp.stats.results import UNFAMILIAR

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
RECENT = 1000  # texts
_OUTCOMES = ("answered", "review", "empty", "failed")
_SECONDS = (0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)


class Metrics:
    def __init__(self, loaded: Loaded, session: Session, queue: Queue) -> None:
        self._task, self._registry = loaded.saved.task, CollectorRegistry()
        self._recent: deque[Verdict] = deque(maxlen=RECENT)
        prometheus_client.disable_created_metrics()  # type: ignore[no-untyped-call]
        ProcessCollector(registry=self._registry)
        Info("uncttp_classifier", "What is served.", registry=self._registry).info(
            {"id": loaded.id, "method": loaded.saved.method}
        )
        self._requests = self._counter("requests", "Requests to /predict, by their status.", "status")
        self._texts = self._counter("texts", "Texts, by what became of them.", "outcome")
        self._labels = self._counter("labels", "Labels that were given.", "label")
        self._seconds = self._histogram("request_seconds", "Time to answer a request with predictions.", _SECONDS)
        self._novelty = self._histogram("novelty", "Of the labelled texts.", (0.25, 0.5, 0.75, 0.9, UNFAMILIAR, 0.99))
        self._confidence = self._histogram("confidence", "Of the labelled texts.", (0.25, 0.5, 0.75, 0.9, 0.95, 0.99))
        for outcome in _OUTCOMES:  # a series that starts at 0 has a rate from its first rise
            self._texts.labels(outcome)
        latest = f"Of the latest {RECENT} labelled texts, the share"
        self._gauge("review_share", f"{latest} under review.", lambda: self._share(lambda one: one.review))
        self._gauge(
            "unfamiliar_share", f"{latest} with a high novelty.", lambda: self._share(lambda one: one.is_unfamiliar)
        )
        if (promise := loaded.saved.promise) and promise.held_out.texts:
            expected = to_review(promise.held_out)
            self._gauge("expected_review_share", "The share under review when it was fitted.", lambda: expected)
        self._gauge("queue_bytes", "The size of the requests that are not yet answered.", lambda: queue.held)
        if loaded.saved.pipeline.asks:
            meters = session.meters
            self._gauge("model_calls", "Calls to the language model.", lambda: sum(one.requests for one in meters))
            self._gauge("model_dollars", "What those cost.", lambda: sum(_or_nan(one.cost_usd) for one in meters))
            self._gauge("model_changed", "1 once another model has answered.", lambda: bool(loaded.other_model))

    def count_request(self, status: int) -> None:
        self._requests.labels(status).inc()

    def count_texts(self, verdicts: Sequence[Verdict | Exception], seconds: float) -> None:
        self._seconds.observe(seconds)
        for one in verdicts:
            if isinstance(one, Exception) or one.label is None:
                self._texts.labels("failed" if isinstance(one, Exception) else "empty").inc()
                continue
            self._recent.append(one)
            self._texts.labels("review" if one.review else "answered").inc()
            for label in members(one.label, self._task):
                self._labels.labels(label).inc()
            for histogram, value in ((self._novelty, one.novelty), (self._confidence, one.confidence)):
                if value is not None:
                    histogram.observe(value)

    def page(self) -> bytes:
        return prometheus_client.generate_latest(self._registry)

    def _share(self, counts: Callable[[Verdict], bool]) -> float:
        return sum(map(counts, self._recent)) / len(self._recent) if self._recent else math.nan

    def _counter(self, name: str, meaning: str, by: str) -> Counter:
        return Counter(f"uncttp_{name}", meaning, [by], registry=self._registry)

    def _histogram(self, name: str, meaning: str, buckets: Sequence[float]) -> Histogram:
        return Histogram(f"uncttp_{name}", meaning, buckets=buckets, registry=self._registry)

    def _gauge(self, name: str, meaning: str, value: Callable[[], float]) -> None:
        Gauge(f"uncttp_{name}", meaning, registry=self._registry).set_function(value)


def _or_nan(dollars: float | None) -> float:
    return math.nan if dollars is None else dollars
