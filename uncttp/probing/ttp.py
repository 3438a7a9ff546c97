"""The paper's protocol: a labelled text is asked about in three settings, and sampled for the baseline."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, ClassVar

from msgspec import Struct
from msgspec.structs import replace

from uncttp.data.task import Instance
from uncttp.engine.engine import Replies, Requests, trouble
from uncttp.engine.request import Reply, Request
from uncttp.engine.thinking import still_thinking
from uncttp.probing import categories
from uncttp.probing.categories import GROUPS
from uncttp.probing.options import ProbeOptions
from uncttp.probing.probabilities import Chances
from uncttp.probing.prompts import Prompter
from uncttp.probing.protocol import Protocol
from uncttp.probing.summary import cut_off_in, probably_cut
from uncttp.probing.ttp_summary import NEAR_TIE, TtpSummary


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
    cut_off: tuple[str, ...] = ()  # the settings whose reply the token cap ended, and "samples" for each such sample
    probably_cut: bool = False  # it is rejected because the server read only a part of the prompt

    @property
    def instance(self) -> Instance:
        return Instance(self.id, self.text, self.label, self.fields)

    @property
    def own(self) -> Reply:
        """The answer with no label given, as a head reads it."""
        return Reply(self.answers["no_label"] or "", probabilities=self.probabilities)

    @property
    def holds(self) -> bool:
        """Whether that answer stands against a hint of another label.

        The hint is the wrong label, unless that is the answer itself. So it is any of the other labels with equal
        chance, and does not give away whether the answer is right.
        """
        own = self.answers["no_label"]
        return self.answers["right_label" if own == self.wrong_label else "wrong_label"] == own


class Ttp(Protocol[Probe]):
    """A subclass adds a setting by naming it in `settings` and in its `requests`. A category then has a digit more."""

    row_type = Probe
    summary_type = TtpSummary
    settings: ClassVar[tuple[str, ...]] = categories.SETTINGS

    def __init__(self, prompter: Prompter, options: ProbeOptions) -> None:
        super().__init__(prompter, options)
        self._no_label = replace(prompter.greedy, logprobs=options.logprobs)
        self._sampled = replace(prompter.greedy, temperature=float(options.temperature), seed=options.seed)
        self._chances = Chances(prompter.labels, options.temperature, held=bool(prompter.greedy.choices))

    def requests(self, instance: Instance) -> Requests:
        plain, samples = self.prompter.plain(instance).messages, self.options.samples
        return {
            "no_label": Request(plain, self._no_label),
            **({"samples": Request(plain, self._sampled, samples)} if samples else {}),
            "right_label": self.hinted(instance, instance.label or ""),
            "wrong_label": self.hinted(instance, self._wrong(instance)),
        }

    def row(self, instance: Instance, replies: Replies) -> Probe:
        gold, read = instance.label or "", self.prompter.answer
        rejected, error = trouble(replies)
        whole = rejected is None and error is None
        greedy, drawn = {setting: replies[setting][0] for setting in self.settings}, replies.get("samples", [])
        answers, samples = {setting: read(reply) for setting, reply in greedy.items()}, list(map(read, drawn))
        category = categories.category(gold, answers.values()) if whole else None
        own = greedy["no_label"]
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
            probabilities=self._chances.of(own) if own.steps or own.top_logprobs else (drawn or [own])[0].probabilities,
            cut_off=cut_off_in(replies),
            probably_cut=probably_cut(replies),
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
        expected, with_chances, followed = dict.fromkeys(GROUPS, 0.0), 0, 0
        for row in filter(summary.count, rows):
            summary.categories[row.category or ""] += 1
            summary.groups[row.group or ""] += 1
            for setting, answer in row.answers.items():
                counts, key = (summary.answers[setting], answer) if answer else (summary.no_answer, setting)
                counts[key] += 1
            summary.count_cuts(row.cut_off)
            followed += (row.answers["right_label"] == row.label) + (row.answers["wrong_label"] == row.wrong_label)
            if row.failed:
                _count_unnamed(row, summary)
            if row.margins:
                summary.near_ties = (summary.near_ties or 0) + (min(row.margins) < NEAR_TIE)
            if row.samples_right is not None:
                sampling[categories.group(row.samples_right, len(row.samples))] += 1
            if row.samples and row.probabilities:
                with_chances += 1
                for name, chance in categories.expected_groups(row.probabilities[row.label], len(row.samples)).items():
                    expected[name] += chance
        total = summary.categorised
        named = sum(sum(summary.answers[setting].values()) for setting in ("right_label", "wrong_label"))
        summary.count_hints(followed, named, self.options)
        for digit, setting in enumerate(self.settings):
            right = sum(count for category, count in summary.categories.items() if category[digit] == "1")
            summary.accuracy[setting] = right / total if total else None
        if sampling:
            summary.sampling_groups = {name: sampling[name] for name in GROUPS}
        if with_chances > 0.9 * total:  # where a few texts lack probabilities, the others stand in for them
            summary.sampling_expected = {name: round(n * total / with_chances, 2) for name, n in expected.items()}
        return summary


def _count_unnamed(row: Probe, summary: TtpSummary) -> None:
    named = {answer == row.label for answer in row.answers.values() if answer}
    summary.uncertain_for_no_label += row.group == "uncertain" and named == {True}
    for setting in (setting for setting, answer in row.answers.items() if answer is None):
        thinking = still_thinking(row.replies[setting] or "")
        summary.no_answer_because[("thinking" if thinking else "cut_off") if setting in row.cut_off else "other"] += 1
