"""`uncttp.TextClassifier`: a fit, as a scikit-learn estimator."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self, Unpack

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from uncttp import classifier
from uncttp.commands import fit
from uncttp.commands.command import start
from uncttp.data.label_sets import NO_SEPARATOR, given_separator
from uncttp.data.options import DataOptions
from uncttp.data.sources import Source
from uncttp.errors import InputError
from uncttp.estimating import texts
from uncttp.estimating.quiet import collected_warnings
from uncttp.estimating.secrets import guarded, with_keys
from uncttp.estimating.targets import Targets, targets_of
from uncttp.estimating.untested_fit import fit_untested
from uncttp.files import scratch_folder
from uncttp.keywords import FitKeywords
from uncttp.steps.spec import RunSpec
from uncttp.threads import blocking

_LABEL, _GROUP = "label of y", "group of X"  # columns of the rows that are fitted on, beside the user's own
_IN_NO_NAME = "\t"  # so it can stand between any labels


class _BadValue(InputError, ValueError):
    """scikit-learn and its users expect the second."""


class TextClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Finds the best way to label texts, as `uncttp.fit` does, and takes its keywords. None is a keyword's default.

    It holds out no test, and writes no folder. X is a list, an array, a Series or a frame of texts. y has a class for
    each, or a column of 0 and 1 for each label. After a fit, `method_` is the method that was chosen, `notes_` has the
    warnings, and `classifier_` is the `uncttp.Classifier`.
    """

    def __init__(
        self, *, unlabelled_texts: Source | None = None, progress: bool = False, **options: Unpack[FitKeywords]
    ) -> None:
        if unknown := sorted(options.keys() - fit.OPTIONS):
            raise TypeError(f"TextClassifier takes no keyword '{unknown[0]}'.")
        self.unlabelled_texts, self.progress = unlabelled_texts, progress
        for name in fit.OPTIONS:
            setattr(self, name, options.get(name))

    def fit(self, X: Any, y: Any) -> Self:
        with _as_value_errors(), collected_warnings() as notes:
            options = with_keys({name: getattr(self, name) for name in fit.OPTIONS})
            spec, invocation = start(fit.OPTIONS, options, None, self.progress)
            targets, on_the_rows = _with_rows(spec, X, y, self.unlabelled_texts)
            for_labelling = {name: options.get(name) for name in classifier.OPTIONS.keys() - {"text_column"}}
            with scratch_folder() as folder:
                task = blocking(fit_untested)(on_the_rows, folder, invocation, targets.places_in)
                fitted = classifier.Classifier.load(folder, **for_labelling)
        self.classifier_, self.method_, self.notes_, self.classes_ = fitted, fitted.method, notes, targets.classes
        self._targets, self._places, self._reading = targets, targets.places_in(task), spec.reading
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """A text that gets no label, as an empty one does, has the commonest class, or none in an indicator matrix."""
        rows, targets = self._rows(X), self._targets
        names = [None if place is None else self.classifier_.labels[place] for place in self._places]
        said = self.classifier_.predict(rows)
        if targets.indicator is not None:
            held = [[name in (labels or ()) for name in names] for labels in said]
            return np.array(held, targets.indicator).reshape(len(rows), len(names))
        codes = {name: code for code, name in enumerate(names)} | {None: int(targets.shares.argmax())}
        return self.classes_[np.array([codes[label] for label in said], np.intp)]

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """With a column for each of `classes_`. A text that gets no label has the classes' shares of the rows."""
        rows = self._rows(X)
        found = self.classifier_.predict_proba(rows)
        ordered = np.column_stack([np.zeros(len(rows)) if at is None else found[:, at] for at in self._places])
        return np.where(np.isnan(ordered), self._targets.shares, ordered)

    def _rows(self, X: Any) -> list[dict[str, Any]]:
        check_is_fitted(self)
        with _as_value_errors():
            return texts.rows_of(X, self._reading.text_column, self._reading.group_column)

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, guarded(name, value))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.one_d_array = tags.classifier_tags.multi_label = True
        tags.input_tags.two_d_array = False  # as scikit-learn means it: of numbers
        return tags


def _with_every_keyword(signature: inspect.Signature) -> inspect.Signature:
    """scikit-learn finds an estimator's parameters in its signature."""
    *own, _ = signature.parameters.values()
    declared = [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None) for name in fit.OPTIONS]
    return signature.replace(parameters=[*own, *declared])


TextClassifier.__init__.__signature__ = _with_every_keyword(inspect.signature(TextClassifier.__init__))  # type: ignore[attr-defined]


def _with_rows(spec: RunSpec, X: Any, y: Any, unlabelled: Source | None) -> tuple[Targets, RunSpec]:
    """The options for a fit on X and y, in which nothing about the columns or the labels is left to a guess."""
    given = spec.reading
    if spec.call.dry_run:
        raise InputError("A TextClassifier has no dry run. uncttp.fit has one.")
    if given_separator(given):
        raise InputError(
            "A TextClassifier takes no `label_separator`. For several labels to a text, give y a column for each "
            "label, as MultiLabelBinarizer does."
        )
    rows = texts.rows_of(X, given.text_column, given.group_column)
    targets, labels = targets_of(y, given.labels)
    if len(rows) != len(labels):
        raise InputError(f"X has {len(rows):,} texts, and y has {len(labels):,} labels.")
    groups = texts.groups_of(X, given.group_column) if given.group_column else [None] * len(rows)
    has_sets = targets.indicator is not None
    reading = DataOptions(
        task=given.task,
        labels=() if has_sets else given.labels,
        text_column=tuple(rows[0]),
        label_column=_LABEL,
        label_separator=_IN_NO_NAME if has_sets else NO_SEPARATOR,
        group_column=given.group_column and _GROUP,
        encoding=given.encoding,  # this and the next are for a file of unlabelled texts
        text_in_each=given.text_in_each,
        skip_invalid=given.skip_invalid,
    )
    kind, _, label = spec.own.metric.partition(":")
    own = replace(spec.own, metric=f"{kind}:{targets.name_of(label)}") if label else spec.own
    columns = zip(rows, labels, groups, strict=True)
    train = [row | {_LABEL: label, _GROUP: group} for row, label, group in columns if not texts.is_empty(row)]
    return targets, replace(spec, reading=reading, own=own).on(train=train, unlabelled=unlabelled)


@contextmanager
def _as_value_errors() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise _BadValue(str(error)) from None
