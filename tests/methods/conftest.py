import pytest

from tests.methods import scripted
from uncttp.engine.providers.table import PROVIDERS


@pytest.fixture(autouse=True)
def _scripted_models(request, monkeypatch):
    for prefix, provider in scripted.PROVIDERS.items():
        monkeypatch.setitem(PROVIDERS, prefix, provider)
    if not request.node.get_closest_marker("model"):
        monkeypatch.setenv("UNCTTP_EMBEDDING_MODEL", "none")
