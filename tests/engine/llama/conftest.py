import pytest

from tests.tiny_models import ARCHITECTURES, write_tiny


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiny")
    return {architecture: write_tiny(folder / f"{architecture}.gguf", architecture) for architecture in ARCHITECTURES}
