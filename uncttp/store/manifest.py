"""run.json: all that makes a run what it is."""

import os
import re
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from msgspec import Struct, field
from msgspec.structs import asdict, replace

from uncttp.data.options import DataOptions
from uncttp.data.parts import moved_with
from uncttp.data.sources import IN_MEMORY
from uncttp.data.task import Task
from uncttp.engine.credentials import hidden, stands_for
from uncttp.engine.options import ModelOptions
from uncttp.errors import InputError
from uncttp.files import digest, read_json, slug, write_json
from uncttp.fitting.options import FitOptions
from uncttp.messages import option, visible
from uncttp.probing.options import AnswerOptions, ProbeOptions
from uncttp.selectors.options import EvaluationOptions
from uncttp.teaching.options import LabelOptions

FORMAT = 2  # of run.json, and of the folder's JSON Lines files
PROBE, FIT, LABEL = "probe", "fit", "label"  # kinds of run
UNLABELLED = "unlabelled"  # a split that a fit may have


class Split(Struct, frozen=True):
    source: str
    rows: int
    fingerprint: str  # of the instances, so the same however the file was saved
    source_sha256: str | None = None
    left_out: int = 0  # rows of the source whose group is in another split

    def unlike(self, first: "Split") -> str:
        if self.source_sha256 and self.source_sha256 == first.source_sha256:
            return "is the same file, but the options read or split it otherwise"
        return "is not what the run was started with"


def name_for(source: object) -> str:
    if not isinstance(source, str | os.PathLike):
        return "data"
    path = Path(source).absolute()
    stem = re.sub(r"[-_ ]*[*?].*", "", path.name).partition(".")[0]
    return path.parent.name if stem in ("", "train") and path.parent.name else stem


def _versions() -> dict[str, str]:
    found = {}
    for package in ("uncttp", "llama-cpp-python", "torch", "transformers"):
        with suppress(PackageNotFoundError):
            found[package] = version(package)
    return found


class Manifest(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    kind: str = PROBE
    name: str  # of the task or the data set
    task_name: str = ""  # of its task file or preset
    folder: str | None = None  # where it was written, from which its sources are found again after a move
    wording: str | None = None  # the task's name, where a grid has several
    identity: str
    model: ModelOptions
    answers: AnswerOptions
    probing: ProbeOptions
    reading: DataOptions
    task: Task
    data: dict[str, Split]
    whole_fingerprint: str  # of all the training texts, of which a shard has some
    evaluation: EvaluationOptions | None = None  # the latest that was asked for
    to_report: bool = field(
        default=False, name="pipeline"
    )  # made by `run`, `fit` or `label`, so a resume ends with a report
    fit: FitOptions | None = None
    label: LabelOptions | None = None
    grouped: bool = False  # of a fit: its rows name their groups, and were split by them
    probed: tuple[int, ...] = ()  # the ids of the training texts that are probed, if not all are
    split_off: tuple[str, ...] = ()  # the splits that were taken from the training data
    versions: dict[str, str] = field(default_factory=_versions)

    @staticmethod
    def read(folder: Path) -> "Manifest | None":
        if not (folder / "run.json").is_file():
            return None
        stored = read_json(folder / "run.json", Manifest, newest=FORMAT)
        kind = FIT if stored.fit else stored.kind  # it may be from before runs had a kind, or a task's name
        task_name = stored.task_name or Path(stored.reading.task or "").stem
        return replace(stored, kind=kind, task_name=task_name, data=stored._data_from(folder.resolve()))

    def _data_from(self, folder: Path) -> dict[str, Split]:
        """A project that is copied whole goes on with its own copy of the data."""
        if not self.folder or (was := Path(self.folder)) == folder:
            return self.data
        return {name: replace(one, source=moved_with(one.source, was, folder)) for name, one in self.data.items()}

    def write(self, folder: Path) -> None:
        without_keys = replace(self, model=self.model.storable(), identity=hidden(self.identity))
        write_json(folder / "run.json", replace(without_keys, format=FORMAT, folder=visible(folder.resolve())))

    @property
    def data_name(self) -> str:
        """For reports. `name` may be only that of the task, and the data's own then comes first."""
        name, wording, source = self.name, self.wording, self.data["train"].source
        if name == self.task_name and source != IN_MEMORY and name not in name_for(source).lower():
            name, wording = name_for(source), wording or name
        return visible(f"{name} ({wording})" if wording else name)

    @property
    def own_splits(self) -> list[str]:
        """Those that hold rows of the training file, as all do where one file was split."""
        own = self.data["train"]
        alike = [name for name, split in self.data.items() if split.source == own.source != IN_MEMORY]
        return [name for name in dict.fromkeys(["train", *alike, *self.split_off]) if name != UNLABELLED]

    @property
    def own_rows(self) -> int:
        return sum(self.data[name].rows for name in self.own_splits)

    @property
    def default_folder(self) -> Path:
        """The one that holds this run already, or else one that is named for it."""
        stem, probing = f"{slug(self.name)}-{slug(self.model.name)}", replace(self.probing, repeats=None)
        for file in sorted(Path("uncttp-runs").glob(f"{stem}-*/run.json")):
            with suppress(InputError):
                if (other := Manifest.read(file.parent)) and not other.differences(self):
                    return file.parent
        run = (self.identity, self.task, probing, self.answers, self.data["train"].fingerprint)
        return Path("uncttp-runs") / f"{stem}-{digest(run)}"

    @property
    def overlaps(self) -> list[str]:
        """Notes for the results."""
        return [
            f"{split.left_out:,} {name} row(s) are left out of the score, because they are shared with the texts that "
            "are learnt from, as repeats or near copies or by their group."
            for name, split in self.data.items()
            if split.left_out
        ]

    def is_split_anew_by(self, new: "Manifest") -> bool:
        """Whether `new` is a fit of the same file as this fit, which groups or tests its rows otherwise."""
        was, now = self.data["train"], new.data["train"]
        same_file = self.whole_fingerprint == new.whole_fingerprint or (was.source_sha256 or "") == now.source_sha256
        grouping = [(one.grouped, one.reading.group_column, "test" in one.data) for one in (self, new)]
        return self.kind == new.kind == FIT and same_file and grouping[0] != grouping[1]

    def differences(self, new: "Manifest") -> list[str]:
        """Why `new` is another run than this one."""
        if self.kind != new.kind:
            return [f"it is not a {new.kind}" if self.kind == PROBE else f"it is a {self.kind}"]
        found = [
            f"the {name} data ({split.source}) {split.unlike(self.data[name])}"
            for name, split in new.data.items()
            if name in self.data.keys() - {UNLABELLED} and split.fingerprint != self.data[name].fingerprint
        ]
        if not stands_for(self.identity, new.identity):
            found.append(f"its model is {hidden(self.identity)}, not {hidden(new.identity)}")
        was, now = (asdict(one.probing) | asdict(one.answers) for one in (self, new))
        changed = [name for name in was if was[name] != now[name] and name not in ("selfcheck", "repeats")]
        found += [f"its {option(name)} is {was[name]}, not {now[name]}" for name in changed]
        if self.task.wording != new.task.wording:
            found.append("its labels or prompts are different")
        return found
