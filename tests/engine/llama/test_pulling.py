"""Converting a model, and making smaller copies of it."""

import json
from pathlib import Path

import numpy as np
import pytest
from gguf import GGUFReader
from huggingface_hub import hf_hub_download

import uncttp
from uncttp.engine.providers.llama.context import Context
from uncttp.engine.providers.llama.convert import check_convertible, convert
from uncttp.engine.providers.llama.model import Model


@pytest.mark.parametrize(
    ("config", "reason"),
    [
        ({"model_type": "qwen2"}, "qwen2"),
        ({"model_type": "llama"}, "tokenizer"),
        ({"model_type": "smollm3", "no_rope_layers": [1, 0, 1, 0]}, "layers"),
        ({"model_type": "smollm3", "rope_scaling": {"rope_type": "yarn"}}, "scaled"),
        ({"model_type": "smollm3", "rope_parameters": {"rope_type": "yarn"}}, "scaled"),
        ({"model_type": "smollm3", "use_sliding_window": True}, "layers"),
    ],
)
def test_what_would_convert_wrongly_is_refused_with_a_pointer_to_a_gguf(config, reason):
    Path("config.json").write_text(json.dumps(config))
    splitters = [{"type": "Split"}, {"type": "ByteLevel"}]
    Path("tokenizer.json").write_text(json.dumps({"pre_tokenizer": {"pretokenizers": splitters}}))
    with pytest.raises(uncttp.InputError, match=f"{reason}.*Use a GGUF"):
        check_convertible("some/repo", Path())


@pytest.mark.model
def test_a_converted_smollm3_has_the_logits_that_transformers_gives():
    import torch
    from transformers import SmolLM3Config, SmolLM3ForCausalLM

    source = Path("source")
    for file in ("tokenizer.json", "tokenizer_config.json"):
        hf_hub_download("HuggingFaceTB/SmolLM2-135M-Instruct", file, local_dir=source)
    shape = {"hidden_size": 64, "intermediate_size": 128, "num_attention_heads": 4, "num_key_value_heads": 2}
    ends = {"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
    torch.manual_seed(0)
    config = SmolLM3Config(vocab_size=49152, num_hidden_layers=4, initializer_range=0.15, **shape, **ends)
    (reference := SmolLM3ForCausalLM(config)).save_pretrained(source)
    convert(source, Path("small.gguf"))
    prompt = tuple(range(100, 1300, 30))
    (ours,) = [logits.copy() for *_, logits in Context(Model(Path("small.gguf")), 256, 1, 256).prefill([prompt])]
    theirs = reference(torch.tensor([prompt])).logits[0, -1].detach().numpy()
    assert np.abs(ours - theirs).max() < 0.25 * theirs.std()


@pytest.mark.model
def test_a_quantized_copy_is_made_once_and_answers_as_its_source_does(gguf, cli, monkeypatch, tmp_path):
    monkeypatch.setattr("uncttp.engine.providers.llama.quantize.default_cache", lambda: tmp_path)
    copy = Path(cli(f"pull llama:{gguf} --quantize Q8_0").stdout.strip())
    assert {tensor.tensor_type.name for tensor in GGUFReader(copy).tensors} == {"Q8_0", "F32"}
    made = copy.stat().st_ino
    assert cli(f"pull llama:{gguf} --quantize q8_0").stdout.strip() == str(copy) and copy.stat().st_ino == made
    texts = [("A wonderful meal.", "positive"), ("Awful, and it broke.", "negative")]
    source, small = (
        [row["probabilities"]["positive"] for row in uncttp.probe(texts, model=f"llama:{path}", answers="choice")]
        for path in (gguf, copy)
    )
    assert small == pytest.approx(source, abs=0.15) and small != source
    assert "16 or 32 bits" in cli(f"pull llama:{copy} --quantize q4_0", 2).stderr
    assert list(copy.parent.glob("*.gguf*")) == [copy]
    assert "q8_0 or q4_0" in cli(f"pull llama:{gguf} --quantize q5", 2).stderr
