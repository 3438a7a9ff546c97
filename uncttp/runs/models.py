"""The model of a run: checking its options, and changing them without changing the model."""

import logging

from msgspec.structs import replace

from uncttp.engine.credentials import hidden, stands_for
from uncttp.engine.options import ModelOptions
from uncttp.engine.providers import MODEL_FORMS, Provider, provider_for
from uncttp.errors import InputError
from uncttp.messages import option
from uncttp.probing.options import AnswerOptions
from uncttp.runs.manifest import Manifest

log = logging.getLogger(__name__)


def settled(options: ModelOptions, answers: AnswerOptions, *, logprobs: bool = False) -> ModelOptions:
    """Checked before any call, and with paths and the server written out, so that a resume works from anywhere."""
    if not options.model:
        raise InputError(f"Name a model with {option('model')}: {MODEL_FORMS}.")
    provider = provider_for(replace(options, cache=options.cache and str(options.cache_folder.resolve())))
    choice = option("answers", "choice")
    for ability, wanted, refusal in (
        ("choice", answers.answers == "choice", f"{choice} is not possible with {options.model}."),
        ("logprobs", logprobs, f"{option('logprobs')} is for APIs. A local model gives probabilities with {choice}."),
        ("batch", options.batch, f"{option('batch')} is for APIs: {options.model} has no Batch API."),
    ):
        if wanted and ability not in provider.can:
            raise InputError(refusal)
    if not provider.remote and (options.extra_body or options.header):
        raise InputError(f"{option('extra_body' if options.extra_body else 'header')} is for APIs.")
    if options.price or options.max_cost is not None:
        require_price(provider, "max_cost")
    return provider.settled()


def require_price(provider: Provider, for_option: str) -> None:
    if provider.price() is None:
        raise InputError(
            f"{option(for_option)} needs a price, and none is known for {provider.options.name}. "
            f"Give {option('price', 'IN,OUT')}, in dollars for a million tokens."
        )


def reconfigured(manifest: Manifest, options: ModelOptions) -> Manifest:
    """The run with other limits, or with its server at another address. Its model must stay the same."""
    old, new = manifest.model, settled(options, manifest.answers)
    if not stands_for(manifest.identity, identity := provider_for(new).identity_after(old, manifest.identity)):
        raise InputError(
            f"This run was started with another model ({manifest.identity}, not {hidden(identity)}). "
            f"Probe again with another {option('out')}."
        )
    if new.cache_folder.resolve() != old.cache_folder.resolve():
        log.warning("The cache is now %s. This run's earlier replies went to %s.", new.cache_folder, old.cache_folder)
    elif not old.cache_folder.exists():
        log.warning(
            "The cache %s is gone, so work that is not finished starts afresh. If it has moved, name it with %s.",
            *(old.cache_folder, option("cache")),
        )
    return replace(manifest, model=new, identity=identity)
