"""What methods are given of a run."""

import dataclasses
from collections.abc import Collection, Sequence

from msgspec.structs import replace

from uncttp.classify.context import Context
from uncttp.classify.embedding.choosing import suited
from uncttp.classify.embedding.models import AUTO, ENGLISH
from uncttp.classify.features import Embedder
from uncttp.engine.credentials import hidden
from uncttp.engine.engine import Engine
from uncttp.errors import InputError
from uncttp.selectors.method import Materials, Method, embedding_model_for, is_insisted_on
from uncttp.selectors.options import EvaluationOptions
from uncttp.selectors.pool import Pool
from uncttp.stats.results import Results
from uncttp.store.run import Run


def materials(run: Run, options: EvaluationOptions, engine: Engine | None = None) -> Materials:
    manifest = run.manifest
    context = Context(run.prompter, manifest.model.cache_folder, rough=bool(engine and engine.rough))
    return Materials(context, options, manifest.probing, manifest.model, lambda: run.instances("train"), engine)


def with_probes(given: Materials, run: Run, only: Collection[int] | None = None) -> Materials:
    """`only` has the ids of the texts that may become examples, if not all may. A label may then have none."""
    rows, labels, summary = run.rows(), run.manifest.task.labels, run.categorised
    if only is not None:
        kept = [row for row in rows if row.id in only and row.category]
        present = {row.label for row in kept}
        rows, labels = iter(kept), tuple(label for label in labels if label in present)
    pool, informative = Pool.of(rows, labels), summary.informative is not False
    return dataclasses.replace(given, pool=pool, categories=list(summary.categories), informative=informative)


def with_embedding_model(given: Materials, methods: Sequence[Method], notes: list[str]) -> tuple[Materials, str | None]:
    """With the default settled by the texts, and that model if it can be used.

    It is tried out before anything is paid for. The default is done without if it cannot be loaded, as with no
    network, unless a method that was named needs it.
    """
    options, context = given.options, given.context
    if embedding_model_for(methods, options) is None:
        return given, None
    model = suited(options.embedding_model, (one.text for one in given.training()), may_fetch=not context.rough)
    second = (options.embedding_model, model) == (AUTO, ENGLISH)
    given = dataclasses.replace(given, options=replace(options, embedding_model=model), second_embedding=second)
    try:
        if not context.rough:
            Embedder.of(model, context.cache)
    except InputError as error:
        if is_insisted_on(methods, options):
            raise
        notes.append(f"Embeddings are left out. {error}")
        return given, None
    return given, model


def blank_results(run: Run, options: EvaluationOptions, notes: list[str]) -> Results:
    manifest = run.manifest
    return Results(
        model=manifest.model.model,
        identity=hidden(manifest.identity),
        examples_from=manifest.model.model,
        data={name: split.fingerprint for name, split in manifest.data.items()},
        search=options.search,
        seeds=options.seeds,
        methods=[],
        validation=[],
        notes=notes,
        complete=True,
    )
