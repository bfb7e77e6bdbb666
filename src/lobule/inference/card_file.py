"""Reading a card, in Lobule's own form or as a WSInfer `config.json`."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any

import msgspec

from lobule.core.errors import InputError, MissingFileError
from lobule.core.labels import names_other_tissue, names_tumour
from lobule.core.reasons import because
from lobule.core.versioned import check_version
from lobule.inference.card import CARD_VERSION, ModelCard, Task
from lobule.inference.wsinfer import as_card, is_wsinfer_config

MAX_CARD_BYTES = 16 * 2**20
_ENTRIES = {entry.name for entry in fields(ModelCard)}
Entries = dict[str, Any]
_KINDS = {"classify": "a classifier", "nuclei": "a model for nuclei", "embed": "an encoder"}
_USES = {
    "classify": "it is for lobule map, or for {@tumour_model}",
    "nuclei": "it is for lobule cells",
    "embed": "it has no classes, and is for lobule tiles",
}


def read_card(path: Path, default_name: str, task: Task = "classify") -> ModelCard:
    """The card of a model for `task`, from a file of any version. Another task's is refused."""
    with reading(path) as entries:
        return as_model_card({"name": default_name} | up_to_date(entries, task))


@contextmanager
def reading(path: Path) -> Iterator[Entries]:
    """A JSON file's entries. Whatever is found wrong with them is reported under its name."""
    if not path.is_file():
        raise MissingFileError(f"{path}: no such model card")
    if path.stat().st_size > MAX_CARD_BYTES:
        raise InputError(f"{path}: a model card may be {MAX_CARD_BYTES // 2**20} MB at most")
    try:
        if not isinstance(entries := json.loads(path.read_bytes()), dict):
            raise InputError("a model card is a JSON object")
        yield entries
    except InputError as error:
        wrapped = because(error.reason.code, "{path}: {why}", path=str(path), why=error.reason)
        raise InputError(wrapped) from None
    except (json.JSONDecodeError, UnicodeError, RecursionError) as error:
        raise InputError(f"{path}: the model card is not valid JSON: {error}") from None
    except (ValueError, msgspec.MsgspecError) as error:
        raise InputError(f"{path}: {error}") from None


def up_to_date(entries: Entries, task: Task) -> Entries:
    """A card's entries as the present version has them, provided that it is one for `task`."""
    if is_wsinfer_config(entries):
        entries = as_card(entries)
    version = msgspec.convert(entries.get("format_version", CARD_VERSION), int, strict=False)
    check_version(version, CARD_VERSION, "the card")
    # A misspelt entry would otherwise leave its default in force, and give wrong probabilities.
    if unknown := sorted(entries.keys() - _ENTRIES):
        raise InputError(f"a model card has no entry {unknown[0]!r}")
    entries = entries if "task" in entries else _with_task(entries)
    if (found := msgspec.convert(entries["task"], Task)) != task:
        template = f"it is the card of {_KINDS[found]}, and not of {_KINDS[task]}: {_USES[found]}"
        raise InputError(because("wrong_kind_of_model", template))
    return entries | {"format_version": CARD_VERSION}


def _with_task(entries: Entries) -> Entries:
    """Up to version 2 a card named no task, and one that is written by hand still need not."""
    if entries.get("method") == "nuclei":
        return entries | {"task": "nuclei", "tumour_classes": []}
    if "classes" in entries:
        return entries | {"task": "classify"}
    stated = {key: value for key, value in entries.items() if value is not None and key != "output"}
    return {"embedding": entries.get("output")} | stated | {"task": "embed"}


def as_model_card(entries: Entries) -> ModelCard:
    if entries["task"] == "classify" and "classes" in entries:
        classes = msgspec.convert(entries["classes"], list[str])
        if entries.get("tumour_classes") is None:
            entries["tumour_classes"] = _tumour_class(classes)
        if len(classes) == 1:
            entries["classes"] = [f"not {classes[0]}", classes[0]]
    return msgspec.convert(entries, ModelCard, strict=False)


def _tumour_class(classes: list[str]) -> list[str]:
    """The class that plainly names the tumour, provided that no other class might do so too."""
    named = [name for name in classes if names_tumour(name)]
    unclear = [name for name in classes if not names_other_tissue(name)]
    if len(named) == 1 and (len(classes) <= 2 or unclear == named):
        return named
    raise InputError(
        f"cannot tell which of the classes {json.dumps(classes[:12], ensure_ascii=False)} "
        'are tumour: add "tumour_classes": [...] to this file, or [] for no tumour decision'
    )


def card_sha256(card: ModelCard) -> str:
    """The checksum of what a card says, however its file is laid out."""
    return hashlib.sha256(msgspec.json.encode(card, order="sorted")).hexdigest()
