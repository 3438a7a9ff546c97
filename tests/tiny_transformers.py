"""Tiny models of real architectures with random weights, saved as transformers saves them."""

from pathlib import Path

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors

CONTROL = ["<unk>", "<s>", "</s>", "<|user|>", "<|assistant|>"]
TEMPLATE = "{{ bos_token }}{% for m in messages %}<|user|>{{ m.content }}</s>{% endfor %}<|assistant|>"
TOKENS, WIDTH, WINDOW = len(CONTROL) + 256 + 1, 32, 8

ANY = {"vocab_size": TOKENS, "hidden_size": WIDTH, "num_hidden_layers": 4, "initializer_range": 0.2}
ANY |= {"bos_token_id": 1, "eos_token_id": 2, "pad_token_id": 0}
HEADS = {"num_attention_heads": 4, "max_position_embeddings": 2048}
LLAMA = HEADS | {"num_key_value_heads": 2, "intermediate_size": 48}
SLIDING = {"head_dim": 8, "sliding_window": WINDOW, "layer_types": ["sliding_attention", "full_attention"] * 2}
GEMMA4 = {"vocab_size_per_layer_input": TOKENS, "hidden_size_per_layer_input": 8}
GEMMA4 |= {"num_kv_shared_layers": 2, "global_head_dim": 16}
EXPERTS = {"num_local_experts": 4, "num_experts_per_tok": 2}
DELTA_NET = {f"linear_{one}": 8 for one in ("key_head_dim", "value_head_dim")}
DELTA_NET |= {"linear_num_key_heads": 2, "linear_num_value_heads": 4, "head_dim": 16}
MAMBA2 = {"mamba_n_heads": 4, "mamba_d_head": 16, "mamba_d_state": 8, "mamba_chunk_size": 8}

# Those whose whole tree goes through the model as one row.
ATTENDING = {
    "llama": LLAMA,
    "gpt2": HEADS,
    "qwen3": LLAMA | {"head_dim": 16},
    "phi3": LLAMA,
    "mistral": LLAMA | {"sliding_window": WINDOW},
    "gemma2": LLAMA | SLIDING | {"attn_logit_softcapping": 1.0, "query_pre_attn_scalar": 2},
    "gemma3_text": LLAMA | SLIDING,
    "gemma4_text": LLAMA | SLIDING | GEMMA4,  # its upper layers use the keys of lower ones
    "gpt_oss": LLAMA | SLIDING | EXPERTS | {"max_position_embeddings": 2**17},  # its attention has sinks
    "mixtral": LLAMA | EXPERTS,
}
RECURRENT = {
    "lfm2": LLAMA | {"layer_types": ["conv", "full_attention"] * 2},
    "qwen3_5_text": LLAMA | DELTA_NET | {"layer_types": ["linear_attention", "full_attention"] * 2},
    "falcon_h1": LLAMA | MAMBA2 | {"mamba_d_ssm": 64},  # attention and a state side by side, in every layer
}
# Each of these takes another of the slower paths.
SLOW = {"mamba": {"state_size": 8}, "bloom": {"n_head": 4}, "openai-gpt": HEADS}
ARCHITECTURES = ATTENDING | RECURRENT | SLOW


def write_tiny(folder, architecture, template=TEMPLATE, **settings):
    """Each byte is a token."""
    config = transformers.AutoConfig.for_model(architecture, **ANY | ARCHITECTURES.get(architecture, {}) | settings)
    torch.manual_seed(0)
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    pieces = [*CONTROL, *sorted(pre_tokenizers.ByteLevel.alphabet())]
    bytewise = Tokenizer(models.BPE({piece: token for token, piece in enumerate(pieces)}, []))
    bytewise.pre_tokenizer, bytewise.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    bytewise.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 1)])
    bytewise.add_special_tokens(CONTROL)
    bytewise.add_tokens(["<think>"])
    named = {"unk_token": "<unk>", "bos_token": "<s>", "eos_token": "</s>", "chat_template": template}
    transformers.PreTrainedTokenizerFast(tokenizer_object=bytewise, **named).save_pretrained(folder)
    return Path(folder).absolute()
