"""Reading a card, in Lobule's own form or as a WSInfer `config.json`."""

import hashlib
import json
from dataclasses import fields
from pathlib import Path
from typing import Any

import msgspec

from lobule.core.errors import InputError, MissingFileError
from lobule.core.labels import names_other_tissue, names_tumour
from lobule.core.reasons import because
from lobule.core.versioned import check_version
from lobule.inference.card import CARD_VERSION, ModelCard
from lobule.inference.wsinfer import as_card, is_wsinfer_config

MAX_CARD_BYTES = 16 * 2**20
_ENTRIES = {entry.name for entry in fields(ModelCard)}


def read_card(path: Path, default_name: str) -> ModelCard:
    if not path.is_file():
        raise MissingFileError(f"{path}: no such model card")
    if path.stat().st_size > MAX_CARD_BYTES:
        raise InputError(f"{path}: a model card may be {MAX_CARD_BYTES // 2**20} MB at most")
    try:
        return _card(json.loads(path.read_bytes()), default_name)
    except InputError as error:
        wrapped = because(error.reason.code, "{path}: {why}", path=str(path), why=error.reason)
        raise InputError(wrapped) from None
    except (json.JSONDecodeError, UnicodeError, RecursionError) as error:
        raise InputError(f"{path}: the model card is not valid JSON: {error}") from None
    except (ValueError, msgspec.MsgspecError) as error:
        raise InputError(f"{path}: {error}") from None


def _card(entries: Any, default_name: str) -> ModelCard:
    if not isinstance(entries, dict):
        raise InputError("a model card is a JSON object")
    if is_wsinfer_config(entries):
        entries = as_card(entries)
    version = msgspec.convert(entries.get("format_version", CARD_VERSION), int, strict=False)
    check_version(version, CARD_VERSION, "the card")
    # A misspelt entry would otherwise leave its default in force, and give wrong probabilities.
    if unknown := sorted(entries.keys() - _ENTRIES):
        raise InputError(f"a model card has no entry {unknown[0]!r}")
    entries = {"name": default_name} | entries
    if "classes" in entries:
        classes = msgspec.convert(entries["classes"], list[str])
        entries["tumour_classes"] = entries.get("tumour_classes") or _tumour_class(classes)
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
        'are tumour: add "tumour_classes": [...] to this file'
    )


def card_sha256(card: ModelCard) -> str:
    """Of what the card says, however its file is laid out."""
    return hashlib.sha256(msgspec.json.encode(card, order="sorted")).hexdigest()
