"""Which model reads a table, and which of its columns the model takes."""

from dataclasses import replace

from lobule.core.errors import InputError, refusal
from lobule.core.reasons import Reason, because
from lobule.cytology.layouts import WBC, WDBC, WPBC, standard_names
from lobule.cytology.model import TableModel, shipped_model
from lobule.cytology.profiles import confirms
from lobule.cytology.summaries import is_own_measurement
from lobule.tables.header import is_unnamed, listed
from lobule.tables.refusals import about, with_advice
from lobule.tables.roles import SAMPLE_ROWS
from lobule.tables.table import Table


def shipped_model_for(table: Table) -> TableModel:
    if is_own_measurement(table.sheet.cells.columns):
        raise _not_wisconsin(table)
    if table.layout is None:
        with about(table.name):
            unknown = InputError(_what_is_missing(table))
            raise with_advice(unknown, ", or make a model of them with lobule fit")
    return shipped_model((WBC if table.layout is WBC else WDBC).name)


def as_model_input(table: Table, model: TableModel) -> Table:
    """The table with the model's features, in the model's order."""
    if table.layout is WPBC and model.target.is_malignancy:
        raise InputError(
            f"{table.name} is a prognosis table (WPBC): all its patients have cancer, so none can "
            "be called benign or malignant; to predict recurrence, make a model with lobule fit"
        )
    is_of_wdbc = set(model.features) <= set(WDBC.features)
    if is_of_wdbc and is_own_measurement(table.sheet.cells.columns):
        raise _not_wisconsin(table)
    if table.feature_names == model.features and table.categories == model.categories:
        return table
    columns = (_by_order if all(map(is_unnamed, model.features)) else _by_name)(table, model)
    return replace(
        table,
        sources=dict(zip(model.features, columns, strict=True)),
        categories=model.categories,
        id_name=None if table.id_name in columns else table.id_name,
        label_name=None if table.label_name in columns else table.label_name,
    )


def _not_wisconsin(table: Table) -> InputError:
    return refusal(
        "not_wisconsin",
        "{table} holds Lobule's own measurements of nuclei, which a model of WDBC cannot judge: "
        "they are in microns and from sections, and WDBC's have no unit and are from smears. "
        "Fit a model to labelled pictures' summary.csv with lobule fit, and give it as {@model}",
        table=table.name,
    )


def _by_order(table: Table, model: TableModel) -> list[str]:
    """Not by number: "column 3" is another column once an id or a label comes or goes."""
    columns = table.sheet.cells.columns
    is_array = table.sheet.has_header and all(map(is_unnamed, columns))
    if is_array and len(table.sources) < len(model.features) == len(columns):
        return columns  # an array holds features alone, though one may look like ids or labels
    if len(table.sources) != len(model.features):
        raise refusal(
            "missing_features",
            "{table} has {found} features and the model takes {count} unnamed ones; "
            "choose them, in order, with {@columns}",
            table=table.name,
            found=len(table.sources),
            count=len(model.features),
        )
    return list(table.sources.values())


def _by_name(table: Table, model: TableModel) -> list[str]:
    spelt = standard_names(table.sheet.cells.columns)
    names = list(spelt.values())
    holders = {name: column for column, name in spelt.items() if names.count(name) == 1}
    holders |= table.sources
    standard = standard_names(model.features)
    found = {
        name: holders.get(name) or table.sheet.find(name) or holders.get(standard.get(name, name))
        for name in model.features
    }
    columns = [column for column in found.values() if column]
    lacking = [name for name, column in found.items() if not column or columns.count(column) > 1]
    if lacking:
        raise refusal(
            "missing_features",
            "{table} is missing {missing} of the model's {count} features: {features}; "
            "if they go by other names, give those with {@columns}",
            table=table.name,
            missing=len(lacking),
            count=len(found),
            features=listed(lacking, 30),
        )
    return columns


def _what_is_missing(table: Table) -> Reason:
    names = list(standard_names(table.sheet.cells.columns).values())
    layout = max(WDBC, WBC, key=lambda layout: len(set(names) & set(layout.features)))
    known = [name for name in layout.features if name in names]
    count = len(table.sources)
    if twice := [name for name in known if names.count(name) > 1]:
        template = "two columns look like {feature}; choose the features with {@columns}"
        return because("ambiguous_columns", template, feature=twice[0])
    if not known and 3 <= count < len(WDBC.features) and confirms(WDBC, table.values[:SAMPLE_ROWS]):
        known = list(WDBC.features[:count])
    if known:
        lacking = [name for name in layout.features if name not in known]
        return because(
            "missing_features",
            "it seems to hold {found} of {layout}'s {count} features, and is missing {features}; "
            "name the columns with {@columns}",
            found=len(known),
            layout=layout.name.upper(),
            count=len(layout.features),
            features=listed(lacking, 30),
        )
    return because(
        "unknown_columns",
        "its {count} numeric columns are not known, by name or by their values, as WBC's 9 scores "
        "or WDBC's 30 measurements; name the columns with {@columns}",
        count=count,
    )
