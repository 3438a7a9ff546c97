"""The lines of batches: what each asks for, and what becomes of its result."""

from collections import Counter
from dataclasses import dataclass, field

import msgspec

from uncttp.engine.feed import Feed
from uncttp.engine.providers import Resources
from uncttp.engine.providers.openai.batch_api import Line, Receipt, Response
from uncttp.engine.providers.openai.billing import Bounds, Size
from uncttp.engine.providers.openai.dialect import Dialect
from uncttp.engine.providers.openai.endpoint import Endpoint
from uncttp.engine.providers.openai.faults import Fault, Kind, classify, unusable
from uncttp.engine.providers.openai.wire import outcome_of
from uncttp.engine.request import Decoding, Job, Reply, Request
from uncttp.errors import Stopped

_TRIES = {Kind.REFUSED: 2, Kind.UNUSABLE: 3, Kind.TRANSIENT: 4, Kind.PACE: 4}  # batches in which a line may fail
_MANY_REFUSED = 12
_UNKNOWN_CAP = 100_000
_UNANSWERED = ("batch_expired", "batch_cancelled")
_MISSING = Fault(Kind.PACE, "the provider left it unanswered")


def id_of(keys: list[bytes], decoding: int) -> str:
    """The draws that a line asks for, so that its result needs only the receipt to find its place."""
    return f"{keys[0].hex()}-{len(keys)}-{decoding}"


def job_of(custom_id: str, receipt: Receipt) -> Job | None:
    """Without its messages. Release 0.1 named no decoding, and had only free answers."""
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
    failed: list[tuple[Job, Fault]] = field(default_factory=list)


class Lines:
    def __init__(self, dialect: Dialect, endpoint: Endpoint, resources: Resources) -> None:
        self.dialect = dialect
        self.bounds = Bounds(resources.price)
        self._endpoint = endpoint
        self._price, self._meter = resources.price, resources.meter
        self._answered: set[Decoding] = set()
        self._failures: Counter[bytes] = Counter()  # by a line's first key

    @property
    def any_answered(self) -> bool:
        return bool(self._answered)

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
        if not (outcome := outcome_of(response.status_code, bytes(response.body), job, cap)):
            return results.failed.append((job, self._fault(line, job)))
        results.cost += self._meter.count(outcome.usage, self._price)
        self.bounds.learn(size or Size(outcome.usage.input, cap, len(job.keys)), outcome.usage)
        if not outcome.replies:
            return results.failed.append((job, unusable(self._endpoint.redact(outcome.unusable[0]))))
        feed.deliver(job.keys[: len(outcome.replies)], outcome.replies)
        self.dialect.answered(job, self.dialect.body(job), outcome)
        return self._answered.add(decoding)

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
        results.failed.append((job, _MISSING))

    def judge(self, results: Results, feed: Feed) -> None:
        """A line that failed is asked again in a later batch, until it is clear that this will not help."""
        stop = next((fault for _, fault in results.failed if fault.kind in (Kind.SPENT, Kind.SETUP)), None)
        if stop:
            raise Stopped(str(stop))
        fields = {f.field: (f, self.dialect.body(job)) for job, f in results.failed if f.kind is Kind.FIELD}
        for fault, sent in fields.values():
            self.dialect.adapt(fault.field, str(fault), sent)
        excused = self._refused_alike(results)
        for job, fault in results.failed:
            self.dialect.check_schema(fault)
            if fault.kind is Kind.REJECTED:
                feed.deliver(job.keys, [Reply(rejected=str(fault))] * len(job.keys))
            elif fault.kind is Kind.OVERSIZED:
                feed.fail(job.keys, Reply(rejected=str(fault)))
            elif fault.kind in _TRIES and job.request.decoding not in excused:
                self._failures[job.keys[0]] += 1
                if self._failures[job.keys[0]] >= _TRIES[fault.kind]:
                    self._give_up(job, fault, feed)

    def _refused_alike(self, results: Results) -> set[Decoding]:
        """Where many are refused and none is answered, the texts are not at fault. Returns what has been mended."""
        refused = [(job, fault) for job, fault in results.failed if fault.kind is Kind.REFUSED]
        counts, mended = Counter(job.request.decoding for job, _ in refused), set()
        for decoding, (job, fault) in {job.request.decoding: (job, fault) for job, fault in refused}.items():
            if counts[decoding] >= _MANY_REFUSED and decoding not in self._answered:
                if not self.dialect.simplify(job, str(fault)):
                    raise Stopped(f"The server refuses every request. It was {fault}")
                mended.add(decoding)
        return mended

    def _give_up(self, job: Job, fault: Fault, feed: Feed) -> None:
        others_pass = job.request.decoding in self._answered
        if fault.kind is Kind.REFUSED and others_pass:
            feed.deliver(job.keys, [Reply(rejected=str(fault))] * len(job.keys))
        elif fault.kind is Kind.UNUSABLE and others_pass:
            feed.fail(job.keys, Reply(fault.text))
        elif fault.kind is Kind.REFUSED or (fault.kind is Kind.TRANSIENT and others_pass):
            feed.fail(job.keys, Reply(rejected=str(fault)))
        else:
            feed.fail(job.keys, Reply(error=f"no reply in {_TRIES[fault.kind]} batches: {fault}"))
