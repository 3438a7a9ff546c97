import pytest

from tests.methods import scripted
from uncttp.engine.providers import PROVIDERS


@pytest.fixture(autouse=True)
def _scripted_models(request, monkeypatch):
    for prefix, provider in scripted.PROVIDERS.items():
        monkeypatch.setitem(PROVIDERS, prefix, provider)
    if not request.node.get_closest_marker("model"):
        monkeypatch.setattr("uncttp.classifiers.methods.find_spec", lambda name: None)
        monkeypatch.setattr("uncttp.selectors.methods.find_spec", lambda name: None)
    monkeypatch.setattr("uncttp.runs.run.Run.report", lambda _, folder, *__: folder / "report.html")
