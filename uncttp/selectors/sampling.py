"""Examples by how many of a text's samples were right."""

from uncttp.selectors.method import Contender, Materials, Method
from uncttp.selectors.pool import from_members


def _method(name: str, how_often: str, part: slice, *, contest: bool = False) -> Method:
    """`part` is of the counts from none to all."""

    def contender(given: Materials, right: int) -> Contender:
        members = given.pool.where(lambda candidate: candidate.samples_right == right)
        return Contender(f"sampling-{right}", from_members(members), f"{right}/{given.probing.samples}")

    return Method(
        name=name,
        description=f"It shows examples whose samples were {how_often} right.",
        needs=("samples",),
        contenders=lambda given: [contender(given, right) for right in range(given.probing.samples + 1)[part]],
        contest=contest,
    )


WRONG = _method("sampling-wrong", "never", slice(1))
RIGHT = _method("sampling-right", "always", slice(-1, None))
UNCERTAIN = _method("sampling-uncertain", "sometimes", slice(1, -1), contest=True)
