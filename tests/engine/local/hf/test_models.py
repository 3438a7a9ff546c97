"""Finding a model, knowing it again, and refusing what cannot be run safely."""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import httpx
import huggingface_hub
import pytest
import safetensors.torch
import torch
import transformers
from huggingface_hub.errors import GatedRepoError

import uncttp
from tests.engine.local.hf.test_exactness import decoder_of
from tests.helpers import DEMO, lines, pairs, save, stored
from tests.tiny_transformers import write_tiny
from uncttp.engine.options import ModelOptions
from uncttp.engine.providers.local.hf import folder, formats, loading
from uncttp.engine.providers.local.hf.content import parameter_count
from uncttp.engine.providers.local.worker_api import Setup
from uncttp.engine.providers.table import provider_for


@pytest.fixture
def model(tiny_hf):
    return Path(shutil.copytree(tiny_hf("llama"), "model"))


def identity(path, **options):
    return provider_for(ModelOptions(model=f"hf:{path}", **options)).identity()


def configure(model, **settings):
    (model / "config.json").write_text(json.dumps(stored(model / "config.json") | settings))


def test_a_model_is_known_by_its_content_and_its_number_format(model, tiny_hf):
    (model / "README.md").write_text("notes")
    known = [identity(model, dtype="float32"), identity(model, dtype="bfloat16")]
    assert identity(tiny_hf("llama"), dtype="float32") == known[0]
    changes = {
        "chat_template.jinja": (b"<|user|>", b"<|user|> "),
        "tokenizer.json": (b"<think>", b"<thought>"),
        "config.json": (b"silu", b"gelu"),
        "generation_config.json": (b'"eos_token_id": 2', b'"eos_token_id": 3'),
        "model.safetensors": ((model / "model.safetensors").read_bytes()[-8:], bytes(8)),
    }
    for name, (old, new) in changes.items():
        (model / name).write_bytes((model / name).read_bytes().replace(old, new))
        known.append(identity(model, dtype="float32"))
    assert len(set(known)) == 7


def test_it_stays_the_same_model_when_it_is_saved_again_in_other_parts(model):
    loaded = transformers.AutoModelForCausalLM.from_pretrained(model)
    loaded.generation_config.update(do_sample=True, temperature=0.6)
    loaded.save_pretrained("again", max_shard_size="50KB")
    transformers.AutoTokenizer.from_pretrained(model).save_pretrained("again")
    assert identity("again") == identity(model)


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("hf:.", "such as .*model"),
        ("llama:model", "Write hf:model"),
        ("hf:model/config.json", "Name the folder"),
        ("owner/name", "that is hf:owner/name"),
    ],
)
def test_a_name_that_is_nearly_right_is_told_the_right_one(model, probe, name, said):
    with pytest.raises(uncttp.InputError, match=said):
        probe(pairs(2), model=name)


@pytest.mark.parametrize("file", ["model.safetensors", "tokenizer.json"])
def test_a_clone_without_its_large_files_is_told_to_pull_them(model, file):
    (model / file).write_text("version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n")
    with pytest.raises(uncttp.InputError, match=f"{file} is only a pointer.*git lfs pull"):
        identity(model)


def test_a_model_that_was_saved_for_another_task_is_refused(model):
    configure(model, architectures=["LlamaForSequenceClassification"])
    with pytest.raises(uncttp.InputError, match="not a causal language model"):
        identity(model)


def test_a_word_without_an_embedding_is_named_but_a_spare_control_token_does_no_harm(model):
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    tokenizer.add_tokens(["<image>"], special_tokens=True)
    tokenizer.save_pretrained(model)
    assert not decoder_of(model).ready.notes
    tokenizer.add_tokens(["soup"])
    tokenizer.save_pretrained(model)
    with pytest.raises(uncttp.InputError, match=r"'soup'.*no embedding"):
        decoder_of(model)


@pytest.mark.parametrize("kind", ["hf", "llama"])
def test_a_dry_run_says_that_a_prompt_will_not_fit(cli, model, tiny, kind):
    line = f"probe data.csv --model {kind}:{model if kind == 'hf' else tiny['llama']} --dry-run"
    save("data.csv", pairs(2))
    assert "will be rejected" not in cli(line).stderr
    save("data.csv", [*pairs(2), ("long " * 1000, "good")])
    assert "will be rejected" in cli(line).stderr


def test_an_unknown_number_format_is_told_the_known_ones(cli):
    assert "It takes float32, bfloat16, float16" in cli("probe data.csv --model hf:model --dtype bf16", 2).stderr


def test_a_run_keeps_its_number_format_on_a_machine_that_would_choose_another(cli, model, monkeypatch):
    monkeypatch.setattr(formats, "has_bf16", lambda: False)
    save("data.csv", [*pairs(2), ("long " * 100, "good")])
    line = "probe data.csv --model hf:model --devices cpu --max-tokens 2 --out run"
    assert "id 2: too long" in cli(f"{line} --context 512").stderr
    monkeypatch.setattr(formats, "has_bf16", lambda: True)
    assert identity(model, devices="cpu").endswith(":bfloat16")
    cli("resume run --context 1024")
    assert stored("run/run.json")["identity"].endswith(":float32")
    assert [bool(row["category"]) for row in lines("run/probes.jsonl")] == [True] * 3


def test_a_dry_run_counts_the_tokens_and_a_cached_run_imports_no_torch(cli, model):
    line = f"probe {save('data.csv', pairs(20))} --model hf:model --answers choice --devices cpu --json"
    expected = json.loads(cli(f"{line} --dry-run").stdout)
    cli(f"{line} --out run --workers 2")
    assert expected["input_tokens"] == pytest.approx(stored("run/summary.json")["input_tokens"], rel=0.02)
    command = [sys.executable, "-X", "importtime", "-m", "uncttp", *line.split(), "--out", "again"]
    again = subprocess.run(command, capture_output=True, text=True, check=True)
    assert json.loads(again.stdout)["requests"] == 0 and " torch\n" not in again.stderr


def test_a_classifier_learns_from_hidden_states_and_refuses_another_model(model, tiny_hf):
    def texts(count, mark):
        return [(f"{mark} {n} " + "ab"[n % 2] * 30, ("good", "bad")[n % 2]) for n in range(count)]

    test = texts(10, "test")
    fitted = uncttp.fit(texts(60, "train"), test=test, model="hf:model", dtype="float16", methods="hidden", out="fit")
    for elsewhere in (None, f"hf:{tiny_hf('llama')}"):  # it keeps its number format, and so finds its replies
        assert uncttp.predict(fitted, [text for text, _ in test], model=elsewhere).summary["requests"] == 0
    new = texts(10, "new")
    assert [row["label"] for row in uncttp.predict(fitted, [text for text, _ in new])] == [label for _, label in new]
    with pytest.raises(uncttp.InputError, match="would misread"):
        uncttp.Classifier.load("fit", model=f"hf:{tiny_hf('qwen3')}")


def test_the_user_is_told_of_a_slower_path(cli, tiny_hf):
    line = f"probe {save('data.csv', pairs(2))} --model hf:{tiny_hf('bloom')} --max-tokens 1 --out run"
    assert "right but slower" in cli(line).stderr


def test_bench_tries_waves_and_workers(cli, model):
    found = json.loads(
        cli("bench --model hf:model --answers choice --levels 24 --instances 2 --threads 1 --json").stdout
    )
    assert found["wave"] == 24 and [setup["model"] for setup in found["setups"]] == [f"hf:{model.absolute()}"]


def test_a_repos_own_code_is_never_run(model):
    (model / "own.py").write_text("open('ran', 'w')")
    code = {"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Model", "AutoTokenizer": ["own.Tokenizer", None]}
    configure(model, auto_map=code, attn_implementation="someone/kernel")
    assert not decoder_of(model).ready.notes
    configure(model, model_type="own")
    with pytest.raises(uncttp.InputError, match="code of its own"):
        decoder_of(model)
    assert not Path("ran").exists()


@pytest.mark.parametrize("way", ["alone", "by the index", "by the settings", "as an adapter"])
def test_a_pickle_is_never_loaded(model, way):
    torch.save({}, model / "pytorch_model.bin")
    if way in ("alone", "by the index"):
        (model / "model.safetensors").unlink()
    if way == "by the index":
        (model / "model.safetensors.index.json").write_text('{"weight_map": {"a": "pytorch_model.bin"}}')
    if way == "by the settings":
        configure(model, transformers_weights="adapter_model.bin")
    if way == "as an adapter":
        (model / "adapter_config.json").write_text("{}")
    with pytest.raises(uncttp.InputError, match=r"safetensors|adapter"):
        identity(model)


def test_weights_that_are_missing_cut_short_or_not_numbers_are_named(model):
    path = model / "model.safetensors"
    weights = {name: one.clone() for name, one in safetensors.torch.load_file(path).items()}
    safetensors.torch.save_file({name: one for name, one in weights.items() if name != "lm_head.weight"}, path)
    with pytest.raises(uncttp.InputError, match="no weights for lm_head"):
        decoder_of(model)
    safetensors.torch.save_file(weights | {"model.norm.weight": weights["model.norm.weight"] * 1e6}, path)
    with pytest.raises(uncttp.InputError, match=r"not numbers.*float32"):
        decoder_of(model, dtype="float16")
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(uncttp.InputError, match="cut short"):
        decoder_of(model)


def test_a_model_that_is_not_causal_is_refused():
    with pytest.raises(uncttp.InputError, match="not a causal"):
        decoder_of(write_tiny("model", "bert", num_attention_heads=4, intermediate_size=32))


def test_too_little_memory_is_said_before_loading(model, monkeypatch):
    monkeypatch.setattr(loading, "memory", lambda: 4 * parameter_count(model) + 1)
    assert decoder_of(model, gpu_layers=0).ready.context == 2048
    with pytest.raises(uncttp.InputError, match=r"lower `workers`.*bfloat16.*quantized"):
        decoder_of(model, gpu_layers=0, workers=2)


@pytest.mark.parametrize(
    ("cards", "layers", "placed"),
    [([2], None, "cuda"), ([0.6, 0.6], None, "balanced"), ([0.6], 2, "auto"), ([0.6], None, None)],
)
def test_a_model_is_placed_on_the_gpus_that_it_fits(model, monkeypatch, cards, layers, placed):
    size = 2 * parameter_count(model)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: len(cards))
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda at: SimpleNamespace(total_memory=cards[at] * size))
    setup = Setup("hf", str(model), 1, gpu_layers=layers)
    if placed:
        assert loading._placing(setup, model, "cuda", 2)[0]["device_map"] == placed
    else:
        with pytest.raises(uncttp.InputError, match=r"several GPUs.*gpu_layers"):
            loading._placing(setup, model, "cuda", 2)


class Hub:
    """One repo, whose files lie in `source`."""

    def __init__(self, source):
        self.source, self.commit, self.fetched, self.fails = source, "first", [], None

    def model_info(self, repo, revision=None):
        return SimpleNamespace(siblings=[SimpleNamespace(rfilename=path.name) for path in self.source.iterdir()])

    def download(self, repo, file, revision=None):
        if self.fails:
            raise self.fails
        self.fetched.append(file)
        (snapshot := Path(revision or self.commit).absolute()).mkdir(exist_ok=True)
        return shutil.copy(self.source / file, snapshot / file)


@pytest.fixture
def hub(model, monkeypatch):
    hub = Hub(model)
    monkeypatch.setattr(huggingface_hub, "HfApi", lambda: hub)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", hub.download)
    monkeypatch.setattr(folder, "default_cache", lambda: Path("platform-cache"))
    return hub


def test_a_repo_is_the_model_that_its_folder_is_and_stays_so_until_it_is_pulled_again(cli, hub, model):
    for name in ("pytorch_model.bin", "own.py", "consolidated.safetensors"):
        (model / name).touch()
    first = identity("owner/name")
    assert first == identity(model) and {Path(name).suffix for name in hub.fetched} == {
        ".json",
        ".jinja",
        ".safetensors",
    }
    assert hub.fetched[-1] == "model.safetensors" and "consolidated.safetensors" not in hub.fetched
    hub.commit = "second"
    configure(model, rms_norm_eps=0.1)
    assert identity("owner/name") == first
    assert cli("pull hf:owner/name").stdout.strip().endswith("second") and identity("owner/name") != first


def test_a_repo_that_another_program_has_fetched_runs_without_the_hub(hub, model, monkeypatch):
    monkeypatch.setattr(folder, "_offline", {})
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda _, file, revision: str(model / file))
    hub.fails = OSError("no network")
    assert identity("owner/name") == identity(model)


def test_a_gated_repo_says_how_to_get_in_and_leaves_nothing(cli, hub):
    hub.fails = GatedRepoError("403", response=httpx.Response(403, request=httpx.Request("GET", "http://127.0.0.1")))
    said = cli(f"probe {DEMO}/train.csv --model hf:owner/gated --out run", 2).stderr
    assert "Accept its licence" in said and "HF_TOKEN" in said and not Path("run").exists()


def test_a_model_in_several_files_needs_them_all():
    path = write_tiny("model", "llama")
    whole = transformers.AutoModelForCausalLM.from_pretrained(path)
    (path / "model.safetensors").unlink()
    whole.save_pretrained(path, max_shard_size="100KB")
    assert parameter_count(path) == whole.num_parameters() and not decoder_of(path).ready.notes
    max(path.glob("model-*.safetensors")).unlink()
    with pytest.raises(uncttp.InputError, match="lacks a part"):
        identity(path)
