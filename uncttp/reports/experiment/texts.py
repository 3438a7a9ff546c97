"""The probed texts as one table, with the answer that each got in each setting."""

from collections import Counter
from collections.abc import Sequence

from uncttp.probing.ttp import Probe
from uncttp.reports.listing import Cell, Filter, Listing, excerpt, short
from uncttp.store.run import Run
from uncttp.tables import words

MAX_ROWS = 2000  # over all runs


def probed_texts(runs: Sequence[Run]) -> Listing:
    settings = list(dict.fromkeys(setting for run in runs for setting in run.categorised.answers))
    categories = dict.fromkeys(category for run in runs for category in run.categorised.categories)
    header = ["text", "label", "category", *(f"answer, given {words(setting)}" for setting in settings), "id"]
    filters = [Filter("Category", {name: name for name in ("uncertain", *categories)})]
    if several := len(runs) > 1:
        header.append("run")
        filters.append(Filter("Run", {f"run-{number}": run.title for number, run in enumerate(runs)}))
    rows, tags = [], []
    for number, run in enumerate(runs):
        for row in _some_rows(run, MAX_ROWS // len(runs)):
            category = row.category or ("rejected" if row.rejected else "no reply")
            answers = (_answer(row, setting) for setting in settings)
            rows.append([excerpt(row.text), row.label, category, *answers, row.id, *[run.title] * several])
            tags.append(f"{row.category} {row.group} run-{number}")
    caption = "A cross marks a wrong answer."
    if len(rows) < (total := sum(run.categorised.instances for run in runs)):
        caption += f" These are {len(rows):,} of {total:,} texts, the first of each category. All are in probes.jsonl."
    return Listing("What the model answered", header, rows, caption, "probed", filters=filters, tags=tags)


def _answer(row: Probe, setting: str) -> str:
    answer = row.answers.get(setting)
    if answer == row.label or not (row.category and setting in row.answers):
        return answer or ""
    return Cell(f"✗ {answer}" if answer else f"✗ (no label) {short(row.replies[setting] or '')}", kind="wrong")


def _some_rows(run: Run, most: int) -> list[Probe]:
    """All of a small run. Of a large one, the first of each category, so that rare ones are seen."""
    each = most if run.categorised.instances <= most else max(1, most // (len(run.categorised.categories) + 1))
    seen: Counter[str | None] = Counter()
    kept = []
    for row in run.rows():
        seen[row.category] += 1
        if seen[row.category] <= each:
            kept.append(row)
    return kept
