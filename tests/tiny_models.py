"""Tiny GGUFs of real architectures with random weights, for what needs llama.cpp but no sensible answers."""

import os
from pathlib import Path

import gguf
import numpy as np

from tests.helpers import ROOT
from uncttp.engine.providers.local.llama.convert import add_tokenizer

WIDTH, STATE, WINDOW, EXPERTS, PER_LAYER = 64, 16, 8, 4, 8
CONTROL = ["<unk>", "<s>", "</s>", "<|user|>", "<|assistant|>"]
MARKERS = ["<think>", "</think>", "<|channel>"]  # user-defined tokens, which llama.cpp finds in any text
TOKENS = [*CONTROL, *(f"<0x{byte:02X}>" for byte in range(256)), "▁", *MARKERS]
TEMPLATE = "{% for m in messages %}<|user|>{{ m.content }}</s>{% endfor %}<|assistant|>"

SQUARE, VECTOR = (WIDTH, WIDTH), (WIDTH,)
ATTENTION = dict.fromkeys(["attn_q", "attn_k", "attn_v", "attn_output"], SQUARE) | {"attn_norm": VECTOR}
DENSE = dict.fromkeys(["ffn_gate", "ffn_up", "ffn_down"], SQUARE)
NORMS = dict.fromkeys(["attn_q_norm", "attn_k_norm", "post_attention_norm"], VECTOR)
GEMMA3 = ATTENTION | DENSE | NORMS | {"ffn_norm": VECTOR, "post_ffw_norm": VECTOR}
GEMMA4 = GEMMA3 | {"inp_gate": (PER_LAYER, WIDTH), "proj": (WIDTH, PER_LAYER), "post_norm": VECTOR}
GPT_OSS = ATTENTION | {
    "post_attention_norm": VECTOR,
    "attn_sinks": (1,),
    "attn_output.bias": VECTOR,
    "ffn_gate_inp": (EXPERTS, WIDTH),
    "ffn_gate_inp.bias": (EXPERTS,),
    **{f"{name}_exps": (EXPERTS, *SQUARE) for name in DENSE},
    **{f"{name}_exps.bias": (EXPERTS, WIDTH) for name in DENSE},
}
GATED_ATTENTION = ATTENTION | DENSE | NORMS | {"attn_q": (2 * WIDTH, WIDTH)}
DELTA_NET = DENSE | {
    "attn_norm": VECTOR,
    "post_attention_norm": VECTOR,
    "attn_qkv": (2 * WIDTH, WIDTH),
    "attn_gate": SQUARE,
    "ssm_conv1d": (2 * WIDTH, 4),
    "ssm_dt.bias": (4,),
    "ssm_a": (4,),
    "ssm_beta": (4, WIDTH),
    "ssm_alpha": (4, WIDTH),
    "ssm_norm": (STATE,),
    "ssm_out": SQUARE,
}
MAMBA = {
    "attn_norm": VECTOR,
    "ssm_in": (4 * WIDTH, WIDTH),
    "ssm_conv1d": (2 * WIDTH, 4),
    "ssm_conv1d.bias": (2 * WIDTH,),
    "ssm_x": (4 + 2 * STATE, 2 * WIDTH),
    "ssm_dt": (2 * WIDTH, 4),
    "ssm_dt.bias": (2 * WIDTH,),
    "ssm_a": (2 * WIDTH, STATE),
    "ssm_d": (2 * WIDTH,),
    "ssm_out": (WIDTH, 2 * WIDTH),
}
MAMBA2 = {
    "attn_norm": VECTOR,
    "ssm_in": (2 * WIDTH + 2 * STATE + 4, WIDTH),
    "ssm_conv1d": (WIDTH + 2 * STATE, 4),
    "ssm_conv1d.bias": (WIDTH + 2 * STATE,),
    "ssm_dt.bias": (4,),
    "ssm_a": (4, 1),
    "ssm_d": (4, 1),
    "ssm_norm": (1, WIDTH),
    "ssm_out": SQUARE,
}
STREAMS, LAUREL, PER_LAYER_3N = 4, 64, 256  # llama.cpp fixes these for Gemma 3n
GEMMA3N = GEMMA3 | {
    "inp_gate": (PER_LAYER_3N, WIDTH),
    "proj": (WIDTH, PER_LAYER_3N),
    "altup_correct_coef": (STREAMS, STREAMS),
    "altup_predict_coef": (STREAMS**2, STREAMS),
    "altup_router": (STREAMS, WIDTH),
    "laurel_l": (LAUREL, WIDTH),
    "laurel_r": (WIDTH, LAUREL),
    **dict.fromkeys(["post_norm", "altup_correct_scale", "altup_router_norm", "laurel_post_norm"], VECTOR),
}

# Each one's layers, and the settings that it needs beyond those of a Llama.
SLIDING = {"attention.sliding_window": WINDOW}
RECURRENT = {"ssm.conv_kernel": 4, "ssm.state_size": STATE, "ssm.time_step_rank": 4}
ARCHITECTURES = {
    "llama": ([ATTENTION | DENSE | {"ffn_norm": VECTOR}] * 2, {}),
    "gemma3": ([GEMMA3] * 6, SLIDING),
    "gemma4": (
        [GEMMA4] * 4,
        SLIDING
        | {"attention.sliding_window_pattern": [True, False] * 2, "attention.shared_kv_layers": 2}
        | {"attention.key_length_swa": WIDTH, "attention.value_length_swa": WIDTH}
        | {"embedding_length_per_layer_input": PER_LAYER},
    ),
    "gpt-oss": (
        [GPT_OSS] * 2,
        SLIDING | {"expert_count": EXPERTS, "expert_used_count": EXPERTS, "expert_feed_forward_length": WIDTH},
    ),
    "qwen35": (
        [DELTA_NET] * 3 + [GATED_ATTENTION],
        RECURRENT | {"ssm.inner_size": WIDTH, "ssm.group_count": 2, "rope.dimension_sections": [11, 11, 10, 0]},
    ),
    "mamba": (
        [MAMBA] * 2,
        RECURRENT | {"ssm.inner_size": 2 * WIDTH, "feed_forward_length": 0, "attention.head_count": 0},
    ),
}
# llama.cpp shows no state of their middle layers.
OPAQUE = {
    "nemotron_h": (
        [MAMBA2, ATTENTION, {"attn_norm": VECTOR, "ffn_up": SQUARE, "ffn_down": SQUARE}, MAMBA2],
        RECURRENT
        | {"ssm.inner_size": WIDTH, "ssm.group_count": 1}
        | {"feed_forward_length": [0, 0, WIDTH, 0], "attention.head_count_kv": [0, 1, 0, 0]},
    ),
    "gemma3n": ([GEMMA3N] * 5, SLIDING),
}


def write_tiny(path, architecture, tokenizer=None, tokens=None, template=TEMPLATE, **splitting):
    """`tokenizer` is the folder of a real one, with so many `tokens`. By default, each byte is a token."""
    (layers, own), tokens = (ARCHITECTURES | OPAQUE)[architecture], tokens or len(TOKENS)
    writer = gguf.GGUFWriter(path, architecture, **splitting)
    common = {"block_count": len(layers), "context_length": 4096, "embedding_length": WIDTH}
    for key, value in (common | {"feed_forward_length": WIDTH, "attention.head_count": 1} | own).items():
        (writer.add_array if isinstance(value, list) else writer.add_uint32)(f"{architecture}.{key}", value)
    writer.add_layer_norm_rms_eps(1e-5)
    if architecture == "nemotron_h":
        writer.add_layer_norm_eps(1e-5)
    if tokenizer:
        add_tokenizer(writer, tokenizer)
    else:
        _add_bytes(writer, tokens)
        writer.add_chat_template(template)
    shapes = {"token_embd": (tokens, WIDTH), "output_norm": VECTOR}
    shapes |= {f"blk.{n}.{name}": shape for n, layer in enumerate(layers) for name, shape in layer.items()}
    if architecture == "gpt-oss":
        shapes["output"] = tokens, WIDTH
    if architecture == "gemma4":
        width = PER_LAYER * len(layers)
        shapes |= {"per_layer_token_embd": (tokens, width), "per_layer_model_proj": (width, WIDTH)}
        shapes |= {"per_layer_proj_norm": (PER_LAYER,), "rope_freqs": (WIDTH // 2,)}
    if architecture == "gemma3n":
        width = PER_LAYER_3N * len(layers)
        shapes |= {"per_layer_token_embd": (tokens, width), "per_layer_model_proj": (width, WIDTH)}
        shapes |= dict.fromkeys(["altup_proj", "altup_unembd_proj"], (STREAMS - 1, *SQUARE))
        shapes["per_layer_proj_norm"] = (PER_LAYER_3N,)
    chance = np.random.default_rng(0)
    for name, shape in shapes.items():
        weights = np.ones(shape) if name.endswith(("norm", "freqs")) else chance.normal(0, shape[-1] ** -0.5, shape)
        weights = -abs(weights) if name.endswith("ssm_a") else weights
        weights = weights / WIDTH**0.5 if architecture == "gemma4" and "q_norm" in name else weights  # it has no scale
        writer.add_tensor(name if name.endswith(("bias", "_a", "_d")) else f"{name}.weight", weights.astype("f4"))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def _add_bytes(writer, count):
    kinds, more = gguf.TokenType, count - len(TOKENS)
    writer.add_tokenizer_model("llama")
    writer.add_token_list([*TOKENS, *(f"<unused{n}>" for n in range(more))])
    writer.add_token_scores([0.0] * count)
    known = [kinds.UNKNOWN, *[kinds.CONTROL] * 4, *[kinds.BYTE] * 256, kinds.NORMAL, *[kinds.USER_DEFINED] * 3]
    writer.add_token_types(known + [kinds.UNUSED] * more)
    writer.add_add_bos_token(True)


def python_path():
    """For a worker that runs a module of the test's folder, on the code that is being tested."""
    return os.pathsep.join(map(str, [Path.cwd(), ROOT]))
