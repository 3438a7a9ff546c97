"""uncttp serve, as a process behind a real socket."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import jsonschema
import pytest
from prometheus_client.parser import text_string_to_metric_families

import uncttp
from tests import tickets
from tests.helpers import ROOT, until

SAVED = ROOT / "tests/classifiers/format-1"
NO_LABEL = {"label": None, "confidence": None, "review": True, "novelty": None}
CLEAR = "please my order billing today"


def ask(client, *texts):
    response = client.post("/predict", json={"texts": texts})
    assert response.status_code == 200, response.text
    return response.json()["predictions"]


def figures(client):
    families = text_string_to_metric_families(client.get("/metrics").text)
    return {" ".join([one.name, *one.labels.values()]): one.value for family in families for one in family.samples}


def connected(client):
    return socket.create_connection((client.base_url.host, client.base_url.port), 120)


def head(length):
    return f"POST /predict HTTP/1.1\r\nHost: x\r\nContent-Length: {length}\r\n\r\n".encode()


def status_of(connection):
    with connection, connection.makefile("rb") as file:
        return int(file.readline().split()[1])


def stopped(client):
    client.process.terminate()
    said = "".join(client.process.communicate(timeout=120))
    assert client.process.returncode == 0, said
    return said


def test_each_client_gets_what_assess_gives_for_its_own_texts_and_drift_shows(server):
    uncttp.fit(tickets.worded(600), out="fit", methods="tfidf", max_error=0.1)
    texts = [text for text, _ in tickets.worded(60, seed=1)] + ["", None, "long billing " * 2000]
    expected = [pytest.approx(one, abs=2e-4) for one in uncttp.Classifier.load("fit").assess(texts)]
    client = server("fit")
    with ThreadPoolExecutor(16) as threads:
        assert list(threads.map(lambda text: ask(client, text)[0], texts)) == expected
    assert ask(client, *texts) == expected and ask(client) == []
    before = figures(client)
    assert before["uncttp_texts_total empty"] == 4 and before["uncttp_requests_total 200"] == 65
    assert before["uncttp_labels_total billing"] == 62 and before["uncttp_review_share"] < 0.3
    ask(client, *[f"zqx{'k' * (n % 9)} wvu jjh" for n in range(900)])
    after = figures(client)
    assert (
        after["uncttp_review_share"] >= after["uncttp_unfamiliar_share"] >= 0.9 > after["uncttp_expected_review_share"]
    )
    assert after["uncttp_novelty_count"] == 1022 and after["uncttp_queue_bytes"] == 0


@pytest.mark.parametrize(
    ("rows", "options", "text", "label"),
    [
        ([(text, int(label == "billing")) for text, label in tickets.worded(40)], {}, CLEAR, 1),
        ([(text, [label, "all"]) for text, label in tickets.worded(40)], {}, CLEAR, ["all", "billing"]),
        (
            [{"subject": text, "body": "see above", "label": label} for text, label in tickets.worded(40)],
            {"text_column": ["subject", "body"]},
            {"body": None, "subject": CLEAR, "id": 7},
            "billing",
        ),
    ],
    ids=["numbers", "sets", "fields"],
)
def test_requests_and_answers_are_as_the_description_says(server, rows, options, text, label):
    uncttp.fit(rows, out="fit", methods="tfidf", **options)
    client = server("fit")
    route = client.get("/openapi.json").json()["paths"]["/predict"]["post"]
    request = route["requestBody"]["content"]["application/json"]
    for body, status in [(request["example"], 200), ({"texts": [{"subject": "a"}]}, 400), ({"texts": [text]}, 200)]:
        assert jsonschema.Draft202012Validator(request["schema"]).is_valid(body) == (status == 200)
        response = client.post("/predict", json=body)
        assert response.status_code == status
        jsonschema.validate(response.json(), route["responses"][str(status)]["content"]["application/json"]["schema"])
    assert response.json()["predictions"][0]["label"] == label


def test_bad_requests_are_told_their_cause_and_no_text_is_logged(server):
    client = server(SAVED, "--max-body", 5000, "--max-texts", 3)
    for body, status, cause in [
        (b"", 400, "must be JSON"),
        (b"texts=secret", 400, "line 1 column 1"),
        (b'{"text": "secret"}', 400, "unknown field 'text'"),
        (b'{"texts": "secret"}', 400, "Expected 'array', got 'str'"),
        (b'["secret"]', 400, "Expected 'object'"),
        (b'{"texts": ["secret", 7]}', 400, "got 'int' - at '$.texts[1]'"),
        (b'{"texts": ["secret \xe9"]}', 400, "UTF-8"),
        (b'{"texts": ["secret \\ud800"]}', 400, "texts[0], the text holds half"),
        (b'{"\\ud800": 1}', 400, "must be JSON"),
        (b'{"texts": ' + b"[" * 4000, 400, "nested"),
        (b'{"texts": ["secret", "b", "c", "d"]}', 413, "3 texts"),
        (b" " * 5001, 413, "5,000 bytes"),
        (iter([b" " * 3000] * 2), 413, "5,000 bytes"),
    ]:
        response = client.post("/predict", content=body)
        assert response.status_code == status and cause in response.json()["error"], response.text
    assert client.post("/predict", content=b"secret", headers={"Content-Encoding": "gzip"}).status_code == 415
    assert [client.get(path).status_code for path in ("/predict", "/secret")] == [405, 404]
    assert client.post("/predict", content=b'\xef\xbb\xbf{"texts": ["billing"]}'.ljust(5000)).status_code == 200
    chunked = b"POST /predict HTTP/1.1\r\nHost: x\r\nTransfer-Encoding: chunked\r\n\r\nsecret\r\n"
    for sent, status in [(head(10**12), 413), (b"secret words\r\n\r\n", 400), (chunked, 400)]:
        (connection := connected(client)).sendall(sent)
        assert status_of(connection) == status
    with connected(client) as dropped:
        dropped.sendall(head(100) + b'{"texts": ["secret')
        until(lambda: figures(client)["uncttp_queue_bytes"])
    until(lambda: not figures(client)["uncttp_queue_bytes"])
    assert ask(client, "secret billing")[0]["label"] == "billing"
    assert "secret" not in client.get("/metrics").text + stopped(client)


def test_a_full_queue_refuses_large_requests_before_small_ones(server):
    client, large = server(SAVED, "--max-queue", 100_000), json.dumps({"texts": ["billing"]}).ljust(60_000).encode()
    (waiting := connected(client)).sendall(head(len(large)))
    until(lambda: figures(client)["uncttp_queue_bytes"])
    refused = client.post("/predict", content=large)
    assert (refused.status_code, refused.headers["Retry-After"]) == (429, "1")
    assert ask(client, "billing")[0]["label"] == "billing"
    waiting.sendall(large)
    assert status_of(waiting) == client.post("/predict", content=large).status_code == 200


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "192.0.2.1", "example.invalid", "''"])
def test_any_address_but_loopback_needs_a_token(cli, host):
    assert "UNCTTP_TOKEN" in cli(f"serve nothing --host {host}", 2).stderr


def test_a_token_guards_all_but_the_health(server, cli, monkeypatch):
    page = {"Origin": "https://example.invalid"}
    assert server(SAVED).post("/predict", json={"texts": []}, headers=page).status_code == 403
    monkeypatch.setenv("UNCTTP_TOKEN", "short")
    assert "16 or more" in cli(f"serve {SAVED}", 2).stderr
    monkeypatch.setenv("UNCTTP_TOKEN", token := "a-token-of-some-length")
    client = server(SAVED)
    for wrong in (b"", b"Bearer", f"Basic {token}".encode(), f"Bearer {token}x".encode(), b"Bearer \xff"):
        assert client.post("/predict", json={"texts": []}, headers={"Authorization": wrong}).status_code == 401
    assert [client.get(path).status_code for path in ("/metrics", "/openapi.json", "/health")] == [401, 401, 200]
    client.headers.update(page | {"Authorization": f"Bearer {token}"})
    assert ask(client, "billing")[0]["label"] == "billing" and token not in stopped(client)


def test_a_port_that_is_taken_is_named(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "another program has that port" in cli(f"serve {SAVED} --port {taken.getsockname()[1]}", 2).stderr


def test_a_slow_text_holds_up_no_other_and_is_finished_after_sigterm(cascade, server):
    client = server("fit", "--timeout", 300)
    with ThreadPoolExecutor(1) as thread:
        slow = thread.submit(ask, client, "ticket stuck")
        assert cascade.holds.wait(120)
        calls = cascade.counts.calls
        assert [one["label"] for one in ask(client, CLEAR, "ticket 9-1")] == ["billing", tickets.truth("ticket 9-1")]
        assert cascade.counts.calls == calls + 1
        client.process.terminate()
        assert "Finishing" in client.process.stderr.readline()
        with pytest.raises(httpx.ConnectError):
            httpx.get(f"{client.base_url}/health", trust_env=False)
        assert not slow.done()
        cascade.go_on.set()
        assert slow.result()[0]["label"] == tickets.truth("ticket stuck")
    assert client.process.wait(120) == 0


def test_a_text_that_is_never_answered_fails_alone(cascade, server):
    client = server("fit", "--timeout", 2)
    until(lambda: ask(client, "ticket 9-0")[0]["label"])
    stuck, asked, settled = ask(client, "ticket stuck", "ticket 9-0", CLEAR)
    assert "no reply" in stuck.pop("error") and stuck == NO_LABEL
    assert (asked["label"], settled["label"]) == (tickets.truth("ticket 9-0"), "billing")


def test_a_text_that_the_model_refuses_is_told_so(cascade, server):
    cascade.behaviour.filtered, client = "9-2", server("fit")
    answered, refused = ask(client, "ticket 9-1", "ticket 9-2")
    assert "did not take this text" in refused.pop("error") and refused == NO_LABEL and "error" not in answered
    assert figures(client)["uncttp_texts_total failed"] == 1 and "9-2" not in stopped(client)


def test_an_outage_fails_only_the_texts_that_need_the_model_and_nothing_is_stored(cascade, server, monkeypatch):
    (home := Path("home").absolute()).mkdir()
    for name in ("HOME", "TMPDIR", "XDG_CACHE_HOME", "UNCTTP_CACHE"):
        monkeypatch.setenv(name, str(home))
    before = {file: file.stat().st_mtime_ns for file in Path().rglob("*")}
    client = server("fit", "--patience", 0.2)
    cascade.behaviour.fault_rate, cascade.behaviour.faults = 1, ("500",)
    failed, settled = ask(client, "ticket 9-1", CLEAR)
    assert "HTTP 500" in failed.pop("error") and failed == NO_LABEL and settled["label"] == "billing"
    assert client.get("/health").json()["status"] == "ok"
    cascade.behaviour.fault_rate, calls = 0, cascade.counts.calls
    assert [ask(client, "ticket 9-1")[0]["label"] for _ in range(2)] == [tickets.truth("ticket 9-1")] * 2
    found = figures(client)
    assert cascade.counts.calls == calls + 1 and found["uncttp_texts_total failed"] == 1
    assert found["uncttp_model_dollars"] > 0 and {file: file.stat().st_mtime_ns for file in Path().rglob("*")} == before
    said = stopped(client)
    assert (
        "The latest call failed (HTTP 500)." in said and "Something went wrong" not in said
    )  # a server's words may quote a text


def test_the_cap_holds_over_all_requests(cascade, server):
    client, calls = server("fit", "--max-cost", 0.001), cascade.counts.calls
    with ThreadPoolExecutor(8) as threads:
        found = list(threads.map(lambda row: ask(client, row[0])[0], tickets.coded(80, seed=9)))
    assert 5 < cascade.counts.calls - calls < 35 and figures(client)["uncttp_model_dollars"] <= 0.001
    assert all(one["label"] or "--max-cost" in one["error"] for one in found)
    assert ask(client, CLEAR)[0]["label"] == "billing"
