"""Flags, made from the options that `RunSpec` declares."""

import inspect
import re
from collections.abc import Callable, Collection
from typing import Annotated, Any, TypeVar, get_args

import typer
from msgspec.structs import FieldInfo
from typer.core import TyperCommand, TyperGroup, TyperOption

from uncttp.messages import flag, variable
from uncttp.runs.spec import COMMA_SEPARATED, COMMANDS, is_list

F = TypeVar("F", bound=Callable[..., None])

RunPath = Annotated[str, typer.Argument(metavar="DIR", help="A run's folder.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the summary alone on stdout, as JSON.")]

_SWITCHED_BOTH_WAYS = ("batch",)  # a run remembers it, so it must be possible to turn off


class _PlainSwitches:
    """Typer would show a switch's type in the help, also for those that it adds itself."""

    def get_params(self, ctx: Any) -> Any:
        params = super().get_params(ctx)  # type: ignore[misc]
        for param in params:
            if isinstance(param, TyperOption) and param.is_flag:
                param.metavar = ""
        return params


class Group(_PlainSwitches, TyperGroup):
    pass


class Command(_PlainSwitches, TyperCommand):
    """Every flag can be set in the environment. `RunSpec` reads the variables of those that it declares."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for param in self.params:
            if isinstance(param, TyperOption) and param.allow_from_autoenv:
                param.envvar, param.show_envvar = variable(param.opts[0].removeprefix("--").replace("-", "_")), False


def with_flags(name: str, *, without: Collection[str] = (), **helps: str) -> Callable[[F], F]:
    """Give a command that ends in `**given` a flag for each of its options. One that is not given arrives as None."""

    def decorate(command: F) -> F:
        signature = inspect.signature(command)
        own = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
        added = [_flag(info, helps.get(key)) for key, (_, info) in COMMANDS[name].items() if key not in without]
        command.__signature__ = signature.replace(parameters=own + added)  # type: ignore[attr-defined]
        command.__annotations__ = {parameter.name: parameter.annotation for parameter in own + added}
        return command

    return decorate


def _flag(info: FieldInfo, description: str | None) -> inspect.Parameter:
    name, default, (kind, *_, meta) = info.name, info.default, get_args(info.type)
    shown = f" Default: {default[0] if is_list(info) else default}." if default else ""
    option = typer.Option(
        f"{flag(name)}/--no-{name}" if name in _SWITCHED_BOTH_WAYS else flag(name),
        help=description or meta.description + shown,
        rich_help_panel=meta.title,
        allow_from_autoenv=False,
        show_default=False,
        metavar="N" if re.search(r"\b(int|float)\b", str(kind)) else "TEXT",
    )
    # Values stay strings here. They are converted and checked in one place, for keywords and TOML too.
    parsed = (
        bool | None
        if kind is bool
        else list[str] | None
        if is_list(info) and name not in COMMA_SEPARATED
        else str | None
    )
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[parsed, option])
