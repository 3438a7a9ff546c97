import functools
import os
import shlex
from contextlib import ExitStack, closing

import pytest
from hypothesis import HealthCheck, settings
from typer.testing import CliRunner

import uncttp
from tests.helpers import ROOT
from tests.virtual_time import Night
from uncttp.bench.provider.behaviour import Behaviour, arbitrary_answer
from uncttp.bench.provider.server import SimulatedProvider
from uncttp.cli import app
from uncttp.reports import console

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=80, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _isolated(request, tmp_path, monkeypatch):
    """Each test has a folder and a cache of its own. No key or server of the developer's is in reach."""
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "AZURE_", "UNCTTP_")):
            monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("UNCTTP_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("COLUMNS", "200")
    for stream in (console.stdout, console.stderr):  # they keep a width that was set when they were made
        monkeypatch.setattr(stream, "_width", None)
    if not request.node.get_closest_marker("report"):
        monkeypatch.setenv("UNCTTP_NO_REPORT", "1")
    monkeypatch.setattr("uncttp.outputs.default_cache", lambda: tmp_path / "platform-cache")


@pytest.fixture
def serve(monkeypatch):
    """Start a simulated provider. The latest one is the default server."""
    with ExitStack() as stack:

        def start(answer=arbitrary_answer, tls=None, **behaviour):
            provider = stack.enter_context(SimulatedProvider(Behaviour(**behaviour), answer).running(tls))
            monkeypatch.setenv("OPENAI_BASE_URL", provider.url)
            return provider

        yield start


@pytest.fixture
def night(monkeypatch):
    """The same with injected time."""
    with closing(Night(monkeypatch)) as night:
        yield night


@pytest.fixture
def provider(serve):
    return serve()


@pytest.fixture
def probe():
    def call(data, **options):
        return uncttp.probe(data, **{"model": "openai:m", "cache": "cache", **options})

    return call


@pytest.fixture
def cli():
    def call(line, status=0):
        result = CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return call


@pytest.fixture(scope="session")
def gguf():
    """UNCTTP_TEST_GGUF names another model for the logits test."""
    from uncttp.engine.providers.local.llama.models import pull

    return pull(os.environ.get("UNCTTP_TEST_GGUF", "HuggingFaceTB/SmolLM2-135M-Instruct"))


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    from tests.tiny_models import ARCHITECTURES, write_tiny

    folder = tmp_path_factory.mktemp("tiny")
    return {architecture: write_tiny(folder / f"{architecture}.gguf", architecture) for architecture in ARCHITECTURES}


@pytest.fixture(scope="session")
def tiny_hf(tmp_path_factory):
    """From an architecture to the folder of a tiny model."""
    from tests.tiny_transformers import write_tiny

    folder = tmp_path_factory.mktemp("tiny-hf")
    return functools.cache(lambda architecture: write_tiny(folder / architecture, architecture))


@pytest.fixture
def real_data():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not in ../shared/data")
    return folder
