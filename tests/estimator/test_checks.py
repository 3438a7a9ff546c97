"""scikit-learn's own checks of an estimator.

They feed it rows of numbers, so they pass over one that declares that it takes strings. Here each row is written out as
a text first. All else that they give, such as the labels and the parameters, reaches `TextClassifier` as it is.
"""

import numpy as np
import pytest
from scipy import sparse
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import estimator_checks_generator

from uncttp import TextClassifier

NOT_FOR_TEXT = {
    "check_n_features_in": "texts have no number of features",
    "check_n_features_in_after_fitting": "texts have no number of features",
    "check_estimators_empty_data_messages": "it wants a message about rows with no features",
    "check_fit1d": "a list of texts has one dimension, which it wants refused",
    "check_fit2d_predict1d": "a list of texts has one dimension, which it wants refused",
    "check_complex_data": "it wants a message about complex numbers, where any number is refused",
    "check_array_api_input": "the array API has no strings",
    "check_classifiers_multilabel_output_format_decision_function": "there is no decision_function",
}


def written_out(rows):
    """Each number gives words for the ranges that it is in. What is no table of real numbers goes on as it is."""
    if sparse.issparse(rows) or (table := np.asarray(rows)).ndim != 2 or table.dtype.kind == "c":
        return rows

    def words(column, value):
        if not isinstance(value, int | float) or not np.isfinite(value):
            return None
        return " ".join(f"{chr(97 + column % 26)}{size}x{int(value * size // 1 + 500)}" for size in (1, 2, 4, 64))

    cells = [[words(*cell) for cell in enumerate(row)] for row in table.tolist()]
    return [np.nan if None in row else " ".join(row) for row in cells]


class OnNumbers(TextClassifier):
    """It counts the columns itself, as several checks of other things also try a wrong number of them."""

    def fit(self, X, y):
        super().fit(written_out(X), y)
        self._columns = np.asarray(X).shape[1:]
        return self

    def _texts(self, X):
        if np.asarray(X).shape[1:] != getattr(self, "_columns", np.asarray(X).shape[1:]):
            raise ValueError("The number of columns has changed.")
        return written_out(X)

    def predict(self, X):
        return super().predict(self._texts(X))

    def predict_proba(self, X):
        return super().predict_proba(self._texts(X))

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.one_d_array = True, False
        return tags


def name_of(check):
    return getattr(check, "func", check).__name__


CHECKS = [check for _, check in estimator_checks_generator(OnNumbers(methods="tfidf"))]


def test_the_checks_that_are_left_out_exist_and_are_few():
    assert set(NOT_FOR_TEXT) <= set(map(name_of, CHECKS)) and len(CHECKS) - len(NOT_FOR_TEXT) >= 50


def test_it_declares_that_it_takes_strings():
    tags = get_tags(TextClassifier())
    assert tags.input_tags.string and not tags.input_tags.two_d_array and tags.estimator_type == "classifier"


@pytest.mark.parametrize("check", [one for one in CHECKS if name_of(one) not in NOT_FOR_TEXT], ids=name_of)
def test_a_check_passes(check):
    check(OnNumbers(methods="tfidf"))
