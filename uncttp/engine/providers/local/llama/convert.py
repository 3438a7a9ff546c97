"""Safetensors to a BF16 GGUF, without torch, for SmolLM3 and for Llama models with SmolLM2's tokenizer."""

import json
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from gguf.utility import SafetensorsLocal
from numpy.typing import NDArray

from uncttp.errors import InputError

_BF16 = gguf.GGMLQuantizationType.BF16
# For each architecture: the steps that split a text before it is tokenized, and llama.cpp's name for them.
_SPLITTERS = {"llama": (["Digits", "ByteLevel"], "smollm"), "smollm3": (["Split", "ByteLevel"], "llama-bpe")}
_WITHOUT_POSITIONS = 4  # llama.cpp takes every fourth layer of SmolLM3 to have none, whatever the file says


def _load(path: Path) -> Any:
    return json.loads(path.read_bytes()) if path.exists() else {}


def _positions(config: Any) -> Any:
    """transformers 5 saves these settings under one key."""
    return config.get("rope_parameters") or config


def check_convertible(repo: str, folder: Path) -> None:
    """Refuse what would convert without an error and then answer wrongly."""
    config = _load(folder / "config.json")
    splitters = (_load(folder / "tokenizer.json").get("pre_tokenizer") or {}).get("pretokenizers", [])
    kind, rotated = config.get("model_type", "unknown"), config.get("no_rope_layers") or ()
    scaled = config.get("rope_scaling") or _positions(config).get("rope_type", "default") != "default"
    if kind not in _SPLITTERS:
        reason = f"its architecture is {kind}, not Llama or SmolLM3"
    elif [splitter["type"] for splitter in splitters] != _SPLITTERS[kind][0]:
        reason = "its tokenizer is not of SmolLM's kind"
    elif scaled or config.get("attention_bias") or config.get("mlp_bias"):
        reason = "it uses scaled positions or biases"
    elif config.get("use_sliding_window") or any(
        bool(one) != bool(layer % _WITHOUT_POSITIONS) for layer, one in enumerate(rotated, 1)
    ):
        reason = "its layers are not laid out as SmolLM3's are"
    else:
        return
    raise InputError(
        f"Cannot convert {repo}: {reason}. Run it as it is, as hf:{repo}. Or use a GGUF of it: most models have a "
        "hub repo ending in -GGUF, and llama.cpp's convert_hf_to_gguf.py makes one."
    )


def convert(source: Path, target: Path) -> None:
    config = _load(source / "config.json")
    writer = gguf.GGUFWriter(target, config["model_type"], use_temp_file=True)
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_BF16)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(_positions(config)["rope_theta"])
    add_tokenizer(writer, source)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for file in sorted(source.glob("model*.safetensors")):
        with SafetensorsLocal(file) as tensors:
            for name, tensor in tensors.items():
                weights = _floats(tensor.mmap_bytes(), tensor.dtype).reshape(tensor.shape)
                if count := heads.get(name.split(".")[-2]):
                    # transformers rotates the two halves of a head; llama.cpp rotates neighbours.
                    weights = weights.reshape(count, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(tensor.shape)
                renamed = names.get_name(name, try_suffixes=(".weight",))
                if weights.ndim == 1:
                    writer.add_tensor(renamed, weights)
                else:
                    writer.add_tensor(renamed, gguf.quantize(weights, _BF16), raw_dtype=_BF16)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def add_tokenizer(writer: gguf.GGUFWriter, source: Path) -> None:
    tokenizer = _load(source / "tokenizer.json")
    ids = tokenizer["model"]["vocab"] | {added["content"]: added["id"] for added in tokenizer["added_tokens"]}
    kind = _load(source / "config.json")["model_type"]
    types = {
        added["content"]: gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        for added in tokenizer["added_tokens"]
    }
    tokens = sorted(ids, key=ids.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(_SPLITTERS[kind][1])
    writer.add_token_list(tokens)
    writer.add_token_types([types.get(token, gguf.TokenType.NORMAL) for token in tokens])
    vocabulary = gguf.SpecialVocab(source, load_merges=True)
    if kind == "smollm3":  # llama.cpp would begin each prompt as Llama 3 does, whose tokenizer this is
        vocabulary.add_special_token["bos"] = False
    vocabulary.add_to_gguf(writer, quiet=True)


def _floats(data: NDArray[np.uint8], dtype: str) -> NDArray[np.float32]:
    if dtype == "BF16":
        return (data.view(np.uint16).astype(np.uint32) << 16).view(np.float32)
    return data.view({"F16": np.float16, "F32": np.float32}[dtype]).astype(np.float32)
