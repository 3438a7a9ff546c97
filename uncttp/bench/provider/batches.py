"""The Files and Batch API."""

import json
import random
from collections.abc import Callable
from itertools import count

from aiohttp import web

from uncttp.bench.provider.behaviour import Behaviour
from uncttp.bench.provider.refusals import Json, error

_FAULTS: list[Json] = [
    {"response": None, "error": {"code": "batch_expired"}},
    {"response": {"status_code": 0, "body": {}}},
    {},
]
_FULL = {"code": "token_limit_exceeded", "message": "Enqueued token limit reached."}
_AZURE_FILES = 500


class Batches:
    def __init__(
        self, behaviour: Behaviour, complete: Callable[[Json], tuple[int, Json]], clock: Callable[[], float]
    ) -> None:
        self._behaviour = behaviour
        self._complete = complete
        self._now = clock
        self._chance = random.Random(0)
        self._numbers = count()
        self._imported: set[str] = set()
        self._made_at: dict[str, float] = {}
        self.files: dict[str, bytes] = {}
        self.made: dict[str, Json] = {}
        self.lines: dict[str, int] = {}  # of the batches that were accepted

    def routes(self) -> list[web.RouteDef]:
        return [
            route
            for root in ("/v1", "/openai")
            for route in (
                web.post(f"{root}/files", self._upload),
                web.get(f"{root}/files/{{id}}", self._status),
                web.delete(f"{root}/files/{{id}}", self._delete),
                web.get(f"{root}/files/{{id}}/content", self._content),
                web.post(f"{root}/batches", self._create),
                web.get(f"{root}/batches", self._list),
                web.get(f"{root}/batches/{{id}}", self._retrieve),
            )
        ]

    def _keep(self, content: bytes) -> str:
        self.files[name := f"file-{next(self._numbers)}"] = content
        return name

    async def _upload(self, request: web.Request) -> web.Response:
        field = (await request.post())["file"]
        assert isinstance(field, web.FileField)
        if self._behaviour.deployment and len(self.files) >= _AZURE_FILES:
            return web.json_response(error("Too many files.", "quotaExceeded"), status=400)
        return web.json_response({"id": self._keep(field.file.read()), "object": "file"})

    async def _status(self, request: web.Request) -> web.Response:
        """On Azure a file is pending when it is first looked at."""
        name = request.match_info["id"]
        status = "processed" if name in self._imported else "pending"
        self._imported.add(name)
        return web.json_response({"id": name, "object": "file", "status": status})

    async def _delete(self, request: web.Request) -> web.Response:
        return web.json_response({"deleted": self.files.pop(request.match_info["id"], None) is not None})

    async def _content(self, request: web.Request) -> web.Response:
        return web.Response(body=self.files[request.match_info["id"]])

    async def _create(self, request: web.Request) -> web.Response:
        file_id, deployment = (await request.json())["input_file_id"], self._behaviour.deployment
        lines = [json.loads(line) for line in self.files[file_id].splitlines()]
        queued = sum(size for name, size in self.lines.items() if self._state(name)["status"] == "in_progress")
        full = queued + len(lines) > (self._behaviour.batch_queue or 10**9)
        if deployment and (full or file_id not in self._imported):
            return web.json_response({"error": _FULL} if full else error("Not yet imported.", "invalid"), status=400)
        batch: Json = {"id": f"batch-{len(self.made)}", "input_file_id": file_id, "status": "failed"}
        if full:
            batch["errors"] = {"data": [_FULL]}
        elif deployment and any(line["body"]["model"] != deployment for line in lines):
            batch["errors"] = {"data": [{"code": "model_not_found", "message": "There is no such deployment."}]}
        else:
            batch |= {"status": "completed", **self._results(lines)}
            self.lines[batch["id"]] = len(lines)
        self.made[batch["id"]] = batch
        self._made_at[batch["id"]] = self._now()
        return web.json_response(batch | {"status": "validating"})

    def _results(self, lines: list[Json]) -> Json:
        """In any order. A line that meets a fault has expired, has an empty result, or is in neither file."""
        self._chance.shuffle(lines)
        files: dict[str, list[Json]] = {"output_file_id": [], "error_file_id": []}
        for line in lines:
            result = {"custom_id": line["custom_id"], "error": None}
            if self._chance.random() < self._behaviour.fault_rate:
                if fault := self._chance.choice(_FAULTS):
                    files["error_file_id"].append(result | fault)
                continue
            status, body = self._complete(line["body"])
            result |= {"response": {"status_code": status, "body": body}} if status else {"error": body}
            files["output_file_id" if status == 200 else "error_file_id"].append(result)
        return {
            name: self._keep("\n".join(map(json.dumps, rows)).encode()) if rows else None
            for name, rows in files.items()
        }

    async def _list(self, _: web.Request) -> web.Response:
        return web.json_response({"data": list(map(self._state, self.made)), "has_more": False})

    async def _retrieve(self, request: web.Request) -> web.Response:
        if request.match_info["id"] not in self.made:
            return web.json_response(error("No such batch.", "not_found"), status=404)
        return web.json_response(self._state(request.match_info["id"]))

    def _state(self, batch_id: str) -> Json:
        waiting = batch_id in self.lines and self._now() < self._made_at[batch_id] + self._behaviour.batch_seconds
        return self.made[batch_id] | ({"status": "in_progress"} if waiting else {})
