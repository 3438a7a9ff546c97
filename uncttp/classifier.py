"""`uncttp.Classifier`: what a fit saved, for a service or a notebook."""

import logging
import os
import weakref
from collections.abc import Iterable, Sequence, Sized
from typing import TYPE_CHECKING, Any, Self, Unpack

from msgspec.structs import replace

from uncttp.data.label_types import value_of
from uncttp.data.options import DataOptions
from uncttp.data.rows import read_rows
from uncttp.data.task import Instance
from uncttp.engine.options import ModelOptions
from uncttp.errors import InputError, Stopped
from uncttp.files import anchored
from uncttp.keywords import ClassifierKeywords, StrPath
from uncttp.steps.spec import LabellingOptions, RunSpec, options_of
from uncttp.threads import blocking, in_background, in_thread, on_own_loop

if TYPE_CHECKING:  # numpy is slow to import, and a probe needs none
    import numpy as np
    from numpy.typing import NDArray

    from uncttp.predicting.loaded import Loaded
    from uncttp.predicting.session import Outcome, Session

log = logging.getLogger(__name__)

_NOT_FOR_A_LIST = {*DataOptions.__struct_fields__, "batch", "pay_again"} - {"text_column"}
OPTIONS = options_of(ModelOptions, DataOptions, LabellingOptions, without=_NOT_FOR_A_LIST)


class Classifier:
    """Made by `Classifier.load`. It keeps its model, connections and limits until it is closed.

    Any number of threads and event loops may share one. Texts are strings or dicts, in a list or a frame. Labels
    are strings, unless those that it was fitted on were booleans or numbers. Several are a list.
    It can be pickled, and takes neither its connections nor any key along.
    """

    labels: tuple[Any, ...]  # in the order of the columns of `predict_proba`
    method: str

    def __init__(self, loaded: "Loaded", spec: RunSpec) -> None:
        task = loaded.saved.task
        self.labels, self.method = tuple(value_of(label, task) for label in task.labels), loaded.saved.method
        self._loaded_by: int | None = os.getpid()
        self._loaded, self._spec = loaded, spec
        self._by_process: dict[int, Session] = {}  # a forked child opens its own
        weakref.finalize(self, _close_later, self._by_process).atexit = False

    @classmethod
    def load(cls, path: StrPath, **options: Unpack[ClassifierKeywords]) -> Self:
        """`path` is a fit's folder or an example file. `max_cost` holds for all the calls of this object."""
        from uncttp.predicting.loaded import Loaded

        spec = RunSpec.parse(OPTIONS, options)
        if spec.call.dry_run:
            raise InputError("A Classifier has no dry run. uncttp.predict has one.")
        return cls(Loaded(anchored(path), spec), spec)

    async def apredict(self, texts: Iterable[Any]) -> list[Any]:
        """A label for each text, or None where it is empty or rejected, or the model named no label."""
        return [row["label"] for row in await self.aassess(texts)]

    async def aassess(self, texts: Iterable[Any]) -> list[dict[str, Any]]:
        """For each text, its `label`, `confidence`, `review` and `novelty`, as in a file of predictions."""
        return [self._loaded.assessment(one.verdict) for one in await on_own_loop(self._labelled(texts))]

    async def apredict_proba(self, texts: Iterable[Any]) -> "NDArray[np.float64]":
        """A row for each text, with a column for each of `labels`. The row of a text with no label is NaN.

        Where a text may have several labels, each has a probability of its own, and a row need not add up to 1.
        """
        import numpy as np

        rows = [one.probabilities for one in await on_own_loop(self._labelled(texts))]
        shares = np.array(rows, np.float64).reshape(len(rows), len(self.labels))
        return shares if self._loaded.saved.pipeline.sets else shares / shares.sum(axis=1, keepdims=True)

    async def aclose(self) -> None:
        """Let go of the model. A later call opens it again."""
        if session := self._by_process.get(os.getpid()):
            await on_own_loop(session.aclose())

    predict, predict_proba = blocking(apredict), blocking(apredict_proba)
    assess, close = blocking(aassess), blocking(aclose)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    def __repr__(self) -> str:
        return f"Classifier(method={self.method!r}, labels={len(self.labels)})"

    def __reduce__(self) -> tuple[Any, ...]:
        from uncttp.predicting import pickling

        return Classifier._restored, (pickling.state_of(self._loaded, self._spec),)

    @staticmethod
    def _restored(state: dict[str, Any]) -> "Classifier":
        """Pickles name this method, so it may never be renamed. cloudpickle would copy a class method's code."""
        from uncttp.predicting import pickling

        copied = Classifier(*pickling.restored(state, OPTIONS))
        copied._loaded_by = None
        return copied

    async def _labelled(self, texts: Iterable[Any]) -> "list[Outcome]":
        import numpy as np

        from uncttp.predicting.loaded import Verdict
        from uncttp.predicting.session import Outcome

        if isinstance(texts, str | bytes | os.PathLike):
            raise InputError("Give a list of texts, also for one. For a file, there is uncttp.predict.")
        rows = read_rows(texts, (), self._spec.reading, self._loaded.saved.task)
        found = [] if isinstance(texts, Sized) and not len(texts) else await in_thread(lambda: list(rows))
        outcomes = await self._outcomes([row.instance for row in found if not row.problem])
        if cut := sum(one.cut for one in outcomes):
            log.warning("%d text(s) were too long for the language model, which read only their beginning.", cut)
        blank, usable = Outcome(Verdict(), np.full(len(self.labels), np.nan, np.float32), False), iter(outcomes)
        return [blank if row.problem else next(usable) for row in found]

    async def _outcomes(self, texts: Sequence[Instance]) -> "list[Outcome]":
        """Processes and copies cannot share a count of what is spent, so the cap is all the first one's own."""
        from uncttp.predicting.session import Outcome, Pace, Session

        loaded, process = self._loaded, os.getpid()
        may_not_spend = process != self._loaded_by and loaded.model.cap is not None
        if process not in self._by_process:
            if may_not_spend:
                loaded.model = replace(loaded.model, max_cost=0.0)
            self._by_process[process] = Session(loaded, Pace())
        found = await self._by_process[process].labelled(texts)
        error = next((one for one in found if isinstance(one, Exception)), None)
        if may_not_spend and isinstance(error, Stopped):
            raise Stopped(
                "This Classifier has a `max_cost`, which holds where it was loaded, so it pays for nothing in a forked "
                f"process or as a pickled copy. Load it there, with that process's share of the cap. ({error})"
            ) from error
        if error:
            raise error
        return [one for one in found if isinstance(one, Outcome)]


def _close_later(by_process: "dict[int, Session]") -> None:
    if session := by_process.get(os.getpid()):
        in_background(session.aclose())
