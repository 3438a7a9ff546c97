"""Long texts are read whole, and the default embedding model suits the language."""

import random
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import uncttp
from tests import tickets
from uncttp.classify.embedding import built_in, passages
from uncttp.classify.embedding.choosing import suited
from uncttp.classify.embedding.models import ENGLISH, MULTILINGUAL, SECOND

TELLING = {
    "billing": ["I was charged twice on my invoice.", "Refund this payment to my card.", "The bill is far too high."],
    "delivery": ["The parcel never arrived.", "The courier lost my package.", "Shipping has taken three weeks."],
}
PLAIN = ["weather", "garden", "meeting", "river", "music", "yellow", "walks", "quiet", "over", "the", "and", "a"]


def long_texts(count, seed, before, after=0):
    chance = random.Random(seed)

    def filler(characters):
        return " ".join(chance.choices(PLAIN, k=characters // 5))

    labels = [*TELLING] * (count // 2)
    return [(f"{filler(before)}. {chance.choice(TELLING[one])} {filler(after)}".strip(), one) for one in labels]


@pytest.mark.parametrize(
    ("method", "before"), [("tfidf", 5200), pytest.param("embedding", 1900, marks=pytest.mark.model)]
)
def test_a_telling_sentence_is_read_wherever_it_stands(method, before):
    uncttp.fit(long_texts(40, 0, before), test=long_texts(4, 9, before), out="fit", methods=method)
    for place in (0, before // 2, before):
        texts, labels = zip(*long_texts(10, 1, place, before - place), strict=True)
        assert np.mean(np.array(uncttp.Classifier.load("fit").predict(texts)) == labels) >= 0.9


@given(st.text(min_size=1), st.integers(1, 300))
def test_passages_hold_every_character_and_none_is_long(text, times):
    parts = passages.split(whole := text * times)
    assert "".join("".join(parts).split()) == "".join(whole.split())
    assert parts and all(len("".join(part.split())) <= 600 for part in parts)


def test_a_stored_classifier_that_read_only_the_start_still_does():
    with uncttp.Classifier.load(Path(__file__).with_name("format-1")) as classifier:
        start = "word " * 1000
        first, second = classifier.predict_proba([start + "billing " * 500, start + "delivery " * 500])
    assert first == pytest.approx(second)


def test_a_text_that_is_too_long_for_an_api_is_cut_counted_and_said(serve, cli, caplog):
    serve(lambda prompt, draw: "billing" if "billing" in tickets.asked_about(prompt) else "delivery", longest=1500)
    long = [(f"{text} {'and so on ' * 400}", label) for text, label in tickets.worded(4, seed=2)]
    done = uncttp.fit(
        tickets.worded(30), test=tickets.worded(8, seed=1) + long, model="openai:m", methods="zero-shot", out="fit"
    )
    assert done.summary["cut"] == 4 and list(done)[-1]["score"]["value"] == 1
    said = uncttp.predict("fit", [text for text, _ in long] + ["billing"])
    assert [row["label"] for row in said] == [*(label for _, label in long), "billing"] and said.summary["cut"] == 4
    assert next(iter(said))["text"] == long[0][0].strip() and "4 text(s) were too long" in caplog.text


@pytest.mark.model
def test_a_local_model_reads_as_far_as_its_context_allows(gguf):
    rows = tickets.worded(12) + [(f"{text} {'and so on ' * 300}", label) for text, label in tickets.worded(2, seed=1)]
    done = uncttp.fit(rows, model=f"llama:{gguf}", context=256, methods="hidden", embedding_model="none", out="fit")
    assert done.summary["cut"] == 2 and list(done)[-1]["rejected"] == 0


@pytest.mark.model
@pytest.mark.parametrize(
    ("texts", "model"),
    [
        (["Where is my card?", "money back pls", "Order #4411 @shop https://x.example/a_b 😡"], ENGLISH),
        (["NullPointerException in kubelet after upgrade", "hepatomegaly with thrombocytopenia"], ENGLISH),
        (["พัสดุของฉันยังไม่มาถึง"], MULTILINGUAL),
        (["Die Lieferung ist leider nie angekommen."], MULTILINGUAL),
        (["😀😀", "💔"], MULTILINGUAL),
        (["Where is my card?"] * 3000 + [f"我的卡还没到 {number}" for number in range(3000)], MULTILINGUAL),
    ],
)
def test_the_default_suits_the_texts(texts, model):
    assert suited("auto", texts) == model and suited(SECOND, texts) == SECOND


@pytest.mark.model
@pytest.mark.parametrize(
    ("good", "bad"),
    [
        ("😀 😊 😍 🥰 😁 🙂 😄 😃", "😡 😠 🤬 😢 😭 😞 😤 😣"),
        ("ดีมาก ยอดเยี่ยม ชอบมาก สวยงาม ประทับใจ อร่อย มีความสุข เยี่ยม", "แย่มาก น่ากลัว เกลียด น่าเบื่อ ผิดหวัง สกปรก เลวร้าย ไม่ดี"),
    ],
)
def test_thai_and_emoji_are_learnt_and_the_model_is_named(cli, good, bad):
    rows = [(word, label) for label, words in (("1", good), ("0", bad)) for word in words.split()]
    done = uncttp.fit(rows, out="fit", methods="embedding")
    assert done.summary["embedding_models"] == [MULTILINGUAL] and list(done)[-1]["mean"] >= 0.75
    assert f"It embeds texts with {MULTILINGUAL}" in uncttp.report("fit").read_text()


@pytest.mark.model
@pytest.mark.parametrize(
    ("rows", "options", "models"),
    [(20, {}, [ENGLISH, SECOND]), (20, {"prefer": "speed"}, [ENGLISH]), (240, {}, [ENGLISH])],
)
def test_the_second_model_is_added_unless_it_is_seen_not_to_pay(rows, options, models):
    done = uncttp.fit(tickets.worded(rows), test=tickets.worded(8, seed=1), out="fit", methods="embedding", **options)
    assert done.summary["embedding_models"] == models


def test_a_download_is_announced_with_its_size_before_it_starts(monkeypatch, caplog):
    seen = []
    monkeypatch.setattr(built_in, "own_folder", lambda model: None)
    monkeypatch.setattr(built_in, "file_of", lambda model, name: seen.append(caplog.text) or Path(name))
    built_in.fetched(MULTILINGUAL)
    assert f"{MULTILINGUAL} (480 MB)" in seen[0]


def test_several_text_files_are_documents_or_lists_as_the_user_says(cli):
    uncttp.fit(tickets.worded(20), out="fit")
    Path("inbox").mkdir()
    for label in ("billing", "delivery"):
        Path(f"inbox/{label}.txt").write_text(f"Hello, team\nit is about, well, {label}\n")
    assert "--text-in-each file" in cli("predict fit inbox", 2).stderr
    assert [row["label"] for row in uncttp.predict("fit", "inbox", text_in_each="file")] == ["billing", "delivery"]
    assert len(list(uncttp.predict("fit", "inbox", text_in_each="line"))) == 4
