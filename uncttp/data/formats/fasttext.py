"""fastText's files: a text on each line, in which a word that begins with __label__ is a label."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from uncttp.data.options import DataOptions
from uncttp.data.sheet import PAIR, Cells, Changes, Ragged, Sheet, names_a_column

NAME = "fastText"
_PREFIX = "__label__"
_LABEL = re.compile(rf"(?<!\S){_PREFIX}(\S+)[ \t]*")
_COMMENTS = re.compile(r"(?<!\S)__comment__.*")  # doccano puts them after the text


def recognises(head: Sequence[str], suffix: str, options: DataOptions) -> bool:
    """A table may spell its labels in the same way, and a text may mention one."""
    lines = [line for line in head if line.strip()]
    if options.delimiter or options.no_header or not lines:
        return False
    if suffix in (".csv", ".tsv"):
        first = _LABEL.match(lines[0])
        return bool(first and not re.search(r'[,;|"].', first[1]))
    if not _LABEL.search(lines[0]) and names_a_column(re.split(r"[,;|\t]", lines[0]), options):
        return False
    return any(map(_LABEL.match, lines)) or all(map(_LABEL.search, lines))


def read(lines: Iterable[str], labelled: bool) -> Sheet:
    left_out = Counter[str]()

    def rows() -> Iterator[Cells]:
        for number, line in enumerate(lines, 1):
            labels = _LABEL.findall(line := _COMMENTS.sub("", line))
            if labels or (line.strip() and not labelled):
                yield number, Ragged([_LABEL.sub("", line).strip(), labels], {}, _changes)
            elif line.strip():
                left_out["with no label"] += 1

    return Sheet(list(PAIR), rows(), "line", tool=NAME, label=PAIR.index("label"), left_out=left_out)


def _changes(labels: Sequence[str]) -> Changes:
    """A line with none would be one that is not labelled."""
    return {("label",): " ".join(_PREFIX + label for label in labels)} if labels else {}


def relabelled(line: str, written: str) -> str:
    """The new labels, as `written`, stand where the first of the old ones did."""
    run = re.search(rf"(?<!\S){_PREFIX}\S+([ \t]+{_PREFIX}\S+)*", line)
    assert run
    return line[: run.start()] + written + _LABEL.sub("", line[run.end() :])
