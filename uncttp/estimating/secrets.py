"""Keeping keys out of an estimator's pickle and out of its printed form, though its parameters may hold them."""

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


class _Guarded:
    """It is shown and pickled as its mark. scikit-learn prints parameters wherever it shows an estimator."""

    def __init__(self, value: object, mark: str) -> None:
        self.value, self._mark = value, mark

    def __repr__(self) -> str:
        return self._mark

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (self._mark,)

    def __deepcopy__(self, _: object) -> "_Guarded":
        return self


def guarded(name: str, value: Any) -> Any:
    """A parameter as it is, unless a fit's folder would not store it so."""
    if name not in _MAY_HOLD_A_KEY or not isinstance(value, str | list | tuple | Mapping) or _is_a_mark(value):
        return value
    try:
        model = RunSpec.parse(_OPTIONS, {name: value}, environment=False).model
        is_hidden = HIDDEN in str(getattr(model.storable(), name))
    except (InputError, msgspec.DecodeError):  # the fit will say what is wrong with it
        return _Guarded(value, _mark(""))
    has_a_login = any(sign in url for url in model.base_url for sign in "@?")
    return _Guarded(value, _mark(getattr(model, name))) if is_hidden or has_a_login or model.header else value


def with_keys(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """The environment is to supply what was marked, as it must in the workers of `n_jobs`."""
    marked = [name for name in _MAY_HOLD_A_KEY if _is_a_mark(parameters.get(name))]
    for name in marked:
        if _mark(getattr(RunSpec.parse(_OPTIONS, {}).model, name)) != parameters[name]:
            raise InputError(
                f"This estimator has been pickled, as with `n_jobs`, and `{name}` was left out because it may hold a "
                f"key. Put its value in {variable(name)}, or give it again with set_params."
            )
    kept = {name: value for name, value in parameters.items() if name not in marked}
    return {name: value.value if isinstance(value, _Guarded) else value for name, value in kept.items()}


def _mark(value: object) -> str:
    return f"{HIDDEN}-{digest(value)}]"


def _is_a_mark(value: object) -> bool:
    return isinstance(value, str) and value.startswith(HIDDEN)
