from collections import Counter
from pathlib import Path

import pytest

from tests.helpers import lines, pairs, save, zipped

RUN = "--model openai:m --methods zero-shot --seeds 1"


def splits(folder):
    return [lines(f"{folder}/data/{name}.jsonl") for name in ("train", "validation", "test")]


def test_splits_are_seeded_balanced_and_share_no_text(provider, cli):
    rows = pairs(90, labels=["good", "good", "bad"])
    save("a.csv", [*rows, *((text.upper(), label) for text, label in rows)])
    for out, seed in (("a", 0), ("b", 0), ("c", 1)):
        cli(f"run a.csv {RUN} --sizes 20,20,20 --out {out} --seed {seed}")
    assert splits("a") == splits("b") != splits("c")
    assert [Counter(row["label"] for row in split) for split in splits("a")] == [{"good": 10, "bad": 10}] * 3
    assert len({row["text"].lower() for split in splits("a") for row in split}) == 60
    assert "too few" in cli(f"run a.csv {RUN} --sizes 40,20,20 --out d", 2).stderr


def test_phrasebanks_test_texts_are_those_short_of_full_agreement(provider, cli):
    def sentences(stem):
        return "".join(f"{t}@{label}\r\n" for t, label in pairs(12, stem, ("positive", "neutral", "negative")))

    members = {"Sentences_AllAgree.txt": sentences("sûr"), "Sentences_75Agree.txt": sentences("sûr") + sentences("so")}
    Path("FinancialPhraseBank-v1.0.zip").write_bytes(zipped({k: v.encode("latin-1") for k, v in members.items()}))
    cli(f"run FinancialPhraseBank-v1.0.zip --task phrasebank {RUN} --sizes 3,3,9 --out run")
    assert [{row["text"].split()[0] for row in split} for split in splits("run")] == [{"sûr"}, {"sûr"}, {"so"}]


def test_a_tasks_sizes_give_way_where_near_copies_leave_a_label_short(provider, cli):
    def sentences(count, stem):
        return "".join(f"{t}@{label}\n" for t, label in pairs(count, stem, ("positive", "neutral", "negative")))

    members = {"Sentences_AllAgree.txt": sentences(3 * 257, "sure"), "Sentences_75Agree.txt": sentences(270, "so")}
    Path("FinancialPhraseBank-v1.0.zip").write_bytes(zipped({k: v.encode() for k, v in members.items()}))
    line = f"run FinancialPhraseBank-v1.0.zip --task phrasebank {RUN} --dry-run"
    assert "Split into 300 train, 471 validation and 270 test" in cli(f"{line} --out a").stderr
    assert "too few" in cli(f"{line} --sizes 300,600,300 --out b", 2).stderr


@pytest.mark.parametrize(
    ("task", "cause"),
    [
        ("lables = ['a']", "unknown field `lables`"),
        ("labels = [a, b]", "as TOML"),
        ("[templates]\ninput = 'Text: {txt}'", "must contain {text}"),
        ("labels = ['good', 'bad']\n[mapping]\n1 = 'god'", "'god'"),
    ],
)
def test_a_mistake_in_a_task_file_is_named(cli, provider, task, cause):
    save("a.csv", pairs(4))
    Path("task.toml").write_text(task)
    assert cause in cli("probe a.csv --task task.toml --model openai:m", 2).stderr
