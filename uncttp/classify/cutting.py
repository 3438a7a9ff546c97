"""A text that is too long for the model is asked about again, with less and less of it, until its prompt fits."""

import re

from msgspec.structs import replace

from uncttp.classify.prompt import Case
from uncttp.engine.engine import Replies, trouble

_SHORTEST = 500  # characters; if so few do not fit, the rest of the prompt is what is too long
_SIZES = re.compile(r"too long: (\d+) tokens, in a context of (\d+)")  # a local model's reason


def may_be_cut(case: Case) -> bool:
    return (case.kept or len(case.text.text)) > _SHORTEST


def shorter(case: Case, replies: Replies) -> Case | None:
    """None if its prompt fitted, or never will. An API does not say by how much it was too long."""
    reason = trouble(replies)[0]
    if not (reason and reason.startswith("too long") and may_be_cut(case)):
        return None
    sizes = _SIZES.match(reason)
    share = 0.9 * int(sizes[2]) / int(sizes[1]) if sizes else 0.6
    return replace(case, kept=max(int(share * (case.kept or len(case.text.text))), _SHORTEST))
