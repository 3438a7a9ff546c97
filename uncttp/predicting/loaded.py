"""A stored classifier or example file, made ready to label texts with the model that it is for."""

import logging
import math
import os
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from uncttp.classify import classifier_file
from uncttp.classify.classifier_file import CLASSIFIER, Saved
from uncttp.classify.context import Context
from uncttp.classify.embedding import bundle
from uncttp.classify.embedding.models import AUTO, is_at_hand
from uncttp.classify.labeller import Labelled, Labeller
from uncttp.classify.pipeline import Pipeline
from uncttp.classify.prompt import Prompt
from uncttp.data.label_sets import in_python
from uncttp.engine.credentials import HIDDEN, hidden_fingerprint
from uncttp.engine.engine import Engine
from uncttp.engine.options import ModelOptions
from uncttp.engine.providers import NO_MODEL
from uncttp.engine.providers.openai.endpoint import require_whole_fields
from uncttp.engine.providers.openai.hosts import is_loopback
from uncttp.engine.providers.table import provider_for
from uncttp.engine.screen import Screen
from uncttp.errors import InputError
from uncttp.messages import option
from uncttp.methods import scorers_of
from uncttp.probing.prompts import Prompter
from uncttp.stats.results import UNFAMILIAR, Promise
from uncttp.steps.model_options import same_servers, settled
from uncttp.steps.spec import RunSpec
from uncttp.store import example_file, fit_folder, label_folder
from uncttp.store.migrate import UNGROUPED

log = logging.getLogger(__name__)

LANGUAGE_MODEL = "language-model"  # within an exported folder


class Verdict(NamedTuple):
    label: str | None = None
    confidence: float | None = None
    review: bool = True
    novelty: float | None = None

    @property
    def is_unfamiliar(self) -> bool:
        return (self.novelty or 0) > UNFAMILIAR


class Loaded:
    def __init__(self, path: Path, spec: RunSpec, rough: bool = False, stored: Saved | None = None) -> None:
        """A `rough` one is for a dry run. With what was `stored` there, `path` need not exist any more."""
        self.path, self.stored = path, stored or opened(path)
        saved = with_own_models(self.stored, folder_of(path).absolute(), spec)
        answers = spec.over(saved.answers)
        no_model = ModelOptions(model=NO_MODEL, cache=spec.model.cache)
        self.model = settled(_model(saved, spec), answers) if saved.pipeline.asks else no_model
        provider = provider_for(self.model)
        if saved.fitted_on and (answers, provider.fingerprint()) != (saved.answers, saved.fitted_on):
            saved = _for_other_answers(saved, provider.fingerprint())
        for embedder in () if rough else saved.pipeline.every_embedder:
            embedder.check()
        warn_if_all_go_to_review(saved)
        self.saved, self.identity, self.prompter = saved, provider.identity(), Prompter(saved.task, answers)
        context = Context(self.prompter, self.model.cache_folder, rough, serving=True, cuts=saved.cuts)
        self.labeller, self.names = Labeller(saved.pipeline, context), context.codebook.names
        self.other_model: str | None = None  # the name of one that has answered in place of the fit's
        self._screen: Screen | None = None

    @cached_property
    def id(self) -> str:
        return classifier_file.id_of(self.stored)

    def watch(self, engine: Engine) -> None:
        """Before it is asked anything. Another model's answers then give labels, for review, and do not stop it."""
        if engine.screen:
            engine.screen.expect(self.saved.answered_by)
            self._screen = engine.screen

    @property
    def promise(self) -> Promise | None:
        """The one that can still be stood behind."""
        return self.saved.promise if self.saved.grouped and not self.other_model else None

    def verdicts(self, labelled: Labelled) -> Iterator[Verdict]:
        promise, pipeline = self.saved.promise, self.saved.pipeline
        changed = self._model_has_changed()
        columns = labelled.predicted.tolist(), labelled.confidence.tolist(), labelled.novelty.tolist()
        for predicted, confidence, novelty in zip(*columns, strict=True):
            promised = not promise or (promise.threshold is not None and confidence >= promise.threshold)
            known = None if changed or math.isnan(confidence) else confidence
            review = changed or pipeline.is_constant or not promised or novelty > UNFAMILIAR
            strange = None if math.isnan(novelty) else novelty
            yield Verdict(self.names[predicted], known, review, strange) if predicted >= 0 else Verdict()

    def assessment(self, verdict: Verdict) -> dict[str, Any]:
        """As Python and the server give it."""
        label = None if verdict.label is None else in_python(verdict.label, self.saved.task)
        return verdict._asdict() | {"label": label}

    def _model_has_changed(self) -> bool:
        if not self.other_model and self._screen:
            self.other_model = self._screen.other_model
            if self.other_model:
                log.warning(
                    "The server now answers as %s, which is not the model that %s. So no label has a confidence or a "
                    "promise, and all are marked for review. Name the earlier model exactly, or fit again with %s.",
                    self.other_model,
                    f"the fit met ({', '.join(self.saved.answered_by)})" if self.saved.answered_by else "it was before",
                    option("model_id", self.other_model),
                )
        return bool(self.other_model)


def warn_if_all_go_to_review(saved: Saved) -> None:
    if saved.pipeline.is_constant:
        log.warning("This classifier gives every text the same label, so every text is marked for review.")
    elif saved.promise and saved.promise.threshold is None:
        log.warning("This classifier has no certified threshold, so every text is marked for review.")


def _for_other_answers(saved: Saved, fingerprint: str) -> Saved:
    """A prompt serves any model, but what was learnt from one model's answers does not."""
    if not saved.pipeline.is_learnt:
        log.warning("The confidence was calibrated on other answers, those of %s. It is left empty.", saved.model.name)
        promise = saved.promise and replace(saved.promise, threshold=None)
        return replace(saved, pipeline=replace(saved.pipeline, calibrator=None), promise=promise, answered_by=[])
    if fingerprint == saved.fitted_on:
        raise InputError("This classifier was fitted on the model's answers as they were asked for. Keep them so.")
    raise InputError(
        f"This classifier was fitted on another model: {saved.fitted_on}, from {saved.model.name}. Its head "
        f"would misread {fingerprint}. Give that model, or fit again with this one."
    )


def with_own_models(saved: Saved, folder: Path, spec: RunSpec) -> Saved:
    """With those that the user named, or else those that were exported with it into the `folder`."""
    named = None if spec.labelling.embedding_model == AUTO else spec.labelling.embedding_model

    def allowed(stored: str, is_second: bool) -> str:
        """A file from someone else does not decide what is fetched."""
        if named and not is_second:
            return named
        if (place := bundle.place_of(stored, folder)).is_dir():
            return str(place)
        if not is_at_hand(stored):
            raise InputError(
                f"This classifier uses the embedding model {stored!r}, which is not on this machine. A stored file "
                f"does not decide what is fetched, so name its repo or its folder with {option('embedding_model')}."
            )
        return stored

    saved = replace(saved, pipeline=saved.pipeline.with_embedding_models(allowed))
    if saved.pipeline.asks and (place := folder / LANGUAGE_MODEL).is_dir():
        saved = replace(saved, model=replace(saved.model, model=provider_for(saved.model).copied_to(place)))
    return saved


def folder_of(path: Path) -> Path:
    return path.parent if path.name == CLASSIFIER else path


def opened(path: Path) -> Saved:
    file = folder_of(path) / CLASSIFIER
    fit_folder.check_finished(file.parent)
    label_folder.check_has_a_classifier(file.parent)
    if file.is_file():
        saved = classifier_file.load(file, scorers_of)
        if saved.promise and saved.promise.threshold is not None and not saved.grouped:
            log.warning("%s", UNGROUPED)  # it keeps its labels, its confidences and its threshold
        return replace(saved, fitted_on=saved.fitted_on and hidden_fingerprint(saved.fitted_on))
    chosen = example_file.load(path)
    return Saved(
        method=chosen.method,
        task=chosen.task,
        answers=chosen.answers,
        model=ModelOptions(model=chosen.model, extra_body=chosen.extra_body or None),
        pipeline=Pipeline(prompt=Prompt(chosen.examples, chosen.retrieval)),
    )


def _model(saved: Saved, spec: RunSpec) -> ModelOptions:
    """The stored options count only with the stored model, and its price and limits only with its servers."""
    own, given, shown = saved.model, spec.model, saved.model.storable()
    if given.model not in ("", own.model):
        return replace(given, dtype=given.dtype or own.dtype)  # it may be the same model in another folder
    if own.extra_body and "extra_body" not in spec.given:
        require_whole_fields(own)
        log.info("Sending the stored extra fields with each call: %s", shown.extra_body)
    kept = ModelOptions(model=own.model, extra_body=own.extra_body, dtype=own.dtype)
    if not own.base_url:
        return spec.over(replace(kept, model_id=own.model_id))
    servers = provider_for(spec.over(kept)).settled().base_url
    if not same_servers(own.base_url, servers):
        if given.base_url or os.environ.get("OPENAI_BASE_URL"):
            log.info("Taking the server that you named to have the same model as %s had.", shown.base_url[0])
            return spec.over(kept)
        if not all(HIDDEN not in url and is_loopback(url) for url in own.base_url):
            raise InputError(
                f"This classifier was fitted with the server {shown.base_url[0]}. A stored file does not decide where "
                f"your key and your texts go, so name the server with {option('base_url')}."
            )
        servers = own.base_url
    at_home = replace(kept, base_url=servers, model_id=own.model_id, price=own.price, rpm=own.rpm, tpm=own.tpm)
    return spec.over(at_home)
