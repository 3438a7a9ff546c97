"""One chat completion. A token is a word or a mark, with the space before it."""

import json
import random
import re
from collections.abc import Callable

from uncttp.bench.provider.behaviour import Behaviour, labels_in
from uncttp.bench.provider.refusals import Json, error, refusal

Answer = Callable[[str, int | None], str]  # of a prompt, and of a number that tells its samples apart

_TOKEN = re.compile(r"\s*(?:[^\W_]+|\S)|\s+")
_FEWEST_BILLED = 3  # tokens of a reply


def prompt_of(body: Json) -> str:
    return "\n".join(_text(message["content"]) for message in body["messages"])


def _text(content: str | list[Json]) -> str:
    return content if isinstance(content, str) else "".join(part["text"] for part in content)


def cap_of(body: Json) -> int:
    return int(body.get("max_tokens") or body.get("max_completion_tokens") or 16)


def complete(body: Json, behaviour: Behaviour, answer: Answer, chance: random.Random) -> tuple[int, Json]:
    prompt = prompt_of(body)
    if refused := refusal(body, prompt, behaviour):
        return refused
    if behaviour.reasoning_tokens >= cap_of(body) and behaviour.at_the_cap == "400":
        return 400, error("Could not finish: max_tokens or model output limit was reached.", "invalid")
    trimmed = behaviour.trims and (body.get("top_p"), body.get("top_k"), body.get("min_p")) != (1, -1, 0)
    choices, written, hidden = [], 0, 0
    for index in range(body.get("n", 1) if behaviour.n == "honour" else 1):
        draw = body.get("seed", chance.getrandbits(31)) + index if body.get("temperature", 1) and not trimmed else None
        text = answer(prompt, chance.getrandbits(31) if behaviour.ignores_temperature else draw)
        choice, tokens = _choice(text, prompt, body, behaviour)
        choices.append({"index": index, **choice})
        written += tokens
        hidden += chance.randint(*behaviour.hidden_reasoning) if behaviour.hidden_reasoning[1] else 0
    read = min(len(prompt) // 4, behaviour.truncates_at or len(prompt)) + behaviour.hidden_tokens
    usage: Json = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written + hidden}
    if behaviour.cached_share:
        usage["prompt_tokens_details"] = {"cached_tokens": int(read * behaviour.cached_share)}
    none = behaviour.reasoning_tokens >= cap_of(body) and behaviour.at_the_cap == "no_choices"
    about = {"id": "chatcmpl-0", "object": "chat.completion", "created": 0, "model": body["model"]}
    return 200, {**about, "choices": None if none else choices, "usage": usage}


def _choice(text: str, prompt: str, body: Json, behaviour: Behaviour) -> tuple[Json, int]:
    """With the tokens that it is billed for."""
    before, after, labels = "", "", None
    if text and "response_format" in body and behaviour.schema == "honour":
        labels = body["response_format"]["json_schema"]["schema"]["properties"]["label"]["enum"]
        before, text, after = '{"label": "', json.dumps(text if text in labels else labels[0])[1:-1], '"}'
    start, end = behaviour.thinking or ("", "")
    thought = [" hm"] * behaviour.reasoning_tokens
    lead = ([start, *thought, end] if behaviour.thinking else thought) + _TOKEN.findall(before)
    tokens = lead + _TOKEN.findall(text + after)
    kept = tokens if behaviour.ignores_cap else tokens[: cap_of(body)]
    choice = {
        "message": {"role": "assistant", "content": "".join(kept[0 if behaviour.thinking else len(thought) :]) or None},
        "finish_reason": "length" if len(kept) < len(tokens) else "stop",
        "logprobs": _logprobs(kept, len(lead), labels or labels_in(prompt), after) if body.get("logprobs") else None,
    }
    return choice, max(len(kept), min(_FEWEST_BILLED, cap_of(body)))


def _logprobs(tokens: list[str], start: int, labels: list[str], after: str) -> Json:
    """From `start` on, each token that would lead to another label is an alternative."""
    spelt, content = [_TOKEN.findall(label + after) for label in labels], []
    for index, token in enumerate(tokens):
        said = tokens[start:index]
        others = {one[len(said)] for one in spelt if index >= start and one[:-1][: len(said)] == said} - {token}
        top = [{"token": token, "logprob": -0.2}, *({"token": other, "logprob": -1.7} for other in sorted(others))]
        content.append({"token": token, "logprob": -0.2, "top_logprobs": top})
    return {"content": content}
