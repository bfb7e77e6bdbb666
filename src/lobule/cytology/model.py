"""A fitted table model, and its file: versioned JSON that holds numbers and never code."""

import hashlib
import os
from collections.abc import Iterable
from functools import cache, cached_property
from importlib.resources import files
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace

from lobule.core import notebook
from lobule.core.answers import Answer
from lobule.core.errors import InputError
from lobule.core.files import existing
from lobule.core.outputs import Output
from lobule.core.reasons import because
from lobule.core.versioned import Format
from lobule.cytology.columns.matching import wisconsin_layout, with_features
from lobule.cytology.columns.wisconsin import WDBC, WPBC, proportions
from lobule.cytology.prediction.assessment import assess
from lobule.cytology.prediction.predictor import Predictor
from lobule.cytology.prediction.scorers import InMemory
from lobule.cytology.reading import read_table
from lobule.evaluation.estimate import Estimate
from lobule.tables.header import listed
from lobule.tables.table import Table

FORMAT = "lobule-table-model"
FORMAT_VERSION = 3
MODEL_KIND = "table model"
MAX_BYTES = 512 * 1024**2
SHIPPED = ("wbc", "wdbc")
_ANSWERED_TITLES = {
    "answered": "Answered",
    "answered_positive": "Answered, of positive cases",
    "answered_negative": "Answered, of negative cases",
    "wrong_among_answered": "Wrong among answered",
}
_PLAIN_DIGITS = {"lr_positive": 1, "lr_negative": 3, "f1": 3, "auc": 4, "brier": 4, "ece": 3}


class Target(msgspec.Struct, frozen=True):
    """What the model tells apart."""

    column: str
    positive: str
    negative: str
    is_malignancy: bool

    @property
    def answers(self) -> tuple[Answer, Answer]:
        if self.is_malignancy:
            return Answer.BENIGN, Answer.MALIGNANT
        return Answer.NEGATIVE, Answer.POSITIVE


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

    def _repr_html_(self) -> str:
        target = self.target
        about = (
            f"It gives the probability of '{target.positive}' in '{target.column}', from "
            f"{listed(self.features)}."
        )
        scores = notebook.table(("score", "value (95% interval)"), score_rows([self.scores]))
        return notebook.view(self.summary, scores, notes=(about, *self.notes))

    def predict_proba(self, X: Any) -> np.ndarray:
        """Columns for the negative and the positive class; NaN where a case cannot be assessed."""
        positive = assess(as_model_input(read_table(X), self), self.predictor).probability
        return np.column_stack([1 - positive, positive])

    @property
    def summary(self) -> str:
        return (
            f"{self.name}: accuracy {self.scores['accuracy'].text(1, percent=True)} "
            f"on {self.cases:,} cases, by {self.validation}"
        )

    @property
    def categories(self) -> dict[str, tuple[str, ...]]:
        """The levels of each feature that is words."""
        return {self.features[one.at]: one.levels for one in self.predictor.distribution.categories}

    @property
    def answered(self) -> str | None:
        """The cross-validated share of each class that gets a decision, where it was measured."""
        shares = [self.scores.get(f"answered_{side}") for side in ("negative", "positive")]
        parts = [
            f"{share.text(0, percent=True)} of {answer} cases"
            for answer, share in zip(self.target.answers, shares, strict=True)
            if share
        ]
        return " and ".join(parts) or None

    @cached_property
    def sha256(self) -> str:
        return hashlib.sha256(self._encoded()).hexdigest()

    def save(
        self, path: str | os.PathLike[str], inputs: Iterable[str | os.PathLike[str]] = ()
    ) -> None:
        """Only its owner can read the file, unless `inputs`, its training tables, are public."""
        if any(isinstance(member.scorer, InMemory) for member in self.predictor.members):
            raise InputError(
                f"a model file holds numbers and never code, so it cannot hold this {self.method}; "
                "linear models, SVC, forests and trees can be saved, alone or after StandardScaler"
            )
        Output(path, MODEL_KIND, inputs).write(self._encoded())

    def _encoded(self) -> bytes:
        return msgspec.json.encode(self, enc_hook=_plain) + b"\n"


def as_model_input(table: Table, model: TableModel) -> Table:
    """The table with the model's features, in the model's order."""
    if table.layout is WPBC and model.target.is_malignancy:
        raise InputError(
            f"{table.name} is a prognosis table (WPBC): all its patients have cancer, so none can "
            "be called benign or malignant; to predict recurrence, make a model with lobule fit"
        )
    return with_features(table, model.features, model.categories)


def score_rows(columns: list[dict[str, Estimate]]) -> list[list[str]]:
    """A row for each score: its title, then each column's value and interval."""
    from lobule.evaluation.scores import TITLES

    return [
        [title]
        + [one[name].text(_PLAIN_DIGITS.get(name, 1), name not in _PLAIN_DIGITS) for one in columns]
        for name, title in (TITLES | _ANSWERED_TITLES).items()
    ]


def _plain(value: Any) -> Any:
    """An estimator in memory is told by its settings, for the checksum alone."""
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else repr(value)


class _Named(msgspec.Struct):
    format: str


def load_model(source: str | os.PathLike[str]) -> TableModel:
    """A model file, or a shipped model by name: "wbc" or "wdbc"."""
    path = Path(source)
    if str(source).lower() in SHIPPED and not path.is_file():
        return shipped_model(str(source).lower())
    if existing(path).stat().st_size > MAX_BYTES:
        raise InputError(f"{path.name} is over {MAX_BYTES // 1024**2} MB, the limit for a model")
    return _decode(path.read_bytes(), path.name)


def shipped_model_for(table: Table) -> TableModel:
    """The shipped model that the table's columns call for."""
    return shipped_model(wisconsin_layout(table).name)


@cache
def shipped_model(name: str) -> TableModel:
    """The model "wbc" or "wdbc" that comes with Lobule."""
    return _decode(files("lobule").joinpath("models", f"table-{name}.json").read_bytes(), name)


def _decode(data: bytes, name: str) -> TableModel:
    foreign = InputError(f"{name} is not a table model; make one with lobule fit")
    try:
        stamp = msgspec.json.decode(data, type=_Named)
    except (ValueError, RecursionError) as error:
        raise foreign from error
    if stamp.format != FORMAT:
        raise foreign
    try:
        model = _STORED.read(data, name)
        _try_out(model)
        model = _with_second_opinion(model)
    except InputError:
        raise
    except (ValueError, IndexError, TypeError, KeyError, ArithmeticError) as error:
        damage = because("damaged", "{name} is damaged: {why}", name=name, why=str(error))
        raise InputError(damage) from error
    model.__dict__["sha256"] = hashlib.sha256(data).hexdigest()
    return model


def _array(kind: type, value: Any) -> np.ndarray:
    array = np.array(value)
    if array.dtype.kind not in "if" or not array.ndim:
        raise ValueError("expected an array of numbers")
    return array


def _without_second_opinion(model: dict[str, Any]) -> dict[str, Any]:
    return model | {"predictor": model["predictor"] | {"scale_free": None}}


def _without_categories(model: dict[str, Any]) -> dict[str, Any]:
    model["predictor"]["domain"]["categories"] = []
    return model


_STORED = Format(TableModel, [_without_second_opinion, _without_categories], _array)


def _with_second_opinion(model: TableModel) -> TableModel:
    """A model of WDBC's measurements that has none of its own borrows the shipped model's."""
    predictor = model.predictor
    if predictor.scale_free or model.features != WDBC.features or not model.target.is_malignancy:
        return model
    second = shipped_model(WDBC.name).predictor.scale_free
    assert second
    typical = proportions(predictor.inputs.mean[None])
    if second.distribution.out_of_distribution(
        typical, second.distribution.standardised(typical), model.features[1:]
    ):
        return model  # its values are no measurements, as after standardising
    return replace(model, predictor=replace(predictor, scale_free=second))


def _try_out(model: TableModel) -> None:
    """Arrays of the wrong shape show on one blank row."""
    predictor, blank = model.predictor, np.full((1, len(model.features)), np.nan)
    with np.errstate(all="raise", under="ignore"):
        standard = predictor.distribution.standardised(blank)
        predictor.distribution.out_of_distribution(blank, standard, model.features)
        probability = predictor.probability(blank, standard)
        if predictor.scale_free:
            predictor.scale_free.probability(proportions(blank))
    if len(model.categories) < len(predictor.distribution.categories):
        raise ValueError("its categories are not well formed")
    if not (predictor.members and "accuracy" in model.scores and np.isfinite(probability).all()):
        raise ValueError("it is incomplete")
    if not predictor.negative_below <= 0.5 <= predictor.positive_above:
        raise ValueError("its thresholds are out of order")
