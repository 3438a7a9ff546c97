"""The lines of batches: what each asks for, and what becomes of its result."""

from collections import Counter
from dataclasses import dataclass, field

import msgspec

from uncttp.engine.feed import Feed
from uncttp.engine.providers import Resources
from uncttp.engine.providers.openai.batch.api import Line, Receipt, Response
from uncttp.engine.providers.openai.billing import Bounds, Size
from uncttp.engine.providers.openai.dialect import Dialect
from uncttp.engine.providers.openai.endpoint import Endpoint
from uncttp.engine.providers.openai.faults import Fault, Kind, classify, unusable
from uncttp.engine.providers.openai.held_calls import harmless
from uncttp.engine.providers.openai.wire import outcome_of
from uncttp.engine.request import Decoding, Job, Reply, Request
from uncttp.errors import Stopped

# Batches in which a line may fail.
_TRIES = {Kind.REFUSED: 2, Kind.REJECTED: 2, Kind.UNUSABLE: 3, Kind.TRANSIENT: 4, Kind.PACE: 4}
_CHECK = bytes(34)  # in place of a key, for a harmless line
_UNKNOWN_CAP = 100_000
_UNANSWERED = ("batch_expired", "batch_cancelled")
_MISSING = Fault(Kind.PACE, "the provider left it unanswered")


def id_of(keys: list[bytes], decoding: int) -> str:
    """The draws that a line asks for, so that its result needs only the receipt to find its place."""
    return f"{keys[0].hex()}-{len(keys)}-{decoding}"


def job_of(custom_id: str, receipt: Receipt) -> Job | None:
    """Without its messages. An id that names no decoding is of a free answer."""
    try:
        first, count, *index = custom_id.split("-")
        decoding = receipt.decodings[int(index[0])] if index else Decoding(_UNKNOWN_CAP)
        return Job(Request((), decoding), _run_of(bytes.fromhex(first), int(count)))
    except (ValueError, IndexError, OverflowError):
        return None


def _run_of(first: bytes, count: int) -> list[bytes]:
    return [first[:-2] + (int.from_bytes(first[-2:]) + draw).to_bytes(2) for draw in range(count)]


@dataclass
class Results:
    """Of one batch."""

    cost: float = 0.0
    answered: set[Decoding] = field(default_factory=set)  # of users' texts
    checks: dict[Decoding, Fault | None] = field(default_factory=dict)  # what became of the harmless lines
    failed: list[tuple[Job, Fault]] = field(default_factory=list)


class Lines:
    def __init__(self, dialect: Dialect, endpoint: Endpoint, resources: Resources) -> None:
        self.dialect = dialect
        self.bounds = Bounds(resources.price, [endpoint.base_url])
        self._endpoint = endpoint
        self._price, self._meter = resources.price, resources.meter
        self.any_answered = False
        self.checks: dict[Decoding, Job] = {}  # a harmless line to go with each kind of line that has failed
        self._failures: Counter[bytes] = Counter()  # by a line's first key
        self._alone: set[bytes] = set()  # those that failed while other texts were answered
        self._longest_recovery = 0

    def split(self, job: Job) -> list[Job]:
        if self.dialect.merges is not False and _run_of(job.keys[0], len(job.keys)) == job.keys:
            return [job]
        return [job.part(index, index + 1) for index in range(len(job.keys))]

    def size(self, job: Job) -> Size:
        return Size.of(job, self.dialect.cap_of(job.request.decoding))

    def take(self, line: Line, job: Job, size: Size | None, feed: Feed, results: Results) -> None:
        """`size` is known for the lines that this invocation sent."""
        decoding, response = job.request.decoding, line.response or Response()
        cap = self.dialect.cap_of(decoding)
        if outcome := outcome_of(response.status_code, self._endpoint.scrubbed(bytes(response.body)), job, cap):
            results.cost += self._meter.count(outcome.usage, self._price and self._price.now())
            self.bounds.learn(size or Size(outcome.usage.input, cap, len(job.keys)), outcome.usage)
        if job.keys[0] == _CHECK:
            results.checks[decoding] = None if outcome else self._fault(line, job)
        elif not outcome:
            results.failed.append((job, self._fault(line, job)))
        elif not outcome.replies:
            results.failed.append((job, unusable(self._endpoint.redact(outcome.unusable[0]))))
        else:
            feed.deliver(job.keys[: len(outcome.replies)], outcome.replies)
            self.dialect.answered(job, self.dialect.body(job), outcome)
            self._longest_recovery = max(self._longest_recovery, self._failures.pop(job.keys[0], 0))
            self.any_answered = True
            results.answered.add(decoding)

    def _fault(self, line: Line, job: Job) -> Fault:
        status, content = (line.response.status_code, bytes(line.response.body)) if line.response else (0, b"")
        if status in (0, 200) and line.error:
            if isinstance(line.error, dict) and line.error.get("code") in _UNANSWERED:
                return _MISSING
            status, content = 400, msgspec.json.encode({"error": line.error})
        if not status:
            return _MISSING
        fault = classify(status, {}, content, self.dialect.doubtful(self.dialect.body(job)))
        fault.args = (self._endpoint.redact(str(fault)),)
        return fault

    def miss(self, job: Job, results: Results) -> None:
        if job.keys[0] != _CHECK:
            results.failed.append((job, _MISSING))

    def judge(self, results: Results, feed: Feed) -> None:
        """A line that failed is asked again in a later batch, until it is clear that this will not help."""
        stop = next((fault for _, fault in results.failed if fault.kind in (Kind.SPENT, Kind.SETUP)), None)
        if stop:
            raise Stopped(str(stop))
        fields = {f.field: (f, self.dialect.body(job)) for job, f in results.failed if f.kind is Kind.FIELD}
        for fault, sent in fields.values():
            self.dialect.adapt(fault.field, str(fault), sent)
        mended = self._mended(results)
        for job, fault in results.failed:
            self.dialect.check_schema(fault)
            if fault.kind is Kind.REJECTED and job.request.decoding in results.answered:
                feed.deliver(job.keys, [Reply(rejected=str(fault))] * len(job.keys))
            elif fault.kind is Kind.OVERSIZED:
                feed.fail(job.keys, Reply(rejected=str(fault)))
            elif fault.kind in _TRIES and job.request.decoding not in mended:
                self._strike(job, fault, results, feed)

    def _mended(self, results: Results) -> set[Decoding]:
        """Where even the harmless line is refused, the texts are not at fault: a field is, or the account."""
        mended = set()
        for decoding, fault in results.checks.items():
            if fault and fault.kind in (Kind.REFUSED, Kind.REJECTED) and decoding not in results.answered:
                if not (decoding in self.checks and self.dialect.simplify(self.checks[decoding], str(fault))):
                    raise Stopped(f"The server refuses every request, even a harmless one. It was {fault}")
                mended.add(decoding)
        return mended

    def _strike(self, job: Job, fault: Fault, results: Results, feed: Feed) -> None:
        decoding, key = job.request.decoding, job.keys[0]
        self._failures[key] += 1
        if fault is not _MISSING:
            self.checks[decoding] = harmless(Job(job.request, _run_of(_CHECK, len(job.keys))))
        if decoding in results.answered:
            self._alone.add(key)
        others_pass = decoding in results.answered or results.checks.get(decoding, fault) is None
        refused = fault.kind in (Kind.REFUSED, Kind.REJECTED)
        needed = _TRIES[fault.kind] + 2 * self._longest_recovery * refused if others_pass else _TRIES[Kind.TRANSIENT]
        if self._failures[key] < needed:
            return
        if fault.kind is Kind.PACE or not others_pass or (fault.kind is Kind.UNUSABLE and not self.any_answered):
            feed.fail(job.keys, Reply(error=f"no reply in {needed} batches: {fault}"))
        elif fault.kind is Kind.UNUSABLE:
            feed.fail(job.keys, Reply(fault.text))
        elif refused and key in self._alone:
            feed.deliver(job.keys, [Reply(rejected=str(fault))] * len(job.keys))
        else:
            feed.fail(job.keys, Reply(rejected=str(fault)))
