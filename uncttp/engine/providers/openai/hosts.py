"""What is known of a server from its address alone: whose key it gets, and whether it keeps to the token cap."""

import ipaddress
import os
from contextlib import suppress
from urllib.parse import urlsplit

OPENAI_KEY, AZURE_KEY = "OPENAI_API_KEY", "AZURE_OPENAI_API_KEY"

_KEYS = {  # by domain, under the names that each company's own documents use
    "api.openai.com": OPENAI_KEY,
    "openai.azure.com": AZURE_KEY,
    "cognitiveservices.azure.com": AZURE_KEY,
    "services.ai.azure.com": AZURE_KEY,
    "api.anthropic.com": "ANTHROPIC_API_KEY",
    "api.cerebras.ai": "CEREBRAS_API_KEY",
    "api.deepseek.com": "DEEPSEEK_API_KEY",
    "api.fireworks.ai": "FIREWORKS_API_KEY",
    "api.groq.com": "GROQ_API_KEY",
    "api.mistral.ai": "MISTRAL_API_KEY",
    "api.perplexity.ai": "PERPLEXITY_API_KEY",
    "api.together.xyz": "TOGETHER_API_KEY",
    "api.x.ai": "XAI_API_KEY",
    "generativelanguage.googleapis.com": "GEMINI_API_KEY",
    "openrouter.ai": "OPENROUTER_API_KEY",
    "router.huggingface.co": "HF_TOKEN",
}
_CAP_INCLUDES_REASONING = ("api.openai.com", "openai.azure.com", "api.anthropic.com")


def own_key_variable(url: str) -> str | None:
    """That of the company whose host this is."""
    return _KEYS.get(_domain(url))


def keeps_to_token_cap(url: str) -> bool:
    """Whether the host's documents say that no reply is billed beyond the cap of its call."""
    return _domain(url) in _CAP_INCLUDES_REASONING


def is_azure(url: str) -> bool:
    return "/openai/deployments/" in url or own_key_variable(url) == AZURE_KEY


def is_azure_endpoint(url: str) -> bool:
    """Whether it is under the address that Azure's own variable names, as a company's gateway to Azure may be."""
    named = os.environ.get("AZURE_OPENAI_ENDPOINT", "").rstrip("/")
    return bool(named) and url.startswith(f"{named}/")


def is_loopback(url: str) -> bool:
    with suppress(ValueError):
        host = urlsplit(url).hostname or ""
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    return False


def _domain(url: str) -> str:
    """Empty for an unknown host, and for plain HTTP, where anyone on the way could answer for it."""
    parts = urlsplit(url)
    host = f".{parts.hostname}" if parts.scheme == "https" else ""
    return next((domain for domain in _KEYS if host.endswith(f".{domain}")), "")
