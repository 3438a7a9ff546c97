"""Flags, made from the option values that declare them."""

import inspect
from collections.abc import Callable, Collection
from typing import Annotated, Any, TypeVar, get_args, get_origin, get_type_hints

import typer
from msgspec import NODEFAULT, Meta, Struct
from msgspec.structs import fields

from uncttp.runs.settings import COMMA_SEPARATED

F = TypeVar("F", bound=Callable[..., None])

RunPath = Annotated[str, typer.Argument(metavar="DIR", help="A run's folder.")]
DryRun = Annotated[
    bool, typer.Option("--dry-run", help="Send nothing: give calls, tokens, cost and time.", rich_help_panel="Cost")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the summary alone on stdout, as JSON.")]

_SWITCHED_BOTH_WAYS = ("batch",)  # a run remembers it, so it must be possible to turn off


def with_flags(*kinds: type[Struct], without: Collection[str] = ()) -> Callable[[F], F]:
    """Give a command that ends in `**given` a flag for each field. One that is not given arrives as None."""

    def decorate(command: F) -> F:
        signature = inspect.signature(command)
        own = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
        added = [
            _flag(field.name, get_type_hints(kind, include_extras=True)[field.name], field.default)
            for kind in kinds
            for field in fields(kind)
            if field.name not in without and field.name not in signature.parameters
        ]
        command.__signature__ = signature.replace(parameters=own + added)  # type: ignore[attr-defined]
        command.__annotations__ = {parameter.name: parameter.annotation for parameter in own + added}
        return command

    return decorate


def _flag(name: str, hint: Any, default: Any) -> inspect.Parameter:
    kind, meta = get_args(hint)[0], hint.__metadata__[-1]
    assert isinstance(meta, Meta)
    flag = "--" + name.replace("_", "-")
    shown = default is not NODEFAULT and default not in (None, ()) and kind is not bool
    repeated = get_origin(kind) is tuple and name not in COMMA_SEPARATED
    option = typer.Option(
        f"{flag}/--no-{name}" if name in _SWITCHED_BOTH_WAYS else flag,
        help=f"{meta.description} Default: {default[0] if isinstance(default, tuple) else default}."
        if shown
        else meta.description,
        rich_help_panel=meta.title,
        envvar=f"UNCTTP_{name.upper()}",
        show_envvar=False,
        show_default=False,
        metavar=None if kind is bool else "N" if "int" in str(kind) or "float" in str(kind) else "TEXT",
    )
    # Values stay strings here. They are converted and checked in one place, for keywords and TOML too.
    parsed = bool | None if kind is bool else list[str] | None if repeated else str | None
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[parsed, option])
