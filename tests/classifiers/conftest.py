import pytest


@pytest.fixture(autouse=True)
def _no_embeddings(request, monkeypatch):
    """As in the core install, except for tests that are marked as running a real model."""
    if not request.node.get_closest_marker("model"):
        monkeypatch.setattr("uncttp.classify.embedding_models.find_spec", lambda name: None)
