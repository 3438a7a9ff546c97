"""An exported folder, away from the fit and the machine that it came from."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import uncttp
from tests import tickets
from tests.helpers import ROOT
from tests.tiny_encoders import write_bert, write_encoder

TEXTS = ["please my order billing today", "the delivery", "Ärger 결제"]
UNWANTED = ["torch", "sentence_transformers", "sklearn", "huggingface_hub", "httpx", "openai", "aiohttp", "altair"]
UNWANTED += ["jinja2", "rich", "typer", "pyarrow", "scipy.stats", "uncttp.commands", "uncttp.reports"]
ALONE = """
import json, sys, uncttp
def watch(event, arguments):
    assert event not in ("socket.connect", "socket.getaddrinfo"), arguments
sys.addaudithook(watch)
print(json.dumps([uncttp.Classifier.load("moved").assess(sys.argv[1:]), list(sys.modules)]))
"""


def elsewhere(out="exported"):
    """Its answers and what it imports, with no fit, no network and an empty home, which must stay empty."""
    shutil.rmtree("fit")
    Path(out).rename("moved")
    (home := Path("home").absolute()).mkdir()
    variables = {name: str(home) for name in ("HOME", "HF_HOME", "XDG_CACHE_HOME", "UNCTTP_CACHE", "TMPDIR")}
    printed = subprocess.check_output([sys.executable, "-c", ALONE, *TEXTS], env=os.environ | variables)
    assert not list(home.iterdir())
    answers, modules = json.loads(printed)
    return [pytest.approx(one, abs=2e-4) for one in answers], set(modules)


@pytest.mark.model
def test_both_default_models_go_along_and_only_what_labelling_needs_is_imported(cli):
    done = uncttp.fit(tickets.worded(40), test=tickets.worded(8, seed=1), out="fit", methods="stacked")
    assert len(done.summary["embedding_models"]) == 2
    expected = uncttp.Classifier.load("fit").assess(TEXTS)
    assert "no network, no cache and no torch" in cli("export fit --out exported").stdout
    answers, modules = elsewhere()
    assert expected == answers and not modules.intersection(UNWANTED)
    assert uncttp.export("moved", out="again").summary["classifier"] in Path("again/README.md").read_text()
    with next(Path("again").rglob("model.safetensors")).open("r+b") as weights:
        weights.seek(10**7)
        weights.write(bytes(4096))
    with pytest.raises(uncttp.InputError, match=r"model\.safetensors is missing or damaged"):
        uncttp.Classifier.load("again")
    uncttp.export("moved", out="again")
    classifier = uncttp.Classifier.load("again")
    shutil.rmtree("again")
    assert classifier.assess(TEXTS * 20) == answers * 20


@pytest.mark.model
@pytest.mark.parametrize("pooling", ["mean", "cls"])
def test_any_plain_bert_runs_without_torch(pooling):
    uncttp.fit(tickets.worded(60), out="fit", methods="embedding", embedding_model=write_bert("bert", pooling))
    expected = uncttp.Classifier.load("fit").assess(TEXTS)
    assert uncttp.export("fit", out="exported").summary["needs"] == []
    shutil.rmtree("bert")
    answers, modules = elsewhere()
    assert expected == answers and "torch" not in modules


@pytest.mark.model
@pytest.mark.parametrize("write", [write_encoder, lambda folder: write_bert(folder, "max")], ids=["static", "max"])
def test_another_kind_of_model_is_copied_whole_and_is_said_to_need_torch(write):
    uncttp.fit(tickets.worded(60), out="fit", methods="embedding", embedding_model=write("own"))
    expected = uncttp.Classifier.load("fit").assess(TEXTS)
    (need,) = uncttp.export("fit", out="exported").summary["needs"]
    shutil.rmtree("own")
    assert "torch" in need and need in (card := Path("exported/README.md").read_text()) and os.getcwd() not in card  # noqa: PTH109
    assert uncttp.Classifier.load("exported").assess(TEXTS) == expected


@pytest.mark.model
@pytest.mark.parametrize("kind", ["llama", "hf"])
def test_a_local_language_model_goes_along_and_is_served(tiny, tiny_hf, server, kind):
    model = shutil.copy(tiny["llama"], "own") if kind == "llama" else shutil.copytree(tiny_hf("llama"), "own")
    rows, test = tickets.worded(20), tickets.worded(4, seed=1)
    uncttp.fit(rows, test=test, out="fit", methods="hidden", model=f"{kind}:{model}", embedding_model="none")
    with uncttp.Classifier.load("fit") as classifier:
        expected = [pytest.approx(one, abs=0.02) for one in classifier.assess(TEXTS)]
    assert "holds its language model" in uncttp.export("fit", out="exported").summary["needs"][0]
    Path("own").rename("gone")
    assert server("exported").post("/predict", json={"texts": TEXTS}).json()["predictions"] == expected


def test_the_card_has_the_data_the_scores_the_promise_and_its_limits():
    rows = tickets.worded(900, {"billing": 1, "<b>|x": 1}, clear=0.9)
    done = uncttp.fit(rows, out="fit", methods="tfidf", max_error=0.1)
    score = next(row["score"] for row in done if row["method"] == "tfidf")
    card = (uncttp.export(done, out="exported").path / "README.md").read_text()
    assert f"is {100 * score['value']:.1f} ({100 * score['low']:.1f} to" in card
    assert f"It learnt from {done.summary['learnt']} rows" in card and "wrong at most 10% of the time" in card
    assert r"\<b\>\|x, billing" in card and "<b>" not in card and "## Limits" in card
    assert not any(text in card for text, _ in rows)


def test_the_card_of_an_export_goes_along_but_a_readme_beside_a_copied_classifier_does_not():
    uncttp.export(uncttp.fit(tickets.worded(60), out="fit", methods="tfidf"), out="first")
    uncttp.export("first", out="second")
    assert Path("second/README.md").read_text() == Path("first/README.md").read_text()
    Path("first/README.md").write_text("Private notes on my project.")
    uncttp.export("first", out="third")
    assert Path("third/README.md").read_text().startswith("# Text classifier")


def test_it_is_scored_by_the_metric_of_its_fit():
    uncttp.export(uncttp.fit(tickets.worded(60), out="fit", methods="tfidf", metric="macro-f1"), out="exported")
    assert uncttp.score("exported", tickets.worded(20, seed=1)).summary["metric"] == "macro-f1"


def test_a_cascade_says_that_it_needs_its_api(cascade):
    assert "openai:m" in uncttp.export("fit", out="exported").summary["needs"][0]
    assert uncttp.Classifier.load("exported").predict(["ticket 9-1"]) == [tickets.truth("ticket 9-1")]


def test_nothing_is_overwritten_but_a_copy_of_the_same_classifier(cli):
    uncttp.fit(tickets.worded(60), out="fit", methods="tfidf")
    cli(f"export {ROOT / 'tests/classifiers/format-1'} --out old")
    assert "not known" in Path("old/README.md").read_text() and uncttp.Classifier.load("old").predict(TEXTS[:1])
    Path("mine").mkdir()
    Path("mine/notes.txt").write_text("mine")
    before = {file: file.is_file() and file.read_bytes() for file in Path().rglob("*")}
    for out, cause in {"old": "another classifier", "mine": "not an exported", "fit": "not an exported"}.items():
        assert cause in cli(f"export fit --out {out}", 2).stderr
    assert "does not exist" in cli("export absent --out new", 2).stderr
    assert {file: file.is_file() and file.read_bytes() for file in Path().rglob("*")} == before
    cli("export fit --out new")
    Path("new/README.md").write_text("My own card.")
    cli("export fit --out new")
    assert Path("new/README.1.md").read_text() == "My own card."
