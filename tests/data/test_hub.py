import json
import os
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.helpers import start

CONTENT = b"text,label\na b,good\nc d,bad\ne f,good\n"
FILES = ("data.csv", "train-0.csv", "train-1.csv")
ABOUT = json.dumps({"id": "owner/name", "sha": "1" * 40, "siblings": [{"rfilename": name} for name in FILES]}).encode()
TREE = json.dumps([{"type": "file", "path": name, "size": len(CONTENT), "oid": "abc"} for name in FILES]).encode()


class Hub(BaseHTTPRequestHandler):
    """Just enough of the Hugging Face hub to serve one data set's files."""

    def do_HEAD(self):
        self.body = CONTENT if self.path.endswith(".csv") else TREE if "/tree/" in self.path else ABOUT
        self.send_response(200)
        for name, value in {"Content-Length": len(self.body), "ETag": '"abc"', "X-Repo-Commit": "1" * 40}.items():
            self.send_header(name, value)
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(self.body)


@pytest.mark.parametrize(("file", "rows"), [("data.csv", 3), ("train-*.csv", 6)])
def test_an_hf_path_is_fetched_and_read(provider, tmp_path, file, rows):
    with HTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        at = os.environ | {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HOME": str(tmp_path)}
        at.pop("HF_HUB_OFFLINE", None)
        process = start("probe", f"hf://datasets/owner/name/{file}", "--model", "openai:m", "--json", env=at)
        output, message = process.communicate()
        hub.shutdown()
    assert process.returncode == 0, message
    assert json.loads(output)["instances"] == rows
