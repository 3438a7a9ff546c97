"""The model of a run: checking its options, and changing them without changing the model."""

import hashlib
import logging
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from uncttp.engine.credentials import hidden, stands_for
from uncttp.engine.options import ModelOptions
from uncttp.engine.providers import MODEL_FORMS, Provider
from uncttp.engine.providers.openai.hosts import is_loopback
from uncttp.engine.providers.table import provider_for
from uncttp.errors import InputError
from uncttp.messages import option
from uncttp.outputs import records
from uncttp.probing.options import AnswerOptions
from uncttp.steps.spec import RunSpec
from uncttp.store.manifest import Manifest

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
    if options.price or options.cap is not None:
        require_price(provider, "max_cost")
    if (checked := provider.settled()).api_key_env:
        with suppress(OSError):  # without its record, the variable only has to be named again
            _consent(checked).parent.mkdir(parents=True, exist_ok=True)
            _consent(checked).touch()
    return checked


def _consent(options: ModelOptions) -> Path:
    """The empty file which records that someone on this machine sent those variables to those servers."""
    pairing = repr((tuple(map(hidden, options.base_url)), options.api_key_env))
    return records("keys") / hashlib.sha256(pairing.encode()).hexdigest()


def require_price(provider: Provider, for_option: str) -> None:
    if provider.price() is None:
        raise InputError(
            f"{option(for_option)} needs a price, and none is known for {provider.options.name}. "
            f"{provider.price_advice()}"
        )


def changed_by(spec: RunSpec, stored: ModelOptions) -> ModelOptions:
    """The stored options under those that are given. A price and a key belong to their server, and stay with it."""
    if "base_url" in spec.given:
        servers = provider_for(replace(spec.over(stored), api_key_env=())).settled().base_url
        if not same_servers(stored.base_url, servers):
            stored = replace(stored, price=None, api_key_env=())
    is_remote = not all(map(is_loopback, stored.base_url))
    if stored.api_key_env and is_remote and "api_key_env" not in spec.given and not _consent(stored).exists():
        log.warning(
            "This run was set up elsewhere, and a stored file does not decide where your keys go. To send one to %s, "
            "give %s.",
            *(", ".join(map(hidden, stored.base_url)), option("api_key_env", stored.api_key_env[0])),
        )
        stored = replace(stored, api_key_env=())
    return spec.over(stored)


def same_servers(stored: Sequence[str], given: Sequence[str]) -> bool:
    return len(stored) == len(given) and all(map(stands_for, stored, given))


def reconfigured(manifest: Manifest, options: ModelOptions) -> Manifest:
    """The run with other limits, or with its server at another address. Its model must stay the same."""
    old, new = manifest.model, settled(options, manifest.answers)
    if not stands_for(manifest.identity, identity := provider_for(new).identity_after(old, manifest.identity)):
        raise InputError(
            f"This run was started with another model ({hidden(manifest.identity)}, not {hidden(identity)}). "
            f"Probe again with another {option('out')}."
        )
    return replace(manifest, model=new, identity=identity)
