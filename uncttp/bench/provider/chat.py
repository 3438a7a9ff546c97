"""One chat completion, or the error that a real service would give for it."""

import random
from collections.abc import Callable
from typing import Any

from uncttp.bench.provider.behaviour import Behaviour, labels_in

Json = dict[str, Any]
Answer = Callable[[str, int | None], str]  # of a prompt, and of a number that tells its samples apart


def error(message: str, code: str, kind: str = "invalid_request_error", param: str | None = None) -> Json:
    return {"error": {"message": message, "type": kind, "param": param, "code": code}}


def prompt_of(body: Json) -> str:
    return "\n".join(_text(message["content"]) for message in body["messages"])


def _text(content: str | list[Json]) -> str:
    return content if isinstance(content, str) else "".join(part["text"] for part in content)


def cap_of(body: Json) -> int:
    return int(body.get("max_tokens") or body.get("max_completion_tokens") or 16)


def complete(body: Json, behaviour: Behaviour, answer: Answer, chance: random.Random) -> tuple[int, Json]:
    prompt = prompt_of(body)
    for name in (*behaviour.refuses, *["n"] * (behaviour.n == "reject")):
        if name in body:
            return 400, error(f"Unsupported parameter: '{name}'.", "unsupported_parameter", param=name)
    if behaviour.longest and len(prompt) > behaviour.longest:
        return 400, error("The prompt does not fit.", "context_length_exceeded", param="messages")
    if behaviour.filtered and behaviour.filtered in prompt:
        return 400, error("The prompt was filtered.", "content_filter", param="prompt")
    count = body.get("n", 1) if behaviour.n == "honour" else 1
    thinking = behaviour.reasoning_tokens >= cap_of(body)
    choices = []
    for index in range(count):
        draw = body.get("seed", chance.getrandbits(31)) + index if body.get("temperature") else None
        text = answer(prompt, draw)
        choices.append(
            {
                "index": index,
                "message": {"role": "assistant", "content": None if thinking else text},
                "finish_reason": "length" if thinking else "stop",
                "logprobs": _logprobs(text, prompt) if body.get("logprobs") else None,
            }
        )
    read, written = len(prompt) // 4 + behaviour.hidden_tokens, 3 * count
    usage = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
    about = {"id": "chatcmpl-0", "object": "chat.completion", "created": 0, "model": body["model"]}
    return 200, {**about, "choices": choices, "usage": usage}


def _logprobs(text: str, prompt: str) -> Json:
    top = [{"token": label, "logprob": -0.2 if label == text else -1.7} for label in labels_in(prompt)]
    return {"content": [{"token": text, "logprob": -0.2, "top_logprobs": top}]}
