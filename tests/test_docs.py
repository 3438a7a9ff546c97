"""The manual's commands and programs, run as they stand. Blocks marked `console` install or benchmark."""

import re
import shutil
from pathlib import Path

import pytest

from tests.helpers import DEMO, ROOT, pairs, save
from uncttp.data import taskfile
from uncttp.steps.grid_file import members
from uncttp.steps.spec import RunSpec

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(r"^```(sh|python|toml)\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


@pytest.mark.model
@pytest.mark.report
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
def test_what_a_page_shows_runs(page, provider, cli, monkeypatch):
    shutil.copytree(DEMO, ".", dirs_exist_ok=True)
    shutil.copytree(ROOT / "examples", "examples")
    shutil.copy("train.csv", "reviews.csv")
    save("new.csv", [row[:1] for row in pairs(3)], ["text"])
    monkeypatch.setenv("MODEL", "openai:m")
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    monkeypatch.setattr("uncttp.engine.options.default_cache", lambda: Path("cache"))
    names = {}
    for language, code in blocks(page):
        if language == "python":
            exec(code, names)
        elif language == "toml":
            Path("task.toml").write_text(code)
            assert taskfile.load("task.toml").labels
        else:
            for line in (
                code.replace("$MODEL", "openai:m")
                .replace("$LOCAL_MODEL", "hf:HuggingFaceTB/SmolLM2-135M-Instruct")
                .splitlines()
            ):
                cli(line.removeprefix("uncttp "))
    assert provider.counts.answered


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]+)(?:#([\w-]+))?\)", page.read_text(encoding="utf-8")):
        content = (page.parent / target).read_bytes().decode(errors="replace").lower()
        assert not anchor or f"# {anchor}\n".replace("-", " ") in content.replace("-", " ")


def test_the_papers_grid_is_three_data_sets_by_two_models():
    listed = list(members(RunSpec().on(train=ROOT / "examples" / "paper.toml")))
    assert [source for *_, source in listed[:2]] == [None, "sarcasm/hosted"] and len(listed) == 6
