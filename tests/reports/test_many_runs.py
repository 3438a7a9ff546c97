"""Grids, paired tests between runs, and exports."""

import csv
import re
import zlib
from pathlib import Path

import pytest

import uncttp
from tests import planted
from tests.helpers import pairs, save, stored

SMALL = "--sizes 20,10,10 --seeds 2 --methods zero-shot,random,ttp-uncertain"


def table(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


@pytest.fixture
def wordings(provider):
    save("data.csv", pairs(40))
    Path("plain.toml").write_text('labels = ["good", "bad"]')
    Path("post.toml").write_text('labels = ["good", "bad"]\n[templates]\ninput = "Post: {text}"')


@pytest.mark.report
def test_a_grid_varies_the_wording_and_opens_with_one_table(wordings, provider, cli):
    models = "".join(f'[[models]]\nmodel = "openai:{name}"\n' for name in ("m1", "m2", "m3"))
    Path("grid.toml").write_text(f'task = ["plain.toml", "post.toml"]\n[[datasets]]\ndata = "data.csv"\n{models}')
    shown = cli(f"run grid.toml --out grid {SMALL}")
    assert list(stored("grid/grid.json")["runs"]) == [f"{w}/m{n}" for n in (1, 2, 3) for w in ("plain", "post")]
    assert {"Post: " in seen.body["messages"][0]["content"] for seen in provider.seen} == {True, False}
    assert len(shown.output.splitlines()) < 30 and len(re.findall(r"(?m)^ ?data \(\w+\), m\d ", shown.stdout)) == 6
    opening = Path("grid/report.html").read_text().partition('<section id="answer">')[2].partition("</section>")[0]
    assert (opening.count("<table"), opening.count("<tr"), opening.count("headline")) == (1, 7, 0)


@pytest.mark.parametrize(
    "line", ["name = [1]", "validation = 3", "task = [3]", "cache = ['a', 'b']", "seeds = {a = 1}"]
)
def test_a_value_of_the_wrong_kind_in_a_grid_is_named(provider, cli, line):
    save("data.csv", pairs(40))
    Path("grid.toml").write_text(f'[[datasets]]\ndata = "data.csv"\n{line}')
    assert line.split()[0] in cli("run grid.toml --model openai:m --out grid", 2).stderr


@pytest.mark.parametrize("name", ["a\x1b[2Jb.csv", "a\uffffb.csv", "a\udcffb.csv"])
def test_any_file_name_can_be_reported(provider, cli, name):
    cli(f"probe {save(name, pairs(4))} --model openai:m --out run")
    cli("report run --export out")
    assert "a\\" in Path("out/figure-2.svg").read_text()


def run_on(answer, serve, out, test):
    serve(answer)
    splits = {"validation": planted.texts("validation", 4), "test": test}
    return uncttp.run(planted.texts("train", 8), model=f"openai:{out}", out=out, **splits, methods="zero-shot,random")


def right_below(limit):
    def answer(prompt, draw):
        if not (shown := re.findall(r"Text: \w+ \d+ (\w+) (\d+)", prompt)):
            return "Blue"  # to the check question
        label, number = shown[-1]
        return label if int(number) < limit else "neither"

    return answer


def test_two_runs_on_the_same_texts_in_any_order_get_a_paired_test_without_the_cache(serve, cli):
    from scipy import stats

    test = planted.texts("test", 40)
    run_on(right_below(20), serve, "weak", test)
    run_on(right_below(30), serve, "strong", test[::-1])
    cli("cache prune --older-than 0")
    assert cli("report weak strong --export out").stdout.splitlines() == [str(Path("weak/report.html").absolute())]
    low, high = stats.ttest_1samp([1] * 10 + [0] * 30, 0).confidence_interval()
    header, zero_shot, _ = table("out/paired-2.csv")
    assert header[2:4] == ["data, weak", "data, strong"]
    assert zero_shot[:5] == [
        "zero-shot",
        "0",
        "50.0",
        "75.0",
        f"better: +25.0, from {100 * low:+.1f} to {100 * high:+.1f}",
    ]


def test_corrected_test_labels_score_both_runs(serve, cli):
    test = planted.texts("test", 20)
    run_on(right_below(99), serve, "before", [(test[0][0], "bad"), *test[1:]])
    run_on(right_below(99), serve, "after", test)
    cli("report before after --export out")
    assert table("out/paired-2.csv")[1][2:4] == ["100.0", "100.0"]
    assert "1 test label(s) differ" in Path("out/paired-2.md").read_text()


def test_every_export_names_its_model_and_data(wordings, cli):
    cli(f"run data.csv --model openai:tiny-7 --task plain.toml --task post.toml --out grid {SMALL}")
    cli("report grid --export out")
    exported = list(Path("out").iterdir())
    assert len(exported) > 25
    for path in exported:
        assert "data (p" in (content := path.read_text()) and "tiny-7" in content, path


def test_latex_has_a_caption_and_numbers_that_line_up():
    from uncttp.reports.export import latex
    from uncttp.tables import Table

    rows = [["a_b", "100.0 (0.0)", 1200, "9.0 (1.0), n=40"], ["[c]", "66.7 (51.6)", 7, "10.0 (1.0), n=1,500, chosen"]]
    made = latex(Table("", ["method", "accuracy", "texts", "validation"], rows, "95% & more.", "t"), "Test")
    assert r"\caption{Test. 95\% \& more.}" in made and r"\begin{tabular}{lrrl}" in made
    assert r"a\_b & 100.0 (\phantom{5}0.0) & 1200 & \phantom{1}9.0 (1.0), n=\phantom{1,5}40 \\" in made
    assert r"{}[c] & 66.7 (51.6) & 7 & 10.0 (1.0), n=1,500, chosen \\" in made


def test_the_luck_of_example_sets_that_both_runs_share_cancels_out(serve, cli):
    def right_below_and_by_luck(limit):
        def answer(prompt, draw):
            luck = zlib.crc32(prompt.rpartition("Text:")[0].encode()) % 5
            return right_below(limit + 12 * luck)(prompt, draw)

        return answer

    for name, limit in (("weak", 10), ("strong", 30)):
        run_on(right_below_and_by_luck(limit), serve, name, planted.texts("test", 100))
    assert stored("weak/results.json")["methods"][1]["std"] > 0.1
    cli("report weak strong --export out")
    assert table("out/paired-2.csv")[2][4].startswith("better: +20.0")


def test_runs_that_share_most_test_texts_are_compared_on_those(serve, cli):
    test = planted.texts("test", 60)
    for name, limit, some in (("a", 20, test[:40]), ("b", 30, test[10:50]), ("c", 30, test[46:])):
        run_on(right_below(limit), serve, name, some)
    cli("report a b c --export out")
    assert table("out/paired-2.csv")[1][2:4] == ["33.3", "66.7"] and not Path("out/paired-3.csv").exists()
    assert "on the 30 test texts that both have" in Path("out/paired-2.md").read_text()


def test_a_run_is_named_for_its_data_and_not_only_its_task_file(wordings, cli):
    cli("probe data.csv --model openai:m --task post.toml --out run")
    cli("report run --export out")
    assert "data (post), m" in Path("out/figure-2.svg").read_text()
