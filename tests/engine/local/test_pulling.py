"""Converting a model, and making smaller copies of it."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from gguf import GGUFReader
from huggingface_hub import hf_hub_download

import uncttp
from tests.helpers import pairs, save, start, stored
from tests.tiny_models import write_tiny
from uncttp.engine.providers.local.llama.context import Context
from uncttp.engine.providers.local.llama.convert import check_convertible, convert
from uncttp.engine.providers.local.llama.model import Model
from uncttp.engine.providers.local.llama.models import pull
from uncttp.files import sha256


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
    with pytest.raises(uncttp.InputError, match=f"{reason}.*hf:some/repo.*use a GGUF"):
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
    monkeypatch.setattr("uncttp.engine.providers.local.llama.quantize.default_cache", lambda: tmp_path)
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


@pytest.fixture
def pulled(tiny, monkeypatch):
    """A hub cache as a download leaves it, with links to blobs, and a model in two parts. The hub is out of reach."""
    repo, commit = Path("hub/models--some--repo").absolute(), "c" * 40
    for folder in ("refs", "blobs", f"snapshots/{commit}"):
        (repo / folder).mkdir(parents=True)
    (repo / "refs" / "main").write_text(commit)
    write_tiny(Path("x-F32.gguf"), "llama", split_max_tensors=12)
    others = dict.fromkeys(("x-Q8_0.gguf", "mmproj-x-Q8_0.gguf", "big-x-Q8_0.gguf"), tiny["llama"])
    for number, (name, source) in enumerate(({path.name: path for path in Path().glob("*.gguf")} | others).items()):
        (repo / "snapshots" / commit / name).symlink_to(shutil.copy(source, repo / "blobs" / str(number)))
    monkeypatch.setenv("HF_HUB_CACHE", str(repo.parent))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    return repo / "snapshots" / commit


def run(*words):
    process = start(*words)
    return (*process.communicate(), process.returncode)


def test_a_pulled_model_in_parts_loads_offline_and_is_known_by_all_its_parts(pulled):
    data = save("d.csv", pairs(2))
    assert run("probe", data, "--model", "llama:some/repo:f32", "--out", "run", "--max-tokens", 2)[2] == 0
    first, second = sorted(pulled.glob("x-F32-*"))
    assert stored("run/run.json")["identity"] == f"gguf:{sha256(first)}+{sha256(second)}"
    assert pull(str(second)) == first
    second.unlink()
    with pytest.raises(uncttp.InputError, match="one of 2 parts"):
        pull(str(first))


def test_an_exact_name_wins_over_the_names_that_hold_it(pulled):
    assert run("pull", "some/repo:x-Q8_0.gguf")[0].strip() == str(pulled / "x-Q8_0.gguf")
    assert "Name one GGUF" in run("pull", "some/repo:q8")[1]
    (pulled / "big-x-Q8_0.gguf").unlink()
    assert run("pull", "some/repo:q8")[0].strip() == str(pulled / "x-Q8_0.gguf")
