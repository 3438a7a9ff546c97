"""Files in parts, files that could fill the memory, and files that can be read but hardly mean what they say."""

import json
import tracemalloc
from contextlib import suppress
from pathlib import Path

import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import lines, pairs, save
from uncttp import InputError
from uncttp.data.ingest import ingest, read_instances
from uncttp.data.options import DataOptions

PROBE = "--model openai:m --samples 0 --dry-run --json"


def read(source, **options):
    ingest(source, DataOptions(**options), Path("out.jsonl"))
    return [(one.text, one.label) for one in read_instances(Path("out.jsonl"))]


def parquet(path, metadata=None, **columns):
    pyarrow.parquet.write_table(pyarrow.table(columns, metadata=metadata), path, compression="zstd")
    return path


@pytest.fixture
def parts():
    Path("set").mkdir()
    Path("set/README.txt").write_text("About")
    parquet("set/train-00000-of-00002.parquet", text=["a b", "c d"], label=["good", "bad"])
    parquet("set/train-00001-of-00002.parquet", Label=["bad"], Text=["e f"])


@pytest.mark.parametrize("source", ["set", "set/train-*.parquet"])
def test_a_folder_or_a_pattern_gives_every_part(parts, provider, cli, source):
    cli(f"probe '{source}' --model openai:m --out run")
    assert [(r["id"], r["text"], r["label"]) for r in lines("run/probes.jsonl")][1:] == [
        (1, "c d", "bad"),
        (2, "e f", "bad"),
    ]


def test_one_part_of_several_gets_a_notice(parts, provider, cli):
    assert "only 1 of 2 parts" in cli(f"probe set/train-00000-of-00002.parquet {PROBE}").stderr


@pytest.mark.parametrize(
    ("name", "columns", "cause"),
    [
        ("test-0", {"text": ["g h"], "label": ["bad"]}, "several splits"),
        ("train-z", {"text": ["g h"], "y": ["bad"]}, "other columns"),
        ("train-z", {"text": [""], "label": ["bad"]}, "row 1 of train-z.parquet: the text is empty"),
    ],
)
def test_parts_that_do_not_belong_together_are_named(parts, name, columns, cause):
    parquet(f"set/{name}.parquet", **columns)
    with pytest.raises(InputError, match=cause):
        read("set")


@pytest.mark.parametrize("features", [{"label": {"names": ["x", "y"]}, "gone": {"names": ["p"]}}, {"label": 3}, []])
def test_hugging_face_metadata_may_be_out_of_date(features):
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    assert read(parquet("a.parquet", metadata, text=["a b", "c d"], label=["x", "y"])) == [("a b", "x"), ("c d", "y")]


def test_the_spam_collection_is_read_with_its_texts_whole(real_data):
    rows = read(real_data / "raw/spam.csv", encoding="latin-1", extra_cells="join")
    assert len(rows) == 5572 and rows[95][0].endswith('FML, PO Box 5249, MK17 92H. 450Ppw 16"')


@pytest.mark.parametrize(
    ("labels", "warning"),
    [
        (["0", "1"], "[mapping]"),
        (["True", "False"], "[mapping]"),
        (["Billing, refunds", "Billing", "R&D", "n/a"], None),
    ],
)
def test_labels_that_are_probably_not_meant_get_a_warning(provider, cli, labels, warning):
    message = cli(f"probe {save('a.csv', pairs(12, labels=labels))} {PROBE}").stderr
    assert warning in message if warning else "warning" not in message


@pytest.mark.parametrize("form", ["{}", "ticket-{}", "2024-01-01 10:{:02}"])
def test_ids_are_not_taken_for_texts(form):
    save("a.csv", [(form.format(i), label) for i, (_, label) in enumerate(pairs(20))], ("id", "label"))
    with pytest.raises(InputError, match="numbers or ids"):
        read("a.csv")
    assert len(read("a.csv", text_column=("id",))) == 20


def peak_megabytes(path):
    tracemalloc.start()
    try:
        with suppress(InputError):
            ingest(path, DataOptions(), Path("out.jsonl"))
        return tracemalloc.get_traced_memory()[1] / 2**20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("wrap", ["{}", '{{"version": 2, "data": {}}}'])
def test_a_json_document_is_read_an_item_at_a_time(wrap):
    records = [{"text": text, "label": label, "more": "x" * 2000} for text, label in pairs(10_000)]
    Path("a.json").write_text(wrap.format(json.dumps(records, indent=1)))
    assert peak_megabytes("a.json") < 10 and len(lines("out.jsonl")) == 10_000


def test_a_json_document_may_be_one_line_of_any_length():
    records = [{"text": text, "label": label, "more": "x" * 20_000} for text, label in pairs(1000)]
    Path("a.json").write_text(json.dumps(records))
    assert read("a.json") == pairs(1000)


values = st.recursive(
    st.none() | st.integers() | st.floats(allow_nan=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner, max_size=3),
    max_leaves=6,
)


@given(st.lists(values, max_size=5), st.integers(1, 30), st.sampled_from([None, 1]))
def test_a_document_gives_the_same_items_wherever_its_pieces_end(items, size, indent):
    from uncttp.data.formats import jsonfile

    text = json.dumps(items, indent=indent)
    pieces = (text[start : start + size] for start in range(0, len(text), size))
    records = list(jsonfile._Document(pieces, 1, "a.json", at_a_time=1).items())
    assert [record.value for record in records] == items
    assert all(text.startswith(one.written, one.start) and json.loads(one.written) == one.value for one in records)


@pytest.mark.parametrize("cell", ["ab,", '"\n",'])
def test_a_row_of_millions_of_cells_is_refused(cell):
    Path("a.csv").write_text("text,label\na b,x\n" + cell * 3_000_000)
    with pytest.raises(InputError, match="limit of 100,000 columns"):
        read("a.csv")


def test_a_tiny_parquet_file_that_repeats_a_huge_text_is_refused_in_little_memory():
    texts = pyarrow.DictionaryArray.from_arrays([0] * 300, ["word " * 400_000])
    pyarrow.parquet.write_table(
        pyarrow.table({"text": texts, "label": ["x", "y"] * 150}), "a.parquet", store_schema=False
    )
    assert peak_megabytes("a.parquet") < 150
    with pytest.raises(InputError, match="unpacks to over"):
        read("a.parquet")


def test_an_unused_parquet_column_may_repeat_a_long_value():
    texts = [f"text number {number}" for number in range(20_000)]
    assert (
        len(read(parquet("a.parquet", text=texts, label=["x", "y"] * 10_000, source=["s" * 2000] * 20_000))) == 20_000
    )


@pytest.mark.parametrize(
    ("names", "doubt"),
    [
        (["train.csv", "test.csv"], "several splits"),
        (["train.csv", "eval.csv"], "several splits"),
        (["a.csv", "a.tsv"], "a in several formats"),
    ],
)
def test_files_that_may_be_no_parts_of_one_set(provider, cli, names, doubt):
    Path("test-data").mkdir()
    for name in names:
        save(f"test-data/{name}", pairs(4, name))
    assert doubt in cli(f"probe test-data {PROBE}", 2).stderr
    assert doubt in cli(f"probe 'test-data/*' {PROBE}", 2).stderr


def test_a_folder_is_read_without_its_empty_parts_and_runs_and_names_what_it_passes_over(provider, cli):
    Path("set").mkdir()
    for name in ("b.csv", "licences.csv", "c.png", "_d.csv"):
        save(f"set/{name}", pairs(4, name))
    for name in ("a.csv", "_SUCCESS", "LICENSE"):
        Path("set", name).touch()
    for _ in range(2):
        assert "2 file(s)" in (said := cli("probe set --model openai:m --out set/run").stderr) and "c.png" in said
    assert len(lines("set/run/probes.jsonl")) == 8


def test_odd_paths_work_or_get_a_message(provider, cli):
    assert len(read(save("~draft.csv", pairs(4)))) == 4
    cli("probe ~draft.csv --model openai:m --out ~run")
    assert "--cache is not valid Unicode" in cli("probe ~draft.csv --model openai:m --cache c\udce9", 2).stderr
