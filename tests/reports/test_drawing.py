"""No failure of drawing loses a result."""

import multiprocessing
import sys
from pathlib import Path
from xml.etree import ElementTree

import psutil
import pytest

import uncttp
from tests import tickets
from tests.helpers import save, start

pytestmark = pytest.mark.report

NOTE, CHART = "This chart could not be drawn.", "role-mark"


def limited(*arguments):
    """As after `ulimit -v 32000000`."""
    import resource

    process = start(*arguments, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (32_000_000 * 1024,) * 2))
    said, warned = process.communicate()
    assert process.returncode == 0, warned
    return said, warned


def chart_processes():
    alive = (child for child in psutil.Process().children() if child.status() != psutil.STATUS_ZOMBIE)
    return [child for child in alive if "chart_process.py" in " ".join(child.cmdline())]


@pytest.fixture
def fit():
    return uncttp.fit(tickets.worded(100), out="fit", methods="tfidf")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_under_a_limit_on_addresses_the_summary_the_page_and_the_exports_are_all_there():
    said, warned = limited("fit", save("d.csv", tickets.worded(100)), "--methods", "tfidf", "--out", "fit")
    page = Path("fit/report.html").read_text()
    assert "Use tfidf: 100.0% accuracy" in said and "Use tfidf: 100.0% accuracy" in page
    assert CHART in page or (NOTE in page and warned.count("ulimit -v") == 1)
    limited("report", "fit", "--export", "out")
    figure = Path("out/fit-1-quality.svg").read_text()
    assert ElementTree.fromstring(figure).tag.endswith("svg") and (CHART in figure or NOTE in figure)
    assert "100.0" in Path("out/fit-1-methods.csv").read_text()


def test_one_process_draws_every_report_and_is_replaced_if_it_dies(fit):
    (first,) = chart_processes()
    uncttp.report(fit)
    assert chart_processes() == [first]
    first.kill()
    first.wait()
    page = uncttp.report(fit).read_text()
    assert CHART in page and NOTE not in page


@pytest.mark.skipif(sys.platform == "win32", reason="it stops a process with a signal")
def test_a_chart_process_that_hangs_costs_one_report_its_charts(fit, monkeypatch):
    chart_processes()[0].suspend()
    with monkeypatch.context() as patch:
        patch.setattr("uncttp.reports.drawing._PATIENCE", 0.01)
        assert NOTE in uncttp.report(fit).read_text()
    assert NOTE not in uncttp.report(fit).read_text()


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_draws_with_a_process_of_its_own(fit):
    Path("fit/report.html").unlink()
    child = multiprocessing.get_context("fork").Process(target=uncttp.report, args=["fit"], daemon=True)
    child.start()
    child.join(60)  # only a hang takes that long
    child.kill()
    assert child.exitcode == 0 and CHART in Path("fit/report.html").read_text()


def test_a_report_that_cannot_be_made_leaves_the_summary(cli, monkeypatch):
    def out_of_memory(*_, **__):
        raise MemoryError

    monkeypatch.setattr("altair.LayerChart.to_dict", out_of_memory)
    shown = cli(f"fit {save('d.csv', tickets.worded(100))} --methods tfidf --out fit", 3)
    assert "Use tfidf: 100.0% accuracy" in shown.stdout and "report could not be made" in shown.stderr
