"""The calls that real services refuse, in their words."""

from typing import Any

from uncttp.bench.provider.behaviour import Behaviour, Wording

Json = dict[str, Any]


def error(message: str, code: str, kind: str = "invalid_request_error", param: str | None = None) -> Json:
    return {"error": {"message": message, "type": kind, "param": param, "code": code}}


_OF_A_TEXT: dict[Wording, tuple[int, Json]] = {
    "azure": (400, error("The prompt was filtered.", "content_filter", param="prompt")),
    "sglang": (400, {"message": "The input (900 tokens) is longer than the model's context length (512 tokens)."}),
    "deepseek": (400, error("Content Exists Risk", "invalid_request_error")),
    "xai": (403, {"code": "permission-denied", "error": "Content violates usage guidelines."}),
    "gemini": (200, {"choices": [{"index": 0, "finish_reason": "content_filter: PROHIBITED_CONTENT"}]}),
    "flagged": (403, error("This account has been flagged.", "forbidden")),
    "unknown": (422, {"detail": "Nein."}),
    "crash": (500, error("Something went wrong.", "server_error", "server_error")),
    "429": (429, error("The tokens exceed the limit.", "rate_limit_exceeded", "tokens")),
    "line": (0, {"code": "odd", "message": "An odd thing happened."}),  # the error of a batch's line
}


def refusal(body: Json, prompt: str, behaviour: Behaviour) -> tuple[int, Json] | None:
    for name in filter(body.__contains__, (*behaviour.refuses, *["n"] * (behaviour.n == "reject"))):
        return 400, error(f"Unsupported parameter: '{name}'.", "unsupported_parameter", param=name)
    for name in filter(body.__contains__, behaviour.forbids):
        if name == "model":
            return 403, error(f"This project does not have access to model `{body['model']}`.", "forbidden")
        return 403, error(f"You are not allowed to request {name} from this model.", "forbidden")
    if any(name in body for name in behaviour.dislikes):
        return 400, error("Invalid request.", "invalid")
    if body.get("top_logprobs", 0) > behaviour.top_logprobs:
        said = f"Invalid value for 'top_logprobs': must be less than or equal to {behaviour.top_logprobs}."
        return 400, error(said, "invalid_value", param="top_logprobs")
    if behaviour.longest and len(prompt) > behaviour.longest:
        return 400, error("The prompt does not fit.", "context_length_exceeded", param="messages")
    if behaviour.filtered is not None and behaviour.filtered in prompt:
        return _OF_A_TEXT[behaviour.wording]
    return None
