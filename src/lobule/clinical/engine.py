"""Running a calculator. Its arithmetic takes columns, so one patient is a cohort of one."""

import dataclasses
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from lobule.clinical.calculation import Calculation, Explanation
from lobule.clinical.facts import reconciled
from lobule.clinical.fields import Form, by_field, setting, settings
from lobule.clinical.refusals import Columns, Refusals
from lobule.core.reasons import because

Values = Mapping[str, Any]

_BLOCK_ROWS = 4096  # keeps a block's year-by-patient arrays in the processor's cache


def running_total(by_time: np.ndarray) -> np.ndarray:
    """Cumulative sums down the rows. For a few long rows it is far faster than `np.cumsum`."""
    return np.tri(len(by_time)) @ by_time


@dataclasses.dataclass(frozen=True)
class Calculator:
    form: Form
    compute: Callable[[Columns, Refusals], dict[str, np.ndarray]]
    explain: Callable[[Values, Values], Explanation]
    version: str = ""
    whole: tuple[str, ...] = ()  # results that are counts or scores
    words: Mapping[str, tuple[str, ...]] = dataclasses.field(default_factory=dict)
    """Results that are words. `compute` gives their indices in these lists."""

    scope: Callable[[Columns, Refusals], None] = lambda given, refusals: None
    """Refuses whom the model is not for, which no further fact would change."""

    def run(self, stated: Columns, refusals: Refusals) -> dict[str, np.ndarray]:
        """Results for every row. Those of a row in `refusals` mean nothing."""
        return self._results(self._with_defaults(reconciled(stated, refusals)), refusals)

    def _with_defaults(self, facts: Columns) -> Columns:
        usual = {f.name: f.read(f.default) for f in self.form.fields if f.default}
        filled = {
            name: np.where(np.isnan(facts[name]), v, facts[name]) for name, v in usual.items()
        }
        return {**facts, **filled}

    def _results(self, columns: Columns, refusals: Refusals) -> dict[str, np.ndarray]:
        self.scope(columns, refusals)
        for field in (field for field in self.form.fields if field.required):
            if field.name == "nodes":
                uncounted = because(
                    "missing", "{@nodes} must be a count here, and the nodes were not counted"
                )
                refusals.add(~np.isnan(columns["node_code"]), "nodes", uncounted)
            missing = because("missing", "{field} is missing", field=setting(field.name))
            refusals.add(np.isnan(columns[field.name]), field.name, missing)
        blocks = []
        with np.errstate(all="ignore"):  # refused rows hold NaN
            for start in range(0, len(refusals.which), _BLOCK_ROWS):
                rows = slice(start, start + _BLOCK_ROWS)
                block = {name: column[rows] for name, column in columns.items()}
                blocks.append(self.compute(block, Refusals(refusals.which[rows], refusals.errors)))
        return {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}

    def one(self, inputs: Mapping[str, object]) -> Calculation:
        fields = self.form.fields
        typed = by_field(fields, {k: v for k, v in inputs.items() if v is not None})
        stated = {field.name: field.read(typed.get(field.name)) for field in fields}
        refusals = Refusals(np.zeros(1, int))
        facts = reconciled({name: np.array([value]) for name, value in stated.items()}, refusals)
        blank = [f for f in fields if math.isnan(stated[f.name]) and np.isnan(facts[f.name][0])]
        columns = self._with_defaults(facts)
        self.scope(columns, refusals)
        if missing := [field.name for field in blank if field.required]:
            needs = because("missing", "the calculation needs {fields}", fields=settings(missing))
            refusals.add(np.array([True]), missing[0], needs)
        results = self._results(columns, refusals)
        if refusal := refusals.of(0):
            raise refusal
        values = {name: self._plain(name, column.item()) for name, column in results.items()}
        given = {name: column.item() for name, column in columns.items()}
        return Calculation(
            calculator=self.form.name,
            title=f"{self.form.title} {self.version}".strip(),
            version=self.version,
            inputs={
                f.label: f.show(stated[f.name]) for f in fields if not math.isnan(stated[f.name])
            },
            assumed={f.label: f.show(f.read(f.default)) for f in blank if f.default},
            values=values,
            source=self.form.source,
            **vars(self.explain(given, values)),
        )

    def _plain(self, name: str, value: Any) -> Any:
        if value != value:
            return None
        if name in self.words:
            return self.words[name][value] or None
        return int(value) if name in self.whole else value
