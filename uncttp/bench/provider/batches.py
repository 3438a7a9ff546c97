"""The Files and Batch API."""

import json
import random
from collections.abc import Callable
from time import monotonic

from aiohttp import web

from uncttp.bench.provider.behaviour import Behaviour
from uncttp.bench.provider.chat import Json, error

_FAULTS: list[Json] = [
    {"response": None, "error": {"code": "batch_expired"}},
    {"response": {"status_code": 0, "body": {}}},
    {},
]


class Batches:
    def __init__(self, behaviour: Behaviour, complete: Callable[[Json], tuple[int, Json]]) -> None:
        self._behaviour = behaviour
        self._complete = complete
        self._chance = random.Random(0)
        self._files: dict[str, bytes] = {}
        self._done_at: dict[str, float] = {}
        self.made: dict[str, Json] = {}

    def routes(self) -> list[web.RouteDef]:
        return [
            web.post("/v1/files", self._upload),
            web.get("/v1/files/{id}/content", self._content),
            web.post("/v1/batches", self._create),
            web.get("/v1/batches", self._list),
            web.get("/v1/batches/{id}", self._retrieve),
        ]

    def _keep(self, content: bytes) -> str:
        self._files[name := f"file-{len(self._files)}"] = content
        return name

    async def _upload(self, request: web.Request) -> web.Response:
        field = (await request.post())["file"]
        assert isinstance(field, web.FileField)
        return web.json_response({"id": self._keep(field.file.read()), "object": "file"})

    async def _content(self, request: web.Request) -> web.Response:
        return web.Response(body=self._files[request.match_info["id"]])

    async def _create(self, request: web.Request) -> web.Response:
        file_id = (await request.json())["input_file_id"]
        lines = [json.loads(line) for line in self._files[file_id].splitlines()]
        batch: Json = {"id": f"batch-{len(self.made)}", "input_file_id": file_id, "status": "completed"}
        if len(lines) > (self._behaviour.batch_queue or 50_000):
            full = {"code": "token_limit_exceeded", "message": "Enqueued token limit reached."}
            batch |= {"status": "failed", "errors": {"data": [full]}}
        else:
            batch |= self._results(lines)
        self.made[batch["id"]] = batch
        self._done_at[batch["id"]] = monotonic()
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
            result["response"] = {"status_code": status, "body": body}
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
        waiting = monotonic() < self._done_at[batch_id] + self._behaviour.batch_seconds
        return self.made[batch_id] | ({"status": "in_progress"} if waiting else {})
