"""What the pipelines of one task share while they label texts."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from uncttp.classify.retrieval import Found, Retrieval, Retriever
from uncttp.data.task import Instance
from uncttp.probing.candidate import Candidate
from uncttp.probing.prompts import Prompter
from uncttp.stats.codebook import Codebook


@dataclass
class Context:
    prompter: Prompter
    cache: Path
    rough: bool = False  # for a dry run, which should build no index and load no model
    serving: bool = False  # it labels new texts, which come once. Others come again, so what is found out is kept.
    groups: Mapping[int, Hashable] = field(default_factory=dict)  # of the candidates for examples, by their ids
    cuts: bool = False  # a text that is too long for the model is cut to fit, where it would else get no label
    on_disk: bool = True  # whether what retrieval finds out about a text may be cached
    _retrievers: dict[Hashable, Retriever] = field(default_factory=dict, init=False)
    _found: dict[Hashable, dict[Hashable, Found]] = field(default_factory=dict, init=False)

    @cached_property
    def codebook(self) -> Codebook:
        return Codebook(self.prompter.task)

    def retrieved(
        self, candidates: Sequence[Candidate], retrieval: Retrieval, texts: Sequence[Instance]
    ) -> list[Found]:
        """Prompts that differ only in the order of their examples share the work, and those of any size an index."""
        index = id(candidates), retrieval.way, retrieval.embedding_model
        if index not in self._retrievers:
            cache = self.cache if self.on_disk else None
            self._retrievers[index] = Retriever(candidates, retrieval, cache, self.groups, self.rough)
        known = {} if self.serving else self._found.setdefault((index, retrieval.count), {})
        new = {(one.text, one.group): one for one in texts if (one.text, one.group) not in known}
        known.update(zip(new, self._retrievers[index].find(list(new.values()), retrieval.count), strict=True))
        return [known[one.text, one.group] for one in texts]
