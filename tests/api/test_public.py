import asyncio
import json
from pathlib import Path

import nbformat
import openai
import pandas
import polars
import pytest
from nbclient import NotebookClient

import uncttp
from scripts import keywords
from tests import planted
from tests.helpers import ROOT, pairs

COLUMNS = {"text": [text for text, _ in pairs(4)], "label": [label for _, label in pairs(4)]}


def hub_dataset():
    import datasets

    return datasets.Dataset.from_dict(COLUMNS).class_encode_column("label")


@pytest.mark.parametrize("make", [lambda: pandas.DataFrame(COLUMNS), lambda: polars.DataFrame(COLUMNS), hub_dataset])
def test_frames_and_data_sets_give_the_rows_of_a_list(provider, probe, make):
    assert list(probe(make())) == list(probe(pairs(4), out="plain"))


def test_a_result_turns_into_a_frame(provider, probe):
    result = probe(pairs(4))
    answers = [row["answers"]["no_label"] for row in result]
    assert list(result.to_pandas()["answers.no_label"]) == list(result.to_polars()["answers.no_label"]) == answers


def test_a_users_own_client_carries_every_call(provider, probe, monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL")
    client = openai.AsyncOpenAI(base_url=provider.url, api_key="k", default_headers={"x-mine": "yes"})

    async def main():
        async with client:
            return await uncttp.aprobe(pairs(3), model="openai:m", client=client, cache="cache")

    assert asyncio.run(main()).summary["complete"]
    assert [seen.headers["x-mine"] for seen in provider.seen] == ["yes"] * 12


def test_a_users_own_selector_is_evaluated_and_can_be_selected(serve, probe):
    serve(planted.answer)

    def scarce(candidates, shots, rng):
        return rng.sample([candidate for candidate in candidates if candidate.category == "011"], 2 * shots)

    run = probe(planted.texts("train", 132))
    splits = {name: planted.texts(name, 30) for name in ("validation", "test")}
    random, mine = uncttp.evaluate(run, **splits, methods="random", selectors={"mine": scarce})
    assert mine["method"] == "mine" and mine["mean"] > random["mean"] + 0.15
    chosen = uncttp.select(run)
    assert chosen.summary["method"] == "mine"
    assert len(list(uncttp.predict(chosen, ["new 000 bad 1", "new 000 good 2"], cache="cache"))) == 2


def test_predictions_give_back_the_texts_as_they_were(provider, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    texts = ["=a b", "-5 stars", "'@bob", "'tis so"]
    series = pandas.Series([*texts, None], dtype="string")
    rows = uncttp.predict(ROOT / "tests/runs/format-1/run", series, out="~/p.csv", skip_invalid=True, cache="cache")
    assert [row["text"] for row in rows] == texts
    assert "'=a b" in (tmp_path / "home/p.csv").read_text()


def test_a_mistyped_keyword_is_named(probe):
    with pytest.raises(uncttp.InputError, match="Did you mean 'samples'"):
        probe(pairs(2), sample=5)


def test_the_typed_keywords_are_those_that_are_declared():
    assert keywords.TARGET.read_text() == keywords.source(), "run: make keywords"


def test_in_a_notebook_kernel_with_and_without_await(provider):
    call = "({}, model='openai:m', cache='cache', progress=True)"
    cells = [
        f"import uncttp; a = uncttp.probe{call.format(json.dumps(pairs(2)))}",
        f"b = await uncttp.aprobe{call.format(json.dumps(pairs(3)))}",
        "print(a.summary['requests'], b.summary['requests'])",
    ]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    assert NotebookClient(notebook, timeout=120).execute().cells[-1].outputs[0].text == "8 4\n"


def test_none_is_no_data():
    with pytest.raises(uncttp.InputError, match="The data is None"):
        uncttp.fit(None, out="fit")


def test_an_own_selector_in_results_with_no_descriptions_is_not_taken_for_a_method_of_its_name(provider, probe):
    run, own = probe(pairs(10), out="run"), {"nearest": lambda candidates, *_: candidates[:1]}
    uncttp.evaluate(run, validation=pairs(4, "held"), test=pairs(4, "new"), methods="bm25", selectors=own)
    results = json.loads(Path("run/results.json").read_text())
    for result in results["methods"]:
        del result["description"], result["retrieves"]
    Path("run/results.json").write_text(json.dumps(results))
    found = [(row["method"], bool(row["description"]), row["retrieves"]) for row in uncttp.load(run).evaluation]
    assert found == [("bm25", True, True), ("nearest", False, False)]
