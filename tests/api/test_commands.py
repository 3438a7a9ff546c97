"""Every command's Python form, and how messages speak to each kind of user."""

import ast
import csv
import re
import subprocess
import sys
from pathlib import Path

import numpy
import pytest

import uncttp
from tests.helpers import ROOT, lines, pairs, save, stored

SMALL = {"sizes": [20, 10, 10], "methods": ["random", "ttp-uncertain"], "seeds": 2}


@pytest.mark.report
def test_run_stops_resumes_and_loads(provider):
    with pytest.raises(uncttp.Stopped) as stop:
        uncttp.run(pairs(40), model="openai:m", out="run", price=(10, 10), max_cost=0.02, **SMALL)
    assert 0 < stop.value.result.summary["errors"] < 20 and not list(uncttp.load("run").evaluation)
    resumed, loaded = uncttp.resume(stop.value.result, max_cost=10), uncttp.load("run")
    page = Path("run/report.html").absolute()
    assert resumed.summary == loaded.summary | {"report": str(page)} and loaded.summary["complete"]
    assert list(loaded) == lines("run/probes.jsonl")
    assert list(loaded.evaluation) == stored("run/results.json")["methods"]
    assert uncttp.report(loaded) == page


def test_a_grid_loads_with_each_rows_run(provider):
    grid = uncttp.run(pairs(40), model=["openai:a", "openai:b"], out="grid", **SMALL)
    assert grid.summary["complete"] and grid.summary["requests"] == provider.counts.calls
    assert uncttp.load("grid").to_pandas()["run"].value_counts().to_dict() == {"a": 20, "b": 20}
    assert [(row["run"], row["method"]) for row in grid.evaluation][1:3] == [("a", "ttp-uncertain"), ("b", "random")]


def test_keywords_may_be_numpys_numbers(provider):
    numbers = {"sizes": numpy.array([20, 10, 10]), "seeds": numpy.int64(2), "methods": "random"}
    (result,) = uncttp.run(pairs(40), model="openai:m", out="run", **numbers).evaluation
    assert (result["texts"], len(result["accuracy"])) == (10, 2)


def test_merge_and_audit(provider, probe):
    shards = [probe(pairs(16), shard=f"{index}/2", out=f"s{index}") for index in range(2)]
    whole = uncttp.merge(shards, out="whole")
    assert list(whole) == list(probe(pairs(16)))
    suspects = uncttp.audit(whole)
    with suspects.path.open(encoding="utf-8-sig", newline="") as file:
        assert [int(row["id"]) for row in csv.DictReader(file)] == [row["id"] for row in suspects]
    assert suspects.summary["suspects"] == len(list(suspects)) > 0


def test_a_message_names_a_keyword_in_python_and_a_flag_in_the_shell(provider, probe, cli):
    probe(save("data.csv", pairs(4)), out="run")
    resuming = re.escape(f"uncttp.resume({str(Path('run').absolute())!r})")
    with pytest.raises(uncttp.InputError, match=f"its `max_tokens` is 16, not 8.*{resuming}$"):
        probe("data.csv", out="run", max_tokens=8)
    message = cli("probe data.csv --model openai:m --out run --max-tokens 8", 2).stderr
    assert re.search(r"its --max-tokens is 16, not 8.*uncttp resume run$", message)


def test_no_message_below_the_command_line_spells_out_a_flag():
    for path in (ROOT / "uncttp").rglob("*.py"):
        if "cli" not in path.parts:
            tree = ast.parse(path.read_text(encoding="utf-8"))
            docstrings = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
            declared = [n for n in tree.body if isinstance(n, ast.Assign) and ast.unparse(n.targets[0]) == "COMMAND"]
            declared += [n for n in tree.body if isinstance(n, ast.FunctionDef) and n.name == "_show"]
            for_the_shell = docstrings | {node for one in declared for node in ast.walk(one)}
            strings = [n.value for n in ast.walk(tree) if isinstance(n, ast.Constant) and n not in for_the_shell]
            assert not [s for s in strings if re.search(r"(?<!\w)--[a-z]", str(s)) and "pip install" not in s], path


def test_a_type_checker_knows_the_keywords(tmp_path):
    Path("program.py").write_text(
        "import uncttp\n"
        "run = uncttp.run('a.csv', model=['openai:a'], out='o', shots=1, price=(1, 2), dry_run=True)\n"
        "print(uncttp.report(uncttp.resume(run, rpm=[60])).parent, list(uncttp.load('o').evaluation))\n"
        "uncttp.probe('a.csv', model='openai:a', samples='three')\n"
    )
    command = [sys.executable, "-m", "mypy", "--config-file", ROOT / "pyproject.toml", tmp_path / "program.py"]
    found = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False).stdout
    assert re.findall(r"program.py:(\d): error", found) == ["4"], found
