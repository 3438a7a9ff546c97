"""The options of a command as one typed value. Flags, keywords, TOML keys and the environment all end here."""

import csv
import difflib
import os
import re
from collections.abc import Collection, Iterable, Mapping
from typing import Annotated, Any, TypeVar, get_args, get_origin

import msgspec
from msgspec import Meta, Struct, field
from msgspec.structs import FieldInfo, fields, replace

from uncttp.classify.embedding import models as embedding_models
from uncttp.data.options import DataOptions
from uncttp.engine.options import ModelOptions
from uncttp.errors import InputError
from uncttp.messages import option, variable
from uncttp.probing.options import AnswerOptions, ProbeOptions
from uncttp.selectors.options import EvaluationOptions

S = TypeVar("S", bound=Struct)

COMMA_SEPARATED = ("labels", "methods", "shots", "sizes")  # other lists are given by repeating the flag
_SWITCHED = dict.fromkeys(["y", "yes", "t", "on"], True) | dict.fromkeys(["n", "no", "f", "off"], False)


class GridOptions(Struct, frozen=True, kw_only=True):
    """What `run` takes beyond the other commands, or takes several of."""

    model: Annotated[
        tuple[str, ...], Meta(title="Model", description="openai:NAME, hf:... or llama:...; repeat it for several.")
    ] = ()
    task: Annotated[
        tuple[str, ...],
        Meta(title="Data", description="A task file or preset; repeat it for several.", extra={"keyword": "StrPath"}),
    ] = ()
    sizes: Annotated[
        tuple[Annotated[int, Meta(ge=1)], ...],
        Meta(title="Data", description="TRAIN,VALIDATION,TEST, to split one file. Default: the preset's, or by size."),
    ] = ()


class CallOptions(Struct, frozen=True, kw_only=True):
    dry_run: Annotated[bool, Meta(title="Cost", description="Send nothing: give calls, tokens, cost and time.")] = False


class LabellingOptions(Struct, frozen=True, kw_only=True):
    embedding_model: Annotated[
        str | None,
        Meta(
            title="Model",
            description="The repo or folder of the classifier's embedding model, if it has moved or must be fetched.",
            extra={"keyword": "StrPath"},
        ),
    ] = None


class ReportOptions(Struct, frozen=True, kw_only=True):
    no_report: Annotated[bool, Meta(description="Do not write report.html. The report command can, later.")] = False


Declared = Mapping[str, tuple[type[Struct], FieldInfo]]  # a command's options, each with the struct that it is in
PROBING = (ModelOptions, DataOptions, ProbeOptions, AnswerOptions)


def options_of(*kinds: type[Struct], without: Collection[str] = ()) -> Declared:
    """One of the structs may be the command's own."""
    kinds += (CallOptions,)
    return {f.name: (kind, f) for kind in kinds for f in fields(kind) if f.name not in without}


class RunSpec(Struct, frozen=True, kw_only=True):
    """One value for each concern. What is not `given` is a default, which a stored run or a TOML file overrides."""

    model: ModelOptions = field(default_factory=ModelOptions)
    reading: DataOptions = field(default_factory=DataOptions)
    probing: ProbeOptions = field(default_factory=ProbeOptions)
    answers: AnswerOptions = field(default_factory=AnswerOptions)
    evaluation: EvaluationOptions = field(default_factory=EvaluationOptions)
    grid: GridOptions = field(default_factory=GridOptions)
    call: CallOptions = field(default_factory=CallOptions)
    report: ReportOptions = field(default_factory=ReportOptions)
    labelling: LabellingOptions = field(default_factory=LabellingOptions)
    own: Any = None  # the struct of a command's own options
    given: frozenset[str] = frozenset()
    sources: Mapping[str, Any] = field(default_factory=dict)  # of train, validation and test: paths, lists or frames
    name: str | None = None  # of the data set
    wording: str | None = None  # the task's name, where a grid has several

    @classmethod
    def parse(
        cls, known: Declared, keywords: Mapping[str, Any], *, environment: bool = True, unread: Collection[str] = ()
    ) -> "RunSpec":
        """None means not given. The environment then has its say, except on the options that are `unread`."""
        for name in keywords.keys() - known:
            close = difflib.get_close_matches(name, known, n=1)
            raise InputError(f"There is no option '{name}' here." + (f" Did you mean '{close[0]}'?" if close else ""))
        values: dict[type[Struct], dict[str, Any]] = {kind: {} for kind, _ in known.values()}
        for name, (kind, info) in known.items():
            if (value := keywords.get(name)) is not None:
                values[kind][name] = _converted(info, value, option(name))
            elif environment and (text := os.environ.get(variable(name))) and name not in unread:
                spaced = is_list(info) and name not in (*COMMA_SEPARATED, "task")
                parts = text.splitlines() if name == "header" else text.split() if spaced else text
                values[kind][name] = _converted(info, parts, variable(name))
        built: dict[str, Any] = {_PARTS.get(kind, "own"): kind(**some) for kind, some in values.items()}
        return cls(given=frozenset(name for some in values.values() for name in some), **built)

    def over(self, stored: S) -> S:
        """`stored`, changed by whatever was given."""
        mine = getattr(self, _PARTS[type(stored)])
        return replace(stored, **{name: getattr(mine, name) for name in self.given & {*stored.__struct_fields__}})

    def above(self, lower: "RunSpec") -> "RunSpec":
        parts = {part: self.over(getattr(lower, part)) for part in _PARTS.values()}
        return replace(lower, given=self.given | lower.given, sources={**lower.sources, **self.sources}, **parts)

    def on(self, **sources: Any) -> "RunSpec":
        if any(source is None for name, source in sources.items() if name not in ("validation", "test", "unlabelled")):
            raise InputError("The data is None. Give a path, a list or a frame.")
        return replace(self, sources={name: source for name, source in sources.items() if source is not None})


_PARTS: dict[type[Struct], str] = {
    type(part): name for name, part in msgspec.structs.asdict(RunSpec()).items() if isinstance(part, Struct)
}


def is_list(info: FieldInfo) -> bool:
    return get_origin(get_args(info.type)[0]) is tuple


def _converted(info: FieldInfo, value: Any, called: str) -> Any:
    if info.name == "header" and isinstance(value, Mapping):
        value = [f"{name}: {text}" for name, text in value.items()]
    elif info.name == "extra_body" and isinstance(value, Mapping):
        try:
            value = msgspec.json.encode(dict(value)).decode()
        except (TypeError, ValueError, RecursionError) as error:
            raise InputError(f"{called} must be plain JSON: {error}.") from None
    elif info.name == "embedding_model" and isinstance(value, str | os.PathLike):
        value = embedding_models.settled(os.fspath(value))
    elif is_list(info):
        value = _listed(info.name, value)
    elif info.name == "price" and isinstance(value, list | tuple):
        value = ",".join(map(str, value))
    elif get_args(info.type)[0] is bool and isinstance(value, str):
        value = _SWITCHED.get(value.lower(), value)
    elif isinstance(value, str) and "float" in str(info.type):
        value = re.sub(r"^\.", "0.", value)
    try:
        converted = msgspec.convert(_plain(value), info.type, strict=False)
        msgspec.json.encode(converted)  # as a run will store it
        return converted
    except UnicodeError:
        raise InputError(f"{called} is not valid Unicode. If it is a file's name, rename the file.") from None
    except msgspec.ValidationError as error:
        problem = re.sub(r"`| - at `.*", "", str(error)).replace(" | null", "")
        problem = problem.replace("int, got str", "a whole number").replace("float, got str", "a number")
        problem += ". Write 95% as 0.95" * bool(re.search(r"float <=? 1\.0$", problem))
        if problem.startswith("Invalid enum") and (allowed := re.findall(r"'(\w+)'", str(get_args(info.type)[0]))):
            problem += f". It takes {', '.join(allowed)}"
        raise InputError(f"{called}: {problem}.") from None


def _plain(value: Any) -> Any:
    """Paths, and numpy's numbers, as Python's own."""
    return os.fspath(value) if isinstance(value, os.PathLike) else getattr(value, "tolist", lambda: value)()


def _listed(name: str, value: Any) -> list[Any]:
    if isinstance(value, str) and name in COMMA_SEPARATED:
        parts = next(csv.reader([" ".join(value.splitlines())], skipinitialspace=True))  # "a, b",c is two labels
        return [part.strip() for part in parts if part.strip()]
    values = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    return list(map(str if name == "labels" else _plain, values))
