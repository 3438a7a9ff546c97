"""Evaluating a probed run."""

import logging
import random
from collections.abc import Callable, Iterable, Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path

import anyio.to_thread

from uncttp.engine.engine import Engine
from uncttp.errors import InputError, Stopped, require
from uncttp.evaluation.options import METHODS, EvaluationOptions
from uncttp.evaluation.plan import Group, Plan
from uncttp.evaluation.procedure import Experiment
from uncttp.evaluation.results import Results
from uncttp.evaluation.scoring import Scorer
from uncttp.files import write_json, write_lines
from uncttp.probing.probe import Row
from uncttp.runs.folder import Manifest, RunFolder
from uncttp.runs.probe import Probe
from uncttp.runs.staging import warn_of_leaks
from uncttp.selectors.pool import Candidate, Pool, Selection, Selector, complete

log = logging.getLogger(__name__)

# A user's own way to choose: (candidates, shots for each label, seeded chance) -> the examples, in order.
CustomSelector = Callable[[Sequence[Candidate], int, random.Random], Sequence[Candidate]]


def methods_for(manifest: Manifest, options: EvaluationOptions) -> tuple[list[str], list[str]]:
    """The methods to run, and notes. One that cannot run is an error if it was named, else left out."""
    methods, notes = [m for m in METHODS if m in (options.methods or METHODS)], []
    needing_samples = [method for method in methods if method.startswith(("sampling", "selfcheck"))]
    if needing_samples and not manifest.probing.samples:
        if options.methods:
            raise InputError(f"{needing_samples[0]} needs samples, and this run was probed with --samples 0.")
        methods = [method for method in methods if method not in needing_samples]
        notes.append("The sampling and SelfCheck methods are left out: the run has no samples.")
    if "similarity" in options.methods:
        require("sentence_transformers", "embed", "The similarity method")
    elif "similarity" in methods and find_spec("sentence_transformers") is None:
        methods.remove("similarity")
        notes.append("similarity is left out. To add it, run in a clone of uncttp: pip install '.[embed]'")
    return methods, notes


def needs_selfcheck(methods: Iterable[str]) -> bool:
    return any(method.startswith("selfcheck") for method in methods)


async def add_selfcheck(folder: RunFolder, manifest: Manifest, engine: Engine) -> None:
    """Score the rows that have no SelfCheck yet. `engine` is that of the model that was probed."""
    if any(row.category and row.selfcheck is None for row in folder.rows()):
        probe = Probe(folder, manifest, engine)
        await probe.fill_selfcheck(folder.rows)
        if any(row.error for row in probe.with_selfcheck(folder.rows())):
            raise Stopped("Some SelfCheck calls got no reply.")
        write_lines(folder.probes, probe.with_selfcheck(folder.rows()))


def prepare(
    folder: RunFolder,
    manifest: Manifest,
    rows: Iterable[Row],
    methods: Sequence[str],
    options: EvaluationOptions,
    custom: Mapping[str, CustomSelector],
) -> tuple[Experiment, list[str]]:
    pool = Pool.of(rows, manifest.task.labels)
    validation, test = list(folder.instances("validation")), list(folder.instances("test"))
    random.Random(manifest.probing.seed).shuffle(validation)  # a race's slices must not follow the file's order
    others = _retrieval(pool, methods, [text.text for text in test], options, manifest.model.cache_folder)
    others |= {name: Group(_adapted(name, selector)) for name, selector in custom.items()}
    plan = Plan(pool, manifest.probing.samples, manifest.probing.seed, options.seeds, others)
    kept = [method for method in [*methods, *custom] if plan.contenders(method)]
    notes = []
    if empty := plan.empty(methods):
        notes.append(f"Empty categories are dropped: {', '.join(empty)}.")
    if dropped := [method for method in methods if method not in kept]:
        notes.append(f"These methods have no examples, and so no result: {', '.join(dropped)}.")
    label, fewest = min(pool.by_label.items(), key=lambda entry: len(entry[1]))
    if len(fewest) < max(options.shots):
        notes.append(f"The label '{label}' has only {len(fewest)} usable text(s), so larger sets hold fewer of it.")
    return Experiment(plan, kept, list(dict.fromkeys(options.shots)), validation, test), notes


async def evaluate(
    folder: RunFolder,
    manifest: Manifest,
    options: EvaluationOptions,
    engine: Engine,
    *,
    transfer_to: str | None = None,
    custom: Mapping[str, CustomSelector] | None = None,
) -> Results:
    methods, notes = methods_for(manifest, options)
    experiment, more_notes = await anyio.to_thread.run_sync(
        prepare, folder, manifest, folder.rows(), methods, options, custom or {}, abandon_on_cancel=True
    )
    for note in (notes := notes + more_notes):
        log.warning("%s", note)
    notes += warn_of_leaks(folder)
    tested, validated = await experiment.run(Scorer(engine, manifest.prober()), options.search)
    errors = sum(score.errors for score in [*tested, *validated])
    results = Results(
        model=transfer_to or manifest.model.model,
        examples_from=manifest.model.model,
        search=options.search,
        seeds=options.seeds,
        methods=tested,
        validation=validated,
        notes=notes,
        complete=not errors,
    )
    write_json(folder.results_path(transfer_to), results)
    if errors:
        raise Stopped(f"{errors} call(s) of the evaluation got no reply. The results leave them out.")
    return results


def _retrieval(
    pool: Pool, methods: Sequence[str], queries: Sequence[str], options: EvaluationOptions, cache: Path
) -> dict[str, Group]:
    from uncttp.selectors.bm25 import bm25_scores
    from uncttp.selectors.retrieval import Scores, by_score
    from uncttp.selectors.similarity import similarity_scores

    texts = [candidate.text for candidate in pool.all()]
    scores: dict[str, Callable[[], Scores]] = {
        "bm25": lambda: bm25_scores(texts),
        "similarity": lambda: similarity_scores(texts, queries, options.embedding_model, cache),
    }
    return {name: Group(by_score(pool, index()), validated=False) for name, index in scores.items() if name in methods}


def _adapted(name: str, custom: CustomSelector) -> Selector:
    if name in METHODS or name.startswith(("ttp-", "mixed-", "sampling-", "random-")):
        raise InputError(f"The selector name '{name}' is taken. Choose another.")

    def select(pool: Pool, shots: int, chance: random.Random) -> Selection:
        examples = list(custom(pool.all(), shots, chance))
        if not all(isinstance(example, Candidate) for example in examples):
            raise InputError(f"The selector '{name}' must return some of the candidates that it is given.")
        by_label = {label: [e for e in examples if e.label == label][:shots] for label in pool.by_label}
        return Selection(examples, spares=complete(pool, by_label, shots, chance).spares)

    return select
