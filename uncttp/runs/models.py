"""The model of a run: checking its options, and changing them without changing the model."""

import logging
from pathlib import Path

from msgspec.structs import replace

from uncttp.engine.invocation import identity_of, price_of
from uncttp.engine.options import ModelOptions
from uncttp.engine.providers.openai.endpoint import base_urls
from uncttp.errors import InputError
from uncttp.probing.options import AnswerOptions
from uncttp.runs.folder import Manifest
from uncttp.runs.settings import Given, take

log = logging.getLogger(__name__)


def model_options(given: Given, base: ModelOptions | None = None) -> ModelOptions:
    """With paths made absolute and the server written out, so that a resume works from anywhere."""
    if base is None and not given.get("model"):
        raise InputError("Name a model with --model: openai:NAME, llama:FILE.gguf or llama:OWNER/REPO.")
    if base and given.get("model") not in (None, base.model):
        base = replace(base, model_id=None, price=None)  # those were the other model's
    options = take(ModelOptions, given, base)
    if options.cache:
        options = replace(options, cache=str(options.cache_folder.resolve()))
    if not options.local:
        options = replace(options, base_url=tuple(base_urls(options)))
    elif (path := Path(options.name).expanduser()).is_file():
        options = replace(options, model=f"llama:{path.absolute()}")
    if options.price or options.max_cost is not None:
        price_of(options)  # refuses now what would be refused later
    return options


def reconfigured(manifest: Manifest, given: Given) -> Manifest:
    """The run with other limits, or with its server at another address. Its model must stay the same."""
    old, new = manifest.model, model_options(given, manifest.model)
    if new.local or (new.model, new.model_id) != (old.model, old.model_id):
        if (identity := identity_of(new)) != manifest.identity:
            raise InputError(
                f"This run was started with another model ({manifest.identity}, not {identity}). "
                "Probe again with another --out."
            )
    elif new.base_url[0] != old.base_url[0]:
        log.info("Taking %s to serve the same model as %s did.", new.base_url[0], old.base_url[0])
    if new.cache_folder.resolve() != old.cache_folder.resolve():
        log.warning("The cache is now %s. This run's earlier replies went to %s.", new.cache_folder, old.cache_folder)
    return replace(manifest, model=new)


def check_answers(answers: AnswerOptions, model: ModelOptions) -> None:
    if answers.answers == "choice" and not model.local:
        raise InputError("--answers choice needs a llama: model, as APIs differ in how they hold a reply to a list.")
