import pytest


@pytest.fixture(autouse=True)
def _no_embeddings(request, monkeypatch):
    """Words alone, except for tests that are marked as running a real model."""
    if not request.node.get_closest_marker("model"):
        monkeypatch.setenv("UNCTTP_EMBEDDING_MODEL", "none")
