"""Keeping keys out of an estimator's pickle, though its parameters may hold them."""

from collections.abc import Mapping
from typing import Any

import msgspec

from uncttp.engine.credentials import HIDDEN
from uncttp.engine.options import ModelOptions
from uncttp.errors import InputError
from uncttp.files import digest
from uncttp.messages import variable
from uncttp.steps.spec import RunSpec, options_of

_MAY_HOLD_A_KEY = ("header", "base_url", "extra_body")
_OPTIONS = options_of(ModelOptions)


def without_keys(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """With a mark in place of each value that a fit's folder would not store as it is."""
    given = [name for name in _MAY_HOLD_A_KEY if parameters.get(name) is not None and not _is_a_mark(parameters[name])]
    return {**parameters, **{name: _storable(name, parameters[name]) for name in given}}


def _storable(name: str, value: Any) -> Any:
    try:
        model = RunSpec.parse(_OPTIONS, {name: value}, environment=False).model
        is_hidden = HIDDEN in str(getattr(model.storable(), name))
    except (InputError, msgspec.DecodeError):  # no fit would take it
        return _mark("")
    has_a_login = any(sign in url for url in model.base_url for sign in "@?")
    return _mark(getattr(model, name)) if is_hidden or has_a_login or model.header else value


def with_keys(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """The environment is to supply what was marked, as it must in the workers of `n_jobs`."""
    marked = [name for name in _MAY_HOLD_A_KEY if _is_a_mark(parameters.get(name))]
    for name in marked:
        if _mark(getattr(RunSpec.parse(_OPTIONS, {}).model, name)) != parameters[name]:
            raise InputError(
                f"This estimator has been pickled, as with `n_jobs`, and `{name}` was left out because it may hold a "
                f"key. Put its value in {variable(name)}, or give it again with set_params."
            )
    return {name: value for name, value in parameters.items() if name not in marked}


def _mark(value: object) -> str:
    return f"{HIDDEN}-{digest(value)}]"


def _is_a_mark(value: object) -> bool:
    return isinstance(value, str) and value.startswith(HIDDEN)
