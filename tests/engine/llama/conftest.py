"""Tiny GGUFs with random weights, for what needs a real llama.cpp but no sensible answers."""

import gguf as gguf_library
import numpy as np
import pytest

WIDTH, LAYERS, STATE = 64, 2, 16
CONTROL = ["<unk>", "<s>", "</s>", "<|user|>", "<|assistant|>"]
MARKERS = ["<think>", "</think>", "<|channel>"]  # user-defined tokens, which llama.cpp finds in any text
TOKENS = [*CONTROL, *(f"<0x{byte:02X}>" for byte in range(256)), "▁", *MARKERS]
TEMPLATE = "{% for m in messages %}<|user|>{{ m.content }}</s>{% endfor %}<|assistant|>"

SQUARE, VECTOR = (WIDTH, WIDTH), (WIDTH,)
ATTENTION = dict.fromkeys(["attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"], SQUARE)
ATTENTION |= {"attn_norm": VECTOR, "ffn_norm": VECTOR}
TENSORS = {
    "llama": ATTENTION,
    "gemma2": ATTENTION | {"post_attention_norm": VECTOR, "post_ffw_norm": VECTOR},  # a sliding window
    "mamba": {  # recurrent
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
    },
}


def write_tiny(path, architecture):
    writer = gguf_library.GGUFWriter(path, architecture)
    recurrent = architecture == "mamba"
    writer.add_block_count(LAYERS)
    writer.add_context_length(4096)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(0 if recurrent else WIDTH)
    writer.add_head_count(0 if recurrent else 1)
    writer.add_layer_norm_rms_eps(1e-5)
    if architecture == "gemma2":
        writer.add_sliding_window(8)
    if recurrent:
        writer.add_ssm_conv_kernel(4)
        writer.add_ssm_inner_size(2 * WIDTH)
        writer.add_ssm_state_size(STATE)
        writer.add_ssm_time_step_rank(4)
    kinds = gguf_library.TokenType
    writer.add_tokenizer_model("llama")
    writer.add_token_list(TOKENS)
    writer.add_token_scores([0.0] * len(TOKENS))
    writer.add_token_types(
        [kinds.UNKNOWN, *[kinds.CONTROL] * 4, *[kinds.BYTE] * 256, kinds.NORMAL, *[kinds.USER_DEFINED] * 3]
    )
    writer.add_add_bos_token(True)
    writer.add_chat_template(TEMPLATE)
    shapes = {"token_embd": (len(TOKENS), WIDTH), "output_norm": VECTOR}
    shapes |= {f"blk.{n}.{name}": shape for n in range(LAYERS) for name, shape in TENSORS[architecture].items()}
    chance = np.random.default_rng(0)
    for name, shape in shapes.items():
        weights = np.ones(shape) if name.endswith("norm") else chance.normal(0, shape[-1] ** -0.5, shape)
        weights = -abs(weights) if name.endswith("ssm_a") else weights
        writer.add_tensor(name if name.endswith(("bias", "_a", "_d")) else f"{name}.weight", weights.astype("f4"))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiny")
    return {architecture: write_tiny(folder / f"{architecture}.gguf", architecture) for architecture in TENSORS}
