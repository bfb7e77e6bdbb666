"""Fitting a model to a labelled table."""

from typing import Any

from lobule import __version__
from lobule.core.errors import InputError
from lobule.core.progress import Progress, silent
from lobule.cytology.fitting.examples import examples_of
from lobule.cytology.fitting.own_methods import AskedMethod, is_method, named_method
from lobule.cytology.fitting.training import train
from lobule.cytology.fitting.validation import Plan, validate
from lobule.cytology.model import TableModel
from lobule.cytology.reading import TableSource, labelled_table


def fit(
    source: TableSource,
    y: Any = None,
    method: AskedMethod = "default",
    *,
    groups: Any = None,
    positive: object = None,
    folds: int | None = None,
    repeats: int = 1,
    seed: int = 0,
    name: str | None = None,
    progress: Progress = silent,
) -> TableModel:
    """Learn from every usable row. The model carries its nested, cross-validated scores.

    Call it as `fit(table, method)` or `fit(X, y, method)`. `source` is a `Table` or anything that
    `read_table` takes, and `method` a name or a scikit-learn classifier. `y` and `groups` give each
    row's label and patient, and `positive` the label that means malignant. `folds` is 10 by
    default.
    """
    if is_method(y):
        if method != "default":
            raise InputError("y is each row's label; name a column of labels in read_table")
        y, method = None, y
    key, recipe = named_method(method)
    table = labelled_table(source, y, groups, positive)
    examples = examples_of(table)
    plan = Plan.for_examples(examples, folds, repeats, seed=seed)
    validation = validate(recipe, examples, plan, progress)
    return TableModel(
        name=name or recipe.title,
        method=key,
        features=examples.features,
        target=examples.target,
        cases=len(examples.truth),
        positives=int(examples.truth.sum()),
        data_sha256=table.sha256,
        validation=str(plan),
        scores=validation.estimates,
        notes=examples.notes,
        lobule_version=__version__,
        predictor=train(recipe, examples, seed),
    )
