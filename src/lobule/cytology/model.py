"""A fitted table model, and its file: versioned JSON that holds numbers and never code."""

import hashlib
import os
from functools import cache, cached_property
from importlib.resources import files
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from lobule.core.errors import InputError
from lobule.core.files import write_whole
from lobule.cytology.predictor import Predictor
from lobule.evaluation.estimate import Estimate

FORMAT = "lobule-table-model"
FORMAT_VERSION = 1
MAX_BYTES = 512 * 1024**2
SHIPPED = ("wbc", "wdbc")


class Target(msgspec.Struct, frozen=True):
    """What the model tells apart."""

    column: str
    positive: str
    negative: str
    is_malignancy: bool


class TableModel(msgspec.Struct, frozen=True, kw_only=True, dict=True, eq=False):
    format: str = FORMAT
    format_version: int = FORMAT_VERSION
    name: str
    method: str
    features: tuple[str, ...]
    target: Target
    cases: int
    positives: int
    data_sha256: str
    validation: str
    scores: dict[str, Estimate]
    """Cross-validated, as `validation` says."""
    notes: tuple[str, ...]
    lobule_version: str
    predictor: Predictor

    def __repr__(self) -> str:
        return f"<TableModel {self.summary}>"

    @property
    def summary(self) -> str:
        return (
            f"{self.name}: accuracy {self.scores['accuracy'].text(1, percent=True)} "
            f"on {self.cases:,} cases, by {self.validation}"
        )

    @cached_property
    def sha256(self) -> str:
        return hashlib.sha256(self._encoded()).hexdigest()

    def save(self, path: str | os.PathLike[str]) -> None:
        write_whole(Path(path), self._encoded())

    def _encoded(self) -> bytes:
        return msgspec.json.encode(self, enc_hook=lambda array: array.tolist()) + b"\n"


class _Stamp(msgspec.Struct):
    format: str
    format_version: int


def load_model(source: str | os.PathLike[str]) -> TableModel:
    """A model file, or a shipped model by name: "wbc" or "wdbc"."""
    path = Path(source)
    if str(source).lower() in SHIPPED and not path.is_file():
        return shipped_model(str(source).lower())
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path.name} is over {MAX_BYTES // 1024**2} MB, the limit for a model")
    return _decode(path.read_bytes(), path.name)


@cache
def shipped_model(name: str) -> TableModel:
    return _decode(files("lobule").joinpath("models", f"table-{name}.json").read_bytes(), name)


def _decode(data: bytes, name: str) -> TableModel:
    foreign = InputError(f"{name} is not a table model; make one with lobule fit")
    try:
        stamp = msgspec.json.decode(data, type=_Stamp)
    except (ValueError, RecursionError) as error:
        raise foreign from error
    if stamp.format != FORMAT:
        raise foreign
    if stamp.format_version > FORMAT_VERSION:
        raise InputError(f"{name} was made by a newer Lobule; upgrade to open it")
    try:
        model = msgspec.json.decode(data, type=TableModel, dec_hook=_array)
        _try_out(model)
    except (ValueError, IndexError, TypeError, KeyError, ArithmeticError, RecursionError) as error:
        raise InputError(f"{name} is a damaged model: {error}") from error
    model.__dict__["sha256"] = hashlib.sha256(data).hexdigest()
    return model


def _array(kind: type, value: Any) -> np.ndarray:
    array = np.array(value)
    if array.dtype.kind not in "if" or not array.ndim:
        raise ValueError("expected an array of numbers")
    return array


def _try_out(model: TableModel) -> None:
    """Arrays of the wrong shape show on one blank row."""
    predictor, blank = model.predictor, np.full((1, len(model.features)), np.nan)
    with np.errstate(all="raise", under="ignore"):
        standard = predictor.domain.standardised(blank)
        predictor.domain.objections(blank, standard, model.features)
        probability = predictor.probability(blank, standard)
    if not (predictor.members and "accuracy" in model.scores and np.isfinite(probability).all()):
        raise ValueError("it is incomplete")
    if not predictor.negative_below <= 0.5 <= predictor.positive_above:
        raise ValueError("its thresholds are out of order")
