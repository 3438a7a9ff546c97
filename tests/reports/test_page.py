import csv
from pathlib import Path
from xml.etree import ElementTree

import pytest

import uncttp
from tests import planted, tickets
from tests.helpers import pairs, save
from tests.reports.browsing import off_the_screen

pytestmark = pytest.mark.report

MARKUP = "</td></script><img src=x onerror=\"document.title='ran'\"><b>needle</b>"
DOTS = ".mark-symbol.role-mark path"


@pytest.fixture
def planted_provider(serve):
    return serve(planted.answer)


def test_the_page_in_a_browser(cli, planted_provider, browser_page):
    planted.save_splits(40, 60)
    save("train.csv", [*planted.texts("train", 132), (f"train 111 good it\u2019s a caf\u00e9 {MARKUP}", "good")])
    splits = "train.csv --validation validation.csv --test test.csv"
    cli(f"run {splits} --model 'openai:<i>m' --out run --methods random,ttp-uncertain --shots 1,2")
    page, requests, errors = browser_page, [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: errors.append(message.text))
    page.on("pageerror", errors.append)
    page.goto(url := Path("run/report.html").absolute().as_uri())

    assert "points better than random" in page.locator(".headline").inner_text()
    for number in (2, 3, 4, 5):
        marks = page.locator(f"#figure-{number} svg .role-mark path")
        assert any(box and box["width"] * box["height"] > 4 for box in (m.bounding_box() for m in marks.all()))
    assert all(page.locator(f"#table-{number} tbody tr").count() for number in (1, 4, 5))
    shown = page.locator("#texts tbody tr:visible")
    page.select_option("#texts select", "011")
    assert shown.count() == 6
    page.select_option("#texts select", "")
    page.fill("#texts input", "NEEDLE it's cafe")
    assert shown.count() == 1 and MARKUP in shown.inner_text()
    assert page.locator("img, b, i").count() == 0
    assert not [title for title in page.locator("h3").all_inner_texts() if title.startswith(("Table", "Figure"))]
    page.set_viewport_size({"width": 360, "height": 700})
    page.reload()
    assert not off_the_screen(page)
    assert (requests, errors) == ([url, url], [])


def test_a_fits_page_in_a_browser(cli, planted_provider, browser_page):
    save("d.csv", tickets.worded(400, dict.fromkeys([MARKUP, *(f"topic_number_{n}" for n in range(19))], 1), clear=0.8))
    uncttp.fit("d.csv", out="fit", model="openai:m", methods="zero-shot,tfidf", metric=f"f1:{MARKUP}")
    page = browser_page
    page.goto(Path("fit/report.html").absolute().as_uri())
    assert page.locator(".headline").inner_text().startswith(("Use tfidf", "tfidf was chosen"))
    chart = page.locator("#fit-1-quality svg")
    dots = [box["y"] + box["height"] / 2 for box in (d.bounding_box() for d in chart.locator(DOTS).all())]
    names = (chart.get_by_text(method, exact=True).bounding_box() for method in ("tfidf", "zero-shot", "majority"))
    assert sorted(dots) == pytest.approx(sorted(name["y"] + name["height"] / 2 for name in names), abs=3)
    assert page.locator("#fit-1-labels tbody tr").count() == 20 and page.locator("#fit-1-confusions tbody tr").count()
    assert MARKUP in page.locator("#fit-1-labels").text_content() and page.locator("img, b, i").count() == 0
    page.set_viewport_size({"width": 360, "height": 700})
    page.reload()
    assert not off_the_screen(page)


def test_a_probe_alone_gives_a_bounded_page_and_exports(provider, cli, monkeypatch):
    monkeypatch.setattr("uncttp.reports.experiment.texts.MAX_ROWS", 45)
    save("data.csv", pairs(200, labels=("=1+1", "a_b|c")))
    cli("probe data.csv --model openai:m --out run")
    cli("report run --export out")
    page = Path("run/report.html").read_text()
    assert "The model wavers on" in page and "40 of 200 texts" in page and page.count("<tr data-tags") == 40
    with Path("out/table-4.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["answer"] for row in rows] == ["'=1+1", "a_b|c", "Failed"]
    assert sum(int(row["no label"]) for row in rows) == 200
    assert r"a\_b\|c" in Path("out/table-4.md").read_text() and r"a\_b" in Path("out/table-4.tex").read_text()
    assert ElementTree.parse("out/figure-4.svg").getroot().tag.endswith("svg")


def test_two_runs_of_the_same_texts_show_where_categories_move(serve, cli):
    save("data.csv", pairs(10))
    for name, answer in {"a": lambda *_: "good", "b": lambda p, _: "good" if "number 0" in p else "bad"}.items():
        serve(answer)
        cli(f"probe data.csv --model openai:m --out {name}")
    cli("report a b --export out")
    assert "1 of 10 texts (10%) keep their category" in Path("a/report.html").read_text()
    assert "111,4,,,,,,,1" in Path("out/agreement-2.csv").read_text()
