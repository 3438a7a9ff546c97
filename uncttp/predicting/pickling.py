"""What a pickled classifier holds: the content of its two files, and its options, as plain values with no key."""

from pathlib import Path
from typing import Any

from msgspec.structs import asdict, replace

from uncttp.classify import classifier_file
from uncttp.errors import InputError
from uncttp.messages import variable
from uncttp.methods import scorers_of
from uncttp.predicting.loaded import Loaded
from uncttp.steps.spec import Declared, RunSpec

FORMAT = 1


def state_of(loaded: Loaded, spec: RunSpec) -> dict[str, Any]:
    every = asdict(spec.reading) | asdict(spec.labelling) | asdict(spec.model)
    storable = every | asdict(spec.model.storable()) | {"max_cost": spec.model.max_cost}
    withheld = [name for name in sorted(spec.given) if storable.get(name) != every.get(name)]
    options = {name: every[name] for name in spec.given.difference(withheld) if name in every}
    if (servers := loaded.model.base_url) == loaded.model.storable().base_url and servers:
        options["base_url"] = servers  # it may have come from a variable that another machine lacks
    return {
        "format": FORMAT,
        "files": classifier_file.dumps(replace(loaded.stored, model=loaded.stored.model.storable())),
        "path": str(loaded.path),  # where an exported folder's models are
        "options": options,
        "withheld": withheld if loaded.saved.pipeline.asks else [],
    }


def restored(state: dict[str, Any], known: Declared) -> tuple[Loaded, RunSpec]:
    if state["format"] > FORMAT:
        raise InputError("This classifier was pickled by a newer uncttp. Upgrade to open it.")
    spec = RunSpec.parse(known, state["options"])
    if lacking := [name for name in state["withheld"] if name not in spec.given]:
        raise InputError(
            f"This classifier's `{lacking[0]}` may hold a key, so it was not pickled. Set {variable(lacking[0])} "
            "where it is unpickled."
        )
    content, arrays = state["files"]
    return Loaded(Path(state["path"]), spec, stored=classifier_file.loads(content, arrays, scorers_of)), spec
