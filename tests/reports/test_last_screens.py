"""A command ends with its answer and the next step, on one screen."""

import re
import shlex
import textwrap
from pathlib import Path

import pytest

from tests import planted, tickets
from tests.helpers import save, stored
from tests.lookup import looking_up
from uncttp.outputs import read_csv

MANY = {f"topic{a}{b}": 1 for a in "abcde" for b in "vwxyz"}


@pytest.fixture
def screen(cli, monkeypatch):
    """What a command prints, which must fit a terminal of 100 columns."""
    monkeypatch.setenv("COLUMNS", "100")
    monkeypatch.setenv("UNCTTP_EMBEDDING_MODEL", "none")

    def call(line):
        said = cli(line).stdout
        assert sum(len(textwrap.wrap(one, 100)) or 1 for one in said.strip().splitlines()) <= 23, said
        return said

    return call


def steps(said):
    return [shlex.split(line) for line in re.findall(r"(?m)^To [^:]+: +uncttp (.*)$", said)]


def test_a_fit_with_no_model_speaks_of_no_cost_and_names_its_own_folder(screen, cli):
    save("d.csv", tickets.worded(800, MANY, clear=0.8))
    first = cli("fit d.csv --out 'my fit'")
    assert first.output.count("Left out: zero-shot") == 1
    said = screen("fit d.csv --out 'my fit'")
    assert said == first.stdout and said.strip().startswith("Use tfidf") and "The weakest labels by F1 are" in said
    assert steps(said) == [
        ["predict", "my fit", "FILE"],
        ["serve", "my fit"],
        ["export", "my fit", "--out", "FOLDER"],
        ["score", "my fit", "FILE"],
        ["report", "my fit"],
    ]
    cli("report 'my fit'")
    page = Path("my fit/report.html").read_text()
    assert "uncttp serve &#39;my fit&#39;" in page
    for shown in (said, page.partition("<body>")[2].partition("<script>")[0]):
        assert not re.search(r"\$|tokens|requests|\bDIR\b", shown)
    audited = screen("audit 'my fit'")
    assert next(read_csv(Path("my fit/audit.csv")))["text"][:20] in audited and steps(audited)[0][0] == "audit"


@pytest.mark.report
def test_a_cheaper_choice_gives_its_reason_and_a_probe_that_it_does_not_use_stays_off_its_card(serve, screen):
    rows = tickets.worded(1500, clear=0.7)
    gold = dict(rows)

    def answer(prompt, draw):
        hint = re.search(r"Given label: (\w+)", prompt)
        return hint[1] if hint else gold.get(tickets.asked_about(prompt), "Blue")

    serve(answer)
    said = screen(f"fit {save('d.csv', rows)} --model openai:m --price 1,4 --max-error 0.05 --sample 300 --out fit")
    card, _, rest = Path("fit/report.html").read_text().partition("</section>")
    for shown in (said, card):
        assert "Use cascade" in shown and "It was chosen because it costs less than" in shown
        assert (
            re.search(r"zero-shot \(.*?\), with \d\d% of the tokens", shown)
            and "not informative" not in shown.partition("<details")[0]
        )
    assert "This probe is not informative" in rest


def test_a_label_cannot_steer_or_flood_the_terminal(screen):
    odd = "\x1b[2J[red]a\n" + "b\n" * 80 + "c"
    rows = [
        (text, odd if label == "billing" else label)
        for text, label in tickets.worded(300, {"billing": 1, "delivery": 4}, clear=0.6)
    ]
    said = screen(f"fit {save('d.csv', rows)} --methods tfidf --out fit")
    assert "\x1b" not in said and r"\x1b[2J[red]a b b" in said


def test_each_step_of_the_experiment_leads_to_the_next(serve, screen, cli):
    serve(planted.answer)
    planted.save_splits(20, 20)
    probed = screen("probe train.csv --model openai:m --out run")
    assert probed.strip().startswith("The model wavers on 96 of 132 texts.")
    assert steps(probed)[0] == ["evaluate", "run", "--validation", "FILE", "--test", "FILE"]
    splits = f"--validation validation.csv --test test.csv --methods {planted.METHODS} --seeds 2"
    evaluated = screen(f"evaluate run {splits}")
    assert "These are 5 of 9 results" in evaluated and steps(evaluated) == [["select", "run"], ["report", "run"]]
    assert all(re.search(rf"(?m)^{name} ", evaluated) for name in ("zero-shot", "random", "ttp-uncertain"))
    whole = screen(f"run train.csv --model openai:m --out run {splits}")
    assert steps(whole)[0] == ["predict", "run", "FILE"] and "Categories" not in whole
    cli("predict run test.csv")


def test_label_gives_its_promise_first_and_only_the_commonest_labels(serve, screen):
    answers = dict(tickets.worded(300, MANY))
    serve(looking_up(answers))
    save("d.csv", [[text] for text in answers], ["text"])
    said = screen(f"label d.csv --labels {','.join(MANY)} --model openai:m --agreement 0.8 --out run")
    assert "% of the rows have" in said.strip().splitlines()[0] and "The 5 commonest of 25 labels" in said


@pytest.fixture
def servers(serve):
    """They start before the browser does, which takes this thread's event loop."""
    return {"weak": serve(lambda prompt, draw: "good"), "strong": serve(planted.answer)}


@pytest.mark.report
def test_a_grid_puts_its_best_run_first_with_its_cost_and_a_link(servers, screen, cli, browser_page):
    planted.save_splits(20, 20)
    models = "".join(
        f'[[models]]\nmodel = "openai:{name}"\nbase_url = "{server.url}"\nprice = "1,4"\n'
        for name, server in servers.items()
    )
    data = '[[datasets]]\nname = "d"\ndata = "train.csv"\nvalidation = "validation.csv"\ntest = "test.csv"\n'
    Path("grid.toml").write_text(data + models)
    said = screen("run grid.toml --out grid --methods zero-shot,random,ttp-uncertain --seeds 2")
    assert "The best run on validation is d, strong." in said and steps(said) == [["predict", "grid/strong", "FILE"]]
    cli("report grid --export out")
    rows, chosen = list(read_csv(Path("out/overview.csv"))), stored("grid/strong/examples.json")["scores"]
    assert [row["run"] for row in rows] == ["d, strong (best)", "d, weak"]
    assert rows[0]["test"] == f"{100 * chosen['test_accuracy']:.1f}" and rows[0]["for 1,000 texts"].startswith("$0.0")
    validated = [list(row.values()) for row in read_csv(Path("out/table-5.csv"))]
    assert validated[0][0] == "zero-shot" and not any(set(row[2:]) == {"–"} for row in validated)
    browser_page.goto(Path("grid/report.html").absolute().as_uri())
    browser_page.get_by_role("link", name="d, strong (best)").click()
    assert "uncttp select grid/strong" in browser_page.locator(".card:target").inner_text()
