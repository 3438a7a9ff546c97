"""Which model answers, and within what limits. Each field is a flag, a keyword and a TOML key."""

import math
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from uncttp.engine.credentials import hidden, hidden_fields
from uncttp.errors import InputError
from uncttp.files import as_path, default_cache
from uncttp.messages import option

Positive = Annotated[float, Meta(gt=0)]
Dtype = Literal["float32", "bfloat16", "float16"]

SUDDEN_TOKENS = 32_000  # by which every reply in flight may grow at once, while a cap still holds


class ModelOptions(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    model: Annotated[
        str,
        Meta(
            title="Model",
            description="openai:NAME, hf:OWNER/REPO, hf:FOLDER, llama:FILE or llama:OWNER/REPO.",
        ),
    ] = ""
    model_id: Annotated[
        str | None,
        Meta(title="Model", description="Cache under this name: says that several endpoints serve one model."),
    ] = None
    base_url: Annotated[
        tuple[str, ...],
        Meta(title="API", description="The server; repeat it for a pool. Default: OPENAI_BASE_URL, or OpenAI."),
    ] = ()
    api_key_env: Annotated[
        tuple[str, ...],
        Meta(
            title="API", description="Variable that holds the key; once, or once for each URL. Default: the host's own."
        ),
    ] = ()
    rpm: Annotated[
        tuple[Positive, ...],
        Meta(title="API", description="Requests a minute; once, or once for each URL. Default: learnt."),
    ] = ()
    tpm: Annotated[
        tuple[Positive, ...],
        Meta(title="API", description="Tokens a minute; once, or once for each URL. Default: learnt."),
    ] = ()
    concurrency: Annotated[
        Annotated[int, Meta(ge=1, le=4096)] | None,
        Meta(title="API", description="Calls in flight. Default: as many as help."),
    ] = None
    timeout: Annotated[Positive, Meta(title="API", description="Seconds to wait for one reply.")] = 120.0
    patience: Annotated[
        Positive | None,
        Meta(
            title="API",
            description="Seconds of nothing but failures before the run stops. Default: 900; 60 before any reply.",
        ),
    ] = None
    extra_body: Annotated[
        str | None,
        Meta(
            title="API",
            description="A JSON object of fields for each call; null removes a field. Part of the cache key.",
            extra={"keyword": "str | Mapping[str, Any]"},
        ),
    ] = None
    header: Annotated[
        tuple[str, ...],
        Meta(title="API", description="'Name: value' for each call; repeat it for several. Never stored."),
    ] = ()
    batch: Annotated[bool, Meta(title="API", description="Use the Batch API: half the price, within 24 hours.")] = False
    workers: Annotated[
        Annotated[int, Meta(ge=1, le=1024)] | None,
        Meta(title="Local model", description="Worker processes. Default: one a GPU, or one on the CPU."),
    ] = None
    devices: Annotated[
        str | None,
        Meta(title="Local model", description="0,1: a worker on each GPU. 0+1: one model over both. Or cpu."),
    ] = None
    gpu_layers: Annotated[
        Annotated[int, Meta(ge=0)] | None,
        Meta(title="Local model", description="Layers on the GPU, if the model is too large for it. Default: all."),
    ] = None
    dtype: Annotated[
        Dtype | None,
        Meta(title="Local model", description="For hf:, float32, bfloat16 or float16. Default: the device's fastest."),
    ] = None
    threads: Annotated[
        Annotated[int, Meta(ge=1)] | None,
        Meta(title="Local model", description="CPU threads a worker. Default: the cores, shared out."),
    ] = None
    wave: Annotated[
        Annotated[int, Meta(ge=1, le=240)] | None,
        Meta(title="Local model", description="Draws decoded together. Default: by device."),
    ] = None
    context: Annotated[
        Annotated[int, Meta(ge=256)] | None,
        Meta(title="Local model", description="Tokens in the KV cache. Default: by model and memory."),
    ] = None
    ray: Annotated[
        str | None, Meta(title="Local model", description="Run the workers on the Ray cluster at this address.")
    ] = None
    cache: Annotated[
        str | None,
        Meta(title="Cost", description="Cache folder. Default: the platform's.", extra={"keyword": "StrPath"}),
    ] = None
    price: Annotated[
        str | None,
        Meta(
            title="Cost",
            description="IN,OUT or IN,OUT,CACHED: dollars for a million tokens. A fourth number is a fee for a "
            "thousand calls. Default: looked up, if the host is a known one.",
            extra={"keyword": "str | tuple[float, ...]"},
        ),
    ] = None
    max_cost: Annotated[
        Annotated[float, Meta(ge=0)] | None,
        Meta(
            title="Cost",
            description="Dollars to spend from now on. A run keeps what is left of it, until another is given; inf "
            f"lifts it. Replies that suddenly grow by up to {SUDDEN_TOKENS:,} tokens pass it by one call at most.",
        ),
    ] = None
    pay_again: Annotated[
        bool, Meta(title="Cost", description="Go on although the cache lacks the replies that this run has paid for.")
    ] = False

    @property
    def name(self) -> str:
        return self.model.partition(":")[2]

    @property
    def cap(self) -> float | None:
        return None if self.max_cost == math.inf else self.max_cost

    @property
    def extra_fields(self) -> dict[str, Any]:
        try:
            return msgspec.json.decode(self.extra_body or "{}", type=dict[str, Any])
        except (msgspec.DecodeError, RecursionError) as error:
            example = option("extra_body", '{"seed": null}')
            raise InputError(f"{option('extra_body')} takes a JSON object, as in {example}: {error}.") from None

    def storable(self) -> "ModelOptions":
        """With nothing that may be a key, and nothing that is given for one invocation."""
        urls, fields = tuple(map(hidden, self.base_url)), hidden_fields(self.extra_body)
        return replace(self, base_url=urls, extra_body=fields, header=(), max_cost=None, pay_again=False)

    @property
    def cache_folder(self) -> Path:
        return as_path(self.cache) if self.cache else default_cache()
