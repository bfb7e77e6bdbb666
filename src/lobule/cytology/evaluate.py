"""Comparing methods on a labelled table."""

from collections.abc import Sequence
from typing import Any

from lobule.core.errors import refusal
from lobule.core.progress import Progress, silent
from lobule.cytology.arrays import labelled_table
from lobule.cytology.comparison import TableEvaluation
from lobule.cytology.examples import examples_of
from lobule.cytology.own_methods import AskedMethod, named_methods
from lobule.cytology.reading import TableSource
from lobule.cytology.validation import Plan, validate


def evaluate_table(
    source: TableSource,
    methods: AskedMethod | Sequence[AskedMethod] = "default",
    *,
    y: Any = None,
    groups: Any = None,
    positive: object = None,
    folds: int | None = None,
    repeats: int = 5,
    holdout: float | None = None,
    seed: int = 0,
    accept_error: float | None = None,
    progress: Progress = silent,
) -> TableEvaluation:
    """Score each method on the same splits, which never part one patient's rows.

    A method is a name or a scikit-learn classifier. `y`, `groups` and `positive` are as for `fit`.
    The splits are `repeats` rounds of `folds` stratified folds (10 by default) or, with
    `holdout`, `repeats` random splits that each test that share of the cases. `accept_error` is as
    for `classify`, and moves the shares answered.
    """
    asked = named_methods(methods)
    if folds is not None and holdout is not None:
        raise refusal("conflict", "give {@folds} or {@holdout}, not both")
    table = labelled_table(source, y, groups, positive)
    examples = examples_of(table)
    plan = Plan.for_examples(examples, folds, repeats, holdout, seed)
    results = {
        name: validate(method, examples, plan, progress, importance=True, accept_error=accept_error)
        for name, method in asked.items()
    }
    return TableEvaluation(table, examples, plan, results, accept_error)
