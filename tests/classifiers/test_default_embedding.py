"""The default embedding models, which run on ONNX Runtime."""

import subprocess
import sys

import numpy as np
import pytest

import uncttp
from tests import tickets
from uncttp.classify.embedding import built_in, encoder
from uncttp.classify.embedding.models import BUILT_IN, ENGLISH

pytestmark = pytest.mark.model

TEXTS = ["Where is my card?", "a", "word " * 900, "Ärger 결제 😀 [SEP]", "Two\nlines", "Where is my cash?"]
SPLITS = {"validation": tickets.worded(10, seed=1), "test": tickets.worded(10, seed=2)}


@pytest.fixture(autouse=True)
def _nothing_loaded():
    encoder._load.cache_clear()
    yield
    encoder._load.cache_clear()


@pytest.mark.parametrize("model", BUILT_IN)
def test_its_vectors_are_those_of_sentence_transformers_and_do_not_depend_on_the_batch(model):
    from sentence_transformers import SentenceTransformer

    ours = encoder.Encoder(model)
    found, theirs = ours.encode(TEXTS), SentenceTransformer(model)
    assert found == pytest.approx(theirs.encode(TEXTS, prompt=ours.prefix, normalize_embeddings=True), abs=1e-5)
    assert found == pytest.approx(np.vstack([ours.encode([text]) for text in TEXTS]), abs=1e-6)


def test_a_classifier_that_was_fitted_through_torch_keeps_its_answers(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(encoder, "_has_a_gpu", lambda: True)
        uncttp.fit(tickets.worded(60), out="fit", methods="embedding")
        before = uncttp.Classifier.load("fit").predict_proba(TEXTS)
    encoder._load.cache_clear()
    assert uncttp.Classifier.load("fit").predict_proba(TEXTS) == pytest.approx(before, abs=1e-4)


def test_it_needs_no_torch_and_reports_to_no_one():
    program = """if True:
        import os, sys
        os.environ.pop("ORT_DISABLE_TELEMETRY", None)
        def watch(event, arguments):
            assert (event, *arguments[:1]) != ("import", "onnxruntime") or os.environ["ORT_DISABLE_TELEMETRY"] == "1"
        sys.addaudithook(watch)
        from uncttp.classify.embedding.encoder import Encoder
        from uncttp.classify.embedding.models import BUILT_IN
        for model in BUILT_IN:
            Encoder(model).encode(["a text"])
        assert "onnxruntime" in sys.modules and "torch" not in sys.modules
    """
    subprocess.run([sys.executable, "-c", program], check=True)


def offline(model):
    raise uncttp.InputError("Cannot load the embedding model: there is no network")


def test_a_machine_with_only_the_torch_weights_and_no_network_uses_those(monkeypatch):
    from sentence_transformers import SentenceTransformer

    expected = SentenceTransformer(ENGLISH).encode(TEXTS, normalize_embeddings=True)
    monkeypatch.setattr(built_in, "fetched", offline)
    assert encoder.Encoder(ENGLISH).encode(TEXTS) == pytest.approx(expected, abs=1e-6)


def test_where_it_cannot_be_had_commands_do_without_unless_it_was_asked_for(provider, monkeypatch, caplog):
    monkeypatch.setattr(built_in, "fetched", offline)
    monkeypatch.setattr(encoder, "folder_of", lambda name: None)
    options = {"model": "openai:m", "samples": 0, "seeds": 1, **SPLITS}
    with pytest.raises(uncttp.InputError, match="no network"):
        uncttp.run(tickets.worded(20), methods="similarity", out="named", **options)
    assert provider.counts.calls == 0
    methods = {row["method"] for row in uncttp.run(tickets.worded(20), out="run", **options).evaluation}
    assert "bm25" in methods and "similarity" not in methods and "Embeddings are left out" in caplog.text
    result = uncttp.label([text for text, _ in tickets.worded(70)], labels="a,b", model="openai:m", out="labelled")
    assert result.summary["embedding_model"] is None and "words alone" in caplog.text
