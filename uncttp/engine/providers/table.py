"""The kinds of model. Each is found by the prefix of a model's name, and is imported only then."""

from pkgutil import resolve_name

from uncttp.engine.options import ModelOptions
from uncttp.engine.providers import MODEL_FORMS, Provider
from uncttp.errors import InputError

PROVIDERS = {
    "openai": "uncttp.engine.providers.openai.provider:OpenAI",
    "llama": "uncttp.engine.providers.local.llama.provider:Llama",
    "hf": "uncttp.engine.providers.local.hf.provider:HuggingFace",
    "none": "uncttp.engine.providers.absent:Absent",
}


def provider_for(options: ModelOptions) -> Provider:
    kind = options.model.partition(":")[0]
    if kind not in PROVIDERS or not options.name:
        on_the_hub = f" For a model of the hub, that is hf:{kind}." if kind == options.model and "/" in kind else ""
        raise InputError(f"'{options.model}' is not a model. Write {MODEL_FORMS}.{on_the_hub}")
    provider: Provider = resolve_name(PROVIDERS[kind])(options)
    return provider
