"""A GGUF, made ready for a worker."""

from uncttp.engine.providers.local.decoding.runtime import Loaded, default_cells
from uncttp.engine.providers.local.llama.context import Context
from uncttp.engine.providers.local.llama.model import Model
from uncttp.engine.providers.local.llama.models import content_hash, pull
from uncttp.engine.providers.local.machine import memory
from uncttp.engine.providers.local.worker_api import Ready, Setup


def load(setup: Setup) -> Loaded:
    path = pull(setup.model)
    setup.check_content(path, content_hash)
    model = Model(path, gpu_layers=setup.gpu_layers)
    # Attention over a unified cache grows with the wave, which a CPU feels long before a GPU does.
    wave, new_tokens, batch = (240, 6144, 2048) if model.on_gpu else (96, 2048, 512)
    total = (model.on_gpu and model.gpu_memory) or memory()
    cells = setup.context or default_cells(total, model.weight_bytes, model.cache_bytes_a_token, on_gpu=model.on_gpu)
    context = Context(model, cells, setup.threads, setup.batch or batch)
    ready = Ready(wave, model.on_gpu, context.cells, cells, setup.batch or batch)
    return Loaded(model, context, ready, model.trained_context, new_tokens, new_cells=context.cells)
