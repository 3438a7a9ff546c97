"""The server's OpenAPI description, with the labels and the limits of the one that is running."""

from typing import Any

from uncttp.data.label_types import value_of
from uncttp.data.task import Task
from uncttp.serving.bodies import example_for
from uncttp.serving.options import ServerOptions

Json = dict[str, Any]

_VERSION = "1"  # of the API
_TYPES = {"text": "string", "boolean": "boolean", "integer": "integer", "float": "number"}
_NOT_ALLOWED = {
    "401": "The server has a token, and it was not sent.",
    "403": "The server has no token, and the request came from a page of another site.",
}


def description(task: Task, options: ServerOptions, *, has_a_token: bool) -> Json:
    refusals = _NOT_ALLOWED | {
        "400": "The body is not of this form. The error names the cause.",
        "408": "The body took too long to arrive.",
        "413": f"The body has over {options.max_body:,} bytes, or over {options.max_texts:,} texts.",
        "415": "The body is compressed.",
        "429": "The queue is full. Try again after the seconds in Retry-After.",
    }
    body = _json("The texts.", _request(task, options), example=example_for(task))
    predictions = _object({"predictions": {"type": "array", "items": _prediction(task)}})
    health = _object({name: {"type": "string"} for name in ("status", "classifier", "method")})
    metrics = {"description": "In the text format of Prometheus.", "content": {"text/plain": {}}}
    predict = _operation("predict", "Label texts.", _json("One for each text, in order.", predictions), refusals)
    checking = _operation("health", "Whether it takes requests.", _json("It does.", health), {})
    checking["responses"]["503"] = _json("It is finishing its requests, and will then stop.", health)
    return {
        "openapi": "3.1.0",
        "info": {"title": "uncttp", "version": _VERSION, "description": "A text classifier."},
        "paths": {
            "/predict": {"post": predict | {"requestBody": body | {"required": True}}},
            "/health": {"get": checking | {"security": []}},
            "/metrics": {"get": _operation("metrics", "Counts, shares and times.", metrics, _NOT_ALLOWED)},
        },
        "components": {"securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
        "security": [{"token": []}] if has_a_token else [],
    }


def _request(task: Task, options: ServerOptions) -> Json:
    part = {"type": ["string", "null"]}
    text = _object(dict.fromkeys(task.fields, part)) if task.fields else part
    texts = {"type": "array", "items": text, "maxItems": options.max_texts}
    return _object({"texts": texts}) | {"additionalProperties": False}


def _prediction(task: Task) -> Json:
    one = {"type": _TYPES[task.label_type], "enum": [value_of(label, task) for label in task.labels]}
    share = {"type": ["number", "null"], "minimum": 0, "maximum": 1}
    prediction = _object(
        {
            "label": {
                "description": "Null if the text is empty, or the model gave no label for it.",
                "anyOf": [{"type": "array", "items": one} if task.separator else one, {"type": "null"}],
            },
            "confidence": share | {"description": "The chance that the label is right."},
            "review": {"type": "boolean", "description": "Whether a person should look at it."},
            "novelty": share | {"description": "How unlike the training texts it is."},
        }
    )
    prediction["properties"]["error"] = {"type": "string", "description": "Why a text that is not empty has no label."}
    return prediction


def _operation(name: str, summary: str, answer: Json, refusals: dict[str, str]) -> Json:
    error = _object({"error": {"type": "string"}})
    responses = {"200": answer} | {status: _json(why, error) for status, why in sorted(refusals.items())}
    return {"operationId": name, "summary": summary, "responses": responses}


def _object(properties: Json) -> Json:
    return {"type": "object", "properties": properties, "required": list(properties)}


def _json(about: str, schema: Json, **more: object) -> Json:
    return {"description": about, "content": {"application/json": {"schema": schema, **more}}}
