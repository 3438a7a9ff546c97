"""The paper's protocol: a labelled text is asked about in three settings, and sampled for the baseline."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, ClassVar

from msgspec import Struct, field
from msgspec.structs import replace

from uncttp.data.task import Instance
from uncttp.engine.engine import Replies, Requests, trouble
from uncttp.engine.request import Request
from uncttp.messages import option
from uncttp.probing import categories
from uncttp.probing.categories import GROUPS
from uncttp.probing.options import ProbeOptions
from uncttp.probing.probabilities import from_first_token
from uncttp.probing.prompts import Prompter
from uncttp.probing.protocol import Protocol
from uncttp.probing.summary import Summary
from uncttp.tables import Table, words

NEAR_TIE = 0.1  # logits; rounding alone can move an answer that leads by less
_MANY_FAILED, _NEARLY_ALL = 0.1, 0.95


class Probe(Struct, frozen=True, omit_defaults=True, gc=False):
    """A line of probes.jsonl."""

    id: int
    text: str
    label: str
    wrong_label: str
    answers: dict[str, str | None]  # by setting
    category: str | None
    group: str | None
    samples: list[str | None]
    samples_right: int | None
    failed: bool
    rejected: str | None
    error: str | None
    replies: dict[str, Any]  # the raw text for each setting, and a list of them under "samples"
    fields: dict[str, str] | None = None
    margins: list[float] | None = None  # of the settings
    probabilities: dict[str, float] | None = None  # of each label with no label given, at the samples' temperature
    selfcheck: float | None = None

    @property
    def instance(self) -> Instance:
        return Instance(self.id, self.text, self.label, self.fields)


class TtpSummary(Summary, kw_only=True):
    categories: dict[str, int]
    groups: dict[str, int]
    sampling_groups: dict[str, int] | None = None
    sampling_expected: dict[str, float] | None = None
    accuracy: dict[str, float | None] = field(default_factory=dict)  # by setting, as are the next two
    answers: dict[str, dict[str, int]]
    no_answer: dict[str, int]
    near_ties: int | None = None

    @property
    def categorised(self) -> int:
        return sum(self.categories.values())

    @property
    def groupings(self) -> dict[str, dict[str, int] | dict[str, float]]:
        ways = {"Unc-TTP": self.groups, "sampling": self.sampling_groups, "expected": self.sampling_expected}
        return {way: counts for way, counts in ways.items() if counts}

    def tables(self) -> Iterator[Table]:
        if not (total := self.categorised):
            return
        rows = [(words(s), f"{self.accuracy[s]:.1%}", self.no_answer[s]) for s in self.accuracy]
        yield Table(f"Accuracy on {total:,} texts", ["setting", "accuracy", "named no label"], rows)
        title = f"Categories (1 is a right answer, in this order: {', '.join(map(words, self.accuracy))})"
        yield Table(title, list(self.categories), [list(self.categories.values())])
        shares = [[words(g), *(f"{c[g]:,.0f} ({c[g] / total:.0%})" for c in self.groupings.values())] for g in GROUPS]
        ties = f"{self.near_ties} text(s) had a near-tie (under {NEAR_TIE} logits), which rounding may decide."
        yield Table("Groups", ["", *self.groupings], shares, ties if self.near_ties else "")

    def warnings(self, can_choose: bool) -> Iterator[str]:
        yield from super().warnings(can_choose)
        unnamed, replies = sum(self.no_answer.values()), self.categorised * len(self.answers)
        if unnamed > _MANY_FAILED * replies:
            remedy = option("answers", "choice") if can_choose else f"a larger {option('max_tokens')}"
            yield (
                f"{unnamed / replies:.0%} of the replies name no label, and count as wrong. "
                f"Read `replies` in probes.jsonl, or try {remedy}."
            )
        label, count = max(self.answers["no_label"].items(), key=lambda entry: entry[1])
        if count >= 10 and count >= _NEARLY_ALL * sum(self.answers["no_label"].values()):
            yield (
                f"Nearly all answers with no label given are the same label, '{label}'. The categories then reflect "
                "that bias more than uncertainty: try a larger model or other wording."
            )


class Ttp(Protocol[Probe]):
    """A subclass adds a setting by naming it in `settings` and in its `requests`. A category then has a digit more."""

    row_type = Probe
    summary_type = TtpSummary
    settings: ClassVar[tuple[str, ...]] = categories.SETTINGS

    def __init__(self, prompter: Prompter, options: ProbeOptions) -> None:
        super().__init__(prompter, options)
        self._no_label = replace(prompter.greedy, logprobs=options.logprobs)
        self._sampled = replace(prompter.greedy, temperature=float(options.temperature), seed=options.seed)

    def requests(self, instance: Instance) -> Requests:
        plain, samples = self.prompter.plain(instance).messages, self.options.samples
        return {
            "no_label": Request(plain, self._no_label),
            **({"samples": Request(plain, self._sampled, samples)} if samples else {}),
            "right_label": self.prompter.guided(instance, instance.label or ""),
            "wrong_label": self.prompter.guided(instance, self._wrong(instance)),
        }

    def row(self, instance: Instance, replies: Replies) -> Probe:
        gold, read = instance.label or "", self.prompter.answer
        rejected, error = trouble(replies)
        whole = rejected is None and error is None
        greedy, drawn = {setting: replies[setting][0] for setting in self.settings}, replies.get("samples", [])
        answers, samples = {setting: read(reply) for setting, reply in greedy.items()}, list(map(read, drawn))
        category = categories.category(gold, answers.values()) if whole else None
        return Probe(
            id=instance.id,
            text=instance.text,
            label=gold,
            wrong_label=self._wrong(instance),
            answers=answers,
            category=category,
            group=category and categories.group_of(category),
            samples=samples,
            samples_right=samples.count(gold) if whole and samples else None,
            failed=whole and (None in answers.values() or None in samples),
            rejected=rejected,
            error=error,
            replies={setting: reply.said for setting, reply in greedy.items()} | {"samples": [r.said for r in drawn]},
            fields=instance.fields,
            margins=[reply.margin for reply in greedy.values() if reply.margin is not None] or None,
            probabilities=from_first_token(top, self.prompter.labels, self.options.temperature)
            if (top := greedy["no_label"].top_logprobs)
            else (drawn[0] if drawn else greedy["no_label"]).probabilities,
        )

    def _wrong(self, instance: Instance) -> str:
        return categories.wrong_label(self.prompter.labels, instance.label or "", instance.text, self.options.seed)

    def tally(self, rows: Iterable[Probe]) -> TtpSummary:
        summary = TtpSummary(
            categories=dict.fromkeys(categories.every(len(self.settings)), 0),
            groups=dict.fromkeys(GROUPS, 0),
            answers={setting: dict.fromkeys(self.prompter.labels, 0) for setting in self.settings},
            no_answer=dict.fromkeys(self.settings, 0),
        )
        sampling: Counter[str] = Counter()
        expected, with_chances = dict.fromkeys(GROUPS, 0.0), 0
        for row in filter(summary.count, rows):
            summary.categories[row.category or ""] += 1
            summary.groups[row.group or ""] += 1
            for setting, answer in row.answers.items():
                counts, key = (summary.answers[setting], answer) if answer else (summary.no_answer, setting)
                counts[key] += 1
            if row.margins:
                summary.near_ties = (summary.near_ties or 0) + (min(row.margins) < NEAR_TIE)
            if row.samples_right is not None:
                sampling[categories.group(row.samples_right, len(row.samples))] += 1
            if row.samples and row.probabilities:
                with_chances += 1
                for name, chance in categories.expected_groups(row.probabilities[row.label], len(row.samples)).items():
                    expected[name] += chance
        total = summary.categorised
        for digit, setting in enumerate(self.settings):
            right = sum(count for category, count in summary.categories.items() if category[digit] == "1")
            summary.accuracy[setting] = right / total if total else None
        if sampling:
            summary.sampling_groups = {name: sampling[name] for name in GROUPS}
        if with_chances > 0.9 * total:  # where a few texts lack probabilities, the others stand in for them
            summary.sampling_expected = {name: round(n * total / with_chances, 2) for name, n in expected.items()}
        return summary
