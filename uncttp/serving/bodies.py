"""From the body of a request to its texts."""

import json

import msgspec
from msgspec import Struct

from uncttp.data.checking import Invalid, instance_of
from uncttp.data.sheet import blank
from uncttp.data.task import Instance, Task
from uncttp.messages import visible
from uncttp.serving.admission import Refusal


class _OfTexts(Struct, forbid_unknown_fields=True):
    texts: list[str | None]


class _OfFields(Struct, forbid_unknown_fields=True):
    texts: list[dict[str, object]]


def example_for(task: Task) -> dict[str, object]:
    return {"texts": [dict.fromkeys(task.fields, "A text.") or "A text."]}


def texts_in(body: bytes, task: Task, most: int) -> list[Instance | None]:
    """None for an empty one, which gets no label."""
    kind: type[_OfTexts | _OfFields] = _OfFields if task.fields else _OfTexts
    try:
        texts = msgspec.convert(json.loads(body), kind).texts  # this parser lets a broken text be named
    except (ValueError, RecursionError) as error:
        causes = {UnicodeDecodeError: "it is not in UTF-8", RecursionError: "it is nested too deeply"}
        cause = causes.get(type(error)) or visible(str(error)[:200]).replace("`", "'")
        example = json.dumps(example_for(task))
        raise Refusal(400, f"The body must be JSON, in the form {example}. The cause: {cause}.") from None
    if len(texts) > most:
        raise Refusal(413, f"A request may have {most:,} texts, and this has {len(texts):,}. Send them in parts.")
    return [_instance(at, text, task) for at, text in enumerate(texts)]


def _instance(at: int, text: str | dict[str, object] | None, task: Task) -> Instance | None:
    if isinstance(text, dict):
        for name in task.fields:
            if name not in text or not isinstance(text[name], str | None):
                raise Refusal(400, f"texts[{at}] needs a string or null as '{name}'. Other fields are passed over.")
    cells = [text[name] for name in task.fields] if isinstance(text, dict) else [text]
    try:
        return None if all(map(blank, cells)) else instance_of(at, cells, task)
    except Invalid as problem:
        raise Refusal(400, f"In texts[{at}], {problem}.") from None
