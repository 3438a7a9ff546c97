import ssl
import threading
from contextlib import nullcontext
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import openai
import pytest
import trustme

import uncttp
from tests.helpers import pairs


@pytest.mark.parametrize("azure", [False, True])
def test_the_fast_path_sends_what_the_sdk_would(provider, probe, monkeypatch, azure):
    for name in ("OPENAI_API_KEY", "AZURE_OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, f"the-{name}")
    root, url, client = provider.url.removesuffix("/v1"), provider.url, openai.OpenAI()
    if azure:
        monkeypatch.delenv("OPENAI_BASE_URL")
        url = f"{root}/openai/deployments/m?api-version=2024-10-21"
        client = openai.AzureOpenAI(azure_endpoint=root, api_version="2024-10-21")
    probe([('naïve "text"', "good")], labels="good,bad", base_url=url)
    ours = next(seen for seen in provider.seen if "n" in seen.body)
    prompt = ours.body["messages"][0]["content"]
    with client:
        client.chat.completions.create(
            model="m",
            messages=[{"role": "user", "content": prompt}],
            temperature=0.7,
            max_tokens=16,
            n=3,
            top_p=1,
            extra_body={} if azure else {"top_k": -1, "min_p": 0},
            seed=ours.body["seed"],
        )
    theirs = provider.seen[-1]
    assert (ours.path, ours.body) == (theirs.path, theirs.body)
    named = ["api-key" if azure else "authorization", "accept", "content-type", "host"]
    for name in [*named, "openai-organization", "openai-project"]:
        assert ours.headers[name] == theirs.headers[name]


BODY = b'{"choices": [{"message": {"content": "good"}}]}'
SIZED = b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n" % len(BODY)
FRAMINGS = {
    "closing": SIZED + b"Connection: close\r\n\r\n" + BODY,
    "unsized": b"HTTP/1.0 200 OK\r\n\r\n" + BODY,
    "chunked": b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\nConnection: close\r\n\r\n"
    + b"".join(b"1\r\n%c\r\n" % byte for byte in BODY)
    + b"0\r\n\r\n",
    "hinted": b"HTTP/1.1 103 Early Hints\r\n\r\n" + SIZED + b"Connection: close\r\n\r\n" + BODY,
    "short": SIZED + b"\r\n" + BODY[:-1],
    "garbled": b"SSH-2.0\r\n",
}


@pytest.mark.parametrize("framing", FRAMINGS)
def test_a_reply_is_read_however_it_is_framed_and_only_if_it_is_whole(probe, framing):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.wfile.write(FRAMINGS[framing])

    broken = {"short": "dropped", "garbled": "not HTTP"}.get(framing)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        with pytest.raises(uncttp.Stopped, match=broken) if broken else nullcontext():
            url = f"http://127.0.0.1:{server.server_port}/v1"
            assert probe(pairs(4), base_url=url, samples=0, patience=0.3).summary["requests"] == 12
        server.shutdown()


def test_a_line_break_never_reaches_a_header(provider, probe, monkeypatch):
    monkeypatch.setenv("OPENAI_ORG_ID", "a\r\nX-Other: b")
    with pytest.raises(uncttp.InputError, match="OPENAI_ORG_ID"):
        probe(pairs(2))


def test_a_proxy_from_the_environment_is_used_unless_the_host_is_exempt(serve, probe, monkeypatch):
    proxy, server = serve(), serve()  # a server takes an absolute URL as a proxy does
    monkeypatch.setenv("http_proxy", proxy.url.removesuffix("/v1"))
    monkeypatch.setenv("no_proxy", "")
    probe(pairs(2))
    assert (proxy.counts.calls, server.counts.calls) == (8, 0)
    assert proxy.seen[0].headers["host"] == urlsplit(server.url).netloc
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    probe(pairs(3))
    assert (proxy.counts.calls, server.counts.calls) == (8, 4)


def test_a_custom_authority_is_trusted_only_when_the_environment_names_it(serve, probe, monkeypatch):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    serve(tls=tls)
    with pytest.raises(uncttp.Stopped, match="certificate"):
        probe(pairs(2), patience=0.5)
    authority.cert_pem.write_to_path("ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", "ca.pem")
    assert probe(pairs(2)).summary["complete"]
