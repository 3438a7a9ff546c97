"""Embedding models other than the default: folders, repos, prefixes, and those that a stored file names."""

import json
import shutil
import unicodedata
from pathlib import Path

import pytest

import uncttp
from tests import tickets
from tests.helpers import save, start, stored
from tests.tiny_encoders import as_pulled, edit_json, write_encoder

pytestmark = pytest.mark.model

TEXTS, LABELS = ["my billing", "the delivery"], ["billing", "delivery"]
SPLITS = {"validation": tickets.worded(10, seed=1), "test": tickets.worded(10, seed=2)}


def fit(encoder, out="fit", methods="embedding", **options):
    return uncttp.fit(tickets.worded(60), out=out, methods=methods, embedding_model=encoder, **options)


def recipe(out="fit"):
    return stored(f"{out}/classifier.json")["classifier"]["recipe"]


def shares(folder):
    return uncttp.Classifier.load(folder).predict_proba(TEXTS)


def run(model, **options):
    options |= {"model": "openai:m", "methods": "similarity", "samples": 0, "seeds": 1, "out": "run"}
    return uncttp.run(tickets.worded(20), **SPLITS, embedding_model=model, **options)


@pytest.fixture
def opened(monkeypatch):
    """The names that reach the library, which is given folders only."""
    import sentence_transformers

    names, real = [], sentence_transformers.SentenceTransformer

    def noting(name=None, **options):
        names.extend(filter(None, [name]))
        assert not name or Path(name).is_dir()
        return real(name, **options)

    monkeypatch.setattr(sentence_transformers, "SentenceTransformer", noting)
    return names


@pytest.mark.parametrize("again", ["fit", "other"])
def test_a_fit_after_a_folders_weights_are_replaced_is_that_of_the_new_weights(again):
    fit(str(write_encoder(Path("encoder").absolute())))
    fit(str(write_encoder(Path("encoder").absolute(), seed=1)), out=again)
    fit(str(write_encoder(Path("fresh").absolute(), seed=1)), out="expected", cache="empty")
    assert shares(again) == pytest.approx(shares("expected"))


def test_a_fit_after_a_repo_is_updated_is_that_of_the_new_commit(monkeypatch):
    monkeypatch.setenv("SENTENCE_TRANSFORMERS_HOME", str(Path("hub").absolute()))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    for seed in (0, 1):
        as_pulled(write_encoder("new", seed), "someone/encoder", "hub")
        fit("someone/encoder")
    fit(str(write_encoder(Path("fresh").absolute(), seed=1)), out="expected", cache="empty")
    assert shares("fit") == pytest.approx(shares("expected"))


def test_a_loaded_classifier_keeps_its_weights_and_the_next_refuses_the_new_ones():
    fit(str(write_encoder(Path("encoder").absolute())))
    before = (classifier := uncttp.Classifier.load("fit")).predict_proba(TEXTS)
    write_encoder("encoder", seed=1)
    assert classifier.predict_proba(TEXTS) == pytest.approx(before)
    with pytest.raises(uncttp.InputError, match="not the embedding model"):
        uncttp.Classifier.load("fit")


def test_an_evaluation_is_redone_with_new_weights_and_a_dry_run_loads_neither(provider, opened):
    run(model := str(write_encoder(Path("encoder").absolute())))
    assert run(model).summary["requests"] == 0
    write_encoder(model, seed=1)
    opened.clear()
    assert run(model, dry_run=True).summary["requests"] > 0 and not opened
    run(model)
    assert opened == [model]


def test_a_relative_folder_is_found_from_elsewhere_and_can_be_named_again_once_moved(cli, monkeypatch):
    fit(write_encoder("encoder"))
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    save("new.csv", zip(TEXTS), ["text"])
    process = start("predict", "../fit", "new.csv", "--out", "first.csv")  # which has loaded no model yet
    assert process.wait() == 0, process.communicate()[1]
    shutil.move("../encoder", "moved")
    assert "--embedding-model" in cli("predict ../fit new.csv --out o.csv", 2).stderr
    cli("predict ../fit new.csv --out second.csv --embedding-model moved")
    assert Path("second.csv").read_text() == Path("first.csv").read_text()
    assert uncttp.Classifier.load("../fit", embedding_model=Path("moved")).predict(TEXTS) == LABELS


@pytest.mark.parametrize("method", ["embedding", "nearest"])
def test_a_classifier_takes_no_other_embedding_model_for_its_own(serve, method):
    serve(lambda prompt, draw: next((one for one in LABELS if one in tickets.asked_about(prompt)), "billing"))
    fit(write_encoder("encoder"), methods=method, model="openai:m")
    with pytest.raises(uncttp.InputError, match="not the embedding model"):
        uncttp.Classifier.load("fit", embedding_model=write_encoder("other", seed=1))


@pytest.mark.parametrize("name", ["someone/not-here", r"\\host\share\encoder"])
def test_a_stored_file_has_no_model_fetched(provider, opened, name):
    fit(model := str(write_encoder(Path("encoder").absolute())))
    uncttp.select(run(model), method="similarity", out="examples.json")
    for path in map(Path, ["fit/classifier.json", "examples.json"]):
        path.write_text(path.read_text().replace(json.dumps(model), json.dumps(name)))
        with pytest.raises(uncttp.InputError, match="does not decide what is fetched"):
            uncttp.predict(path, TEXTS)
        assert name not in opened
        assert len(list(uncttp.predict(path, TEXTS, embedding_model=model))) == 2


def test_a_models_own_code_is_not_run():
    Path(write_encoder("encoder"), "own.py").write_text("open('ran', 'w').close()\nclass Module: ...\n")
    edit_json("encoder/modules.json", lambda modules: modules[0].update(type="own.Module"))
    with pytest.raises(uncttp.InputError, match="Cannot load the embedding model"):
        fit("encoder")
    assert not Path("ran").exists()


def test_a_library_that_would_run_a_models_code_is_refused(monkeypatch):
    model = write_encoder(Path("encoder").absolute())
    (info := Path("site/sentence_transformers-5.2.0.dist-info")).mkdir(parents=True)
    (info / "METADATA").write_text("Name: sentence-transformers\nVersion: 5.2.0\n")
    monkeypatch.syspath_prepend(info.parent.absolute())
    with pytest.raises(uncttp.InputError, match="sentence-transformers>=6"):
        fit(str(model))


@pytest.mark.parametrize(("model", "said"), [("distilbert/distilgpt2", "cannot embed"), ("./typo", "no embedding")])
def test_a_model_that_cannot_embed_is_refused_before_any_call(provider, model, said):
    for command in (fit, run):
        with pytest.raises(uncttp.InputError, match=said):
            command(model)
    assert provider.counts.calls == 0


@pytest.mark.parametrize(
    ("settings", "prefix"),
    [
        ({"prompts": {"query": "query: ", "Classification": "topic: "}}, "topic: "),
        ({"prompts": {"query": "query: ", "document": "topic: "}}, "query: "),
        ({"prompts": {"query": "query: "}}, ""),
        ({"prompts": {"query": "query: ", "document": "topic: "}, "default_prompt_name": "document"}, "topic: "),
    ],
)
def test_texts_get_the_prefix_that_a_model_declares(settings, prefix):
    by_hand = [(prefix + text, label) for text, label in tickets.worded(60)]
    test = [(prefix + text, label) for text, label in SPLITS["test"]]
    fit(str(write_encoder(Path("prompted").absolute(), **settings)), test=SPLITS["test"])
    uncttp.fit(by_hand, test=test, out="plain", methods="embedding", embedding_model=write_encoder("bare"))
    expected = uncttp.Classifier.load("plain").predict_proba([prefix + text for text in TEXTS])
    assert shares("fit") == pytest.approx(expected, abs=0.01)
    assert recipe()["embedder"].get("prefix", "") == ("" if "default_prompt_name" in settings else prefix)


def test_e5_gets_the_prefix_that_only_its_card_names(provider):
    fit("intfloat/e5-small-v2")
    uncttp.select(run("intfloat/e5-small-v2"), method="similarity", out="examples.json")
    assert recipe()["embedder"]["prefix"] == stored("examples.json")["retrieval"]["prefix"] == "query: "
    assert uncttp.Classifier.load("fit").predict(TEXTS) == LABELS


def test_a_classifier_that_was_fitted_with_no_prefix_gets_none():
    fit(write_encoder("encoder"))
    before = shares("fit")
    write_encoder("encoder", prompts={"classification": "topic: "})
    assert "prefix" not in recipe()["embedder"] and shares("fit") == pytest.approx(before)


def test_a_text_has_one_embedding_in_either_normal_form():
    rows = [(f"{word} {n}", label) for n in range(30) for word, label in zip(("결제", "배송"), LABELS, strict=True)]
    uncttp.fit(rows, out="fit", methods="embedding", embedding_model=str(write_encoder(Path("encoder").absolute())))
    decomposed = [unicodedata.normalize("NFD", word) for word in ("결제", "배송")]
    assert uncttp.Classifier.load("fit").predict(decomposed) == LABELS
