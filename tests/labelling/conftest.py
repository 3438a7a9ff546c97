import pytest

import uncttp
from tests import tickets
from tests.lookup import looking_up

RATES = {"billing": 5, "delivery": 3, "returns": 2}


@pytest.fixture(autouse=True)
def _words_alone(request, monkeypatch):
    if not request.node.get_closest_marker("model"):
        monkeypatch.setenv("UNCTTP_EMBEDDING_MODEL", "none")


@pytest.fixture
def answers():
    """The model's, by text. A head can learn those of 85% of the texts, and none of the others."""
    return dict(tickets.worded(1500, RATES, clear=0.85))


@pytest.fixture
def model(serve, answers):
    return serve(looking_up(answers))


@pytest.fixture
def label(answers):
    def call(data=None, **options):
        usual = {"labels": list(RATES), "model": "openai:m", "out": "run", "agreement": 0.95}
        return uncttp.label(list(answers) if data is None else data, **usual | options)

    return call
