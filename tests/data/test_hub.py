import json
import os
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from tests.helpers import start

CONTENT = b"text,label\na b,good\nc d,bad\ne f,good\n"


class Hub(BaseHTTPRequestHandler):
    """Just enough of the Hugging Face hub to serve one data set's one file."""

    def do_HEAD(self):
        self.body = CONTENT if self.path == "/datasets/owner/name/resolve/main/data.csv" else b'{"id": "owner/name"}'
        self.send_response(200)
        for name, value in {"Content-Length": len(self.body), "ETag": '"abc"', "X-Repo-Commit": "1" * 40}.items():
            self.send_header(name, value)
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(self.body)


def test_an_hf_path_is_fetched_and_read(provider, tmp_path):
    with HTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        at = os.environ | {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HOME": str(tmp_path)}
        process = start("probe", "hf://datasets/owner/name/data.csv", "--model", "openai:m", "--json", env=at)
        output, message = process.communicate()
        hub.shutdown()
    assert process.returncode == 0, message
    assert json.loads(output)["instances"] == 3
