"""An exported folder. It is made beside its place, and moved there only once it is whole and has been tried."""

import shutil
import uuid
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from uncttp.classify import classifier_file
from uncttp.classify.classifier_file import CLASSIFIER, Saved
from uncttp.classify.embedding import bundle
from uncttp.engine.providers.table import provider_for
from uncttp.errors import InputError
from uncttp.exporting import card, embedding_models
from uncttp.messages import option
from uncttp.outputs import write_text
from uncttp.predicting.loaded import LANGUAGE_MODEL, folder_of, opened, warn_if_all_go_to_review, with_own_models
from uncttp.scoring.history import metric_of
from uncttp.steps.spec import RunSpec

CARD = "README.md"
_EXTRAS = {"hf": "hf", "llama": "local"}  # by the kind of model


def write(source: Path, out: Path, spec: RunSpec) -> dict[str, Any]:
    """Returns the summary."""
    stored = opened(source)
    stored = replace(stored, model=stored.model.storable(), metric=metric_of(source, stored))
    here = with_own_models(stored, folder_of(source).absolute(), spec)
    name = classifier_file.id_of(stored)
    scratch = out.absolute().with_name(f".{out.absolute().name}.{uuid.uuid4().hex[:8]}.tmp")
    try:
        scratch.mkdir(parents=True)
        classifier_file.save(stored, scratch)
        _check_is_free(out, scratch / CLASSIFIER)
        needs = [*_copy_embedding_models(stored, here, scratch), *_copy_language_model(here, scratch)]
        for embedder in with_own_models(stored, scratch, RunSpec()).pipeline.every_embedder:
            embedder.check()
        size = sum(file.stat().st_size for file in scratch.rglob("*") if file.is_file())
        text = _earlier_card(folder_of(source), name) or card.text(stored, name, folder_of(source), needs)
        _move(scratch, out)
        write_text(out / CARD, text)
    except OSError as error:
        raise InputError(f"Cannot write {out}: {error}. Free some space, or give another {option('out')}.") from error
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    warn_if_all_go_to_review(stored)
    return {"classifier": name, "method": stored.method, "bytes": size, "needs": needs}


def _earlier_card(folder: Path, name: str) -> str | None:
    """That of an export has the scores, which its folder no longer shows. Any other README is the user's own."""
    found = (folder / CARD).read_text("utf-8", "replace") if (folder / CARD).is_file() else ""
    return found if card.title(name) in found else None


def _check_is_free(out: Path, new: Path) -> None:
    """The same classifier may be exported there again, which mends a damaged copy."""
    if not out.exists() or (out.is_dir() and not any(out.iterdir())):
        return
    if not (out / CLASSIFIER).is_file() or (out / "run.json").exists():
        raise InputError(f"{out} is there already, and is not an exported folder. Give another {option('out')}.")
    if (out / CLASSIFIER).read_bytes() != new.read_bytes():
        raise InputError(
            f"{out} holds another classifier, which may be in service, or be needed to go back to. "
            f"Give another {option('out')}."
        )


def _copy_embedding_models(stored: Saved, here: Saved, folder: Path) -> list[str]:
    """`here` names them where they are on this machine. Returns what they need."""
    sources = dict(zip(stored.pipeline.embedding_models, here.pipeline.embedding_models, strict=True))
    runs_alone = [embedding_models.copy(source, bundle.place_of(name, folder)) for name, source in sources.items()]
    return [] if all(runs_alone) else ["Its embedding model is no plain BERT, so it needs torch and the 'embed' extra."]


def _copy_language_model(saved: Saved, folder: Path) -> list[str]:
    if not saved.pipeline.asks:
        return []
    if not (files := provider_for(saved.model).files()):
        return [f"It calls {saved.model.model}, so it needs that API's key, and its server's base URL."]
    (folder / LANGUAGE_MODEL).mkdir()
    for file in files:
        shutil.copyfile(file, folder / LANGUAGE_MODEL / file.name)
    return [f"It holds its language model, which needs the '{_EXTRAS[saved.model.model.partition(':')[0]]}' extra."]


def _move(scratch: Path, out: Path) -> None:
    """Files are replaced and never rewritten, as a running server may have them mapped."""
    if not out.exists():
        scratch.rename(out)
        return
    for file in sorted((one for one in scratch.rglob("*") if one.is_file()), key=lambda one: one.name == CLASSIFIER):
        (target := out / file.relative_to(scratch)).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(file, target)
