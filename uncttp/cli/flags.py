"""A command's flags, made from its function's parameters and the options that it declares."""

import inspect
import re
from collections.abc import Callable, Mapping
from typing import Annotated, Any, get_args

import typer
from msgspec.structs import FieldInfo
from typer.core import TyperCommand, TyperGroup, TyperOption

from uncttp.cli.output import how_to_go_on, present, reporting
from uncttp.commands.command import Command
from uncttp.messages import flag, variable
from uncttp.steps.spec import COMMA_SEPARATED, Declared, is_list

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


class WithVariables(_PlainSwitches, TyperCommand):
    """Every flag can be set in the environment. `RunSpec` reads the variables of those that it declares."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for param in self.params:
            if isinstance(param, TyperOption) and param.allow_from_autoenv:
                param.envvar, param.show_envvar = variable(param.opts[0].removeprefix("--").replace("-", "_")), False


def for_the_shell(command: Command) -> Callable[..., None]:
    """A function that Typer can read the command's arguments, flags and help from."""
    declared = inspect.signature(command.function).parameters
    own = [_argument(declared[name], *about) for name, about in command.arguments.items()]

    def call(as_json: bool = False, **given: Any) -> None:
        keywords: dict[str, Any] = given | ({"progress": True} if "progress" in declared else {})
        positional: list[str] = []
        for one in declared.values():
            if one.kind is one.VAR_POSITIONAL:
                positional += keywords.pop(one.name)
            elif one.kind is one.POSITIONAL_OR_KEYWORD:
                positional.append(keywords.pop(one.name))
        with reporting(how_to_go_on(given, command.resumable(given)) if command.options else lambda _: ""):
            present(lambda: command.function(*positional, **keywords), lambda done: command.show(done, given), as_json)

    call.__doc__ = f"{command.help}\n\nExample: uncttp {command.name} {command.example}"
    own += [_parameter("as_json", AsJson, False)] if command.has_json else []
    return with_flags(call, own, command.options, command.helps)


def with_flags(
    function: Callable[..., None], own: list[inspect.Parameter], options: Declared, helps: Mapping[str, str | None]
) -> Callable[..., None]:
    """An option that is not given arrives as None."""
    shown = {name: info for name, (_, info) in options.items() if helps.get(name, "") is not None}
    every = own + [_flag(info, helps.get(name)) for name, info in shown.items()]
    function.__signature__ = inspect.Signature(every)  # type: ignore[attr-defined]
    function.__annotations__ = {parameter.name: parameter.annotation for parameter in every}
    return function


def _parameter(name: str, annotation: Any, default: Any) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def _argument(declared: inspect.Parameter, metavar: str, about: str) -> inspect.Parameter:
    make = typer.Option if declared.kind is declared.KEYWORD_ONLY else typer.Argument
    kind = list[str] if declared.kind is declared.VAR_POSITIONAL else str | None if declared.default is None else str
    return _parameter(declared.name, Annotated[kind, make(metavar=metavar, help=about)], declared.default)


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
    is_repeated = is_list(info) and name not in COMMA_SEPARATED
    parsed = bool | None if kind is bool else list[str] | None if is_repeated else str | None
    return _parameter(name, Annotated[parsed, option], None)
