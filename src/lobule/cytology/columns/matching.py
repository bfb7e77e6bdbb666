"""Which of a table's columns are a model's features."""

from collections.abc import Mapping
from dataclasses import replace

from lobule.core.errors import InputError, refusal
from lobule.core.reasons import Reason, because
from lobule.cytology.columns.recognition import confirms
from lobule.cytology.columns.summaries import is_own_measurement
from lobule.cytology.columns.wisconsin import WBC, WDBC, standard_names
from lobule.tables.header import is_unnamed, listed
from lobule.tables.layout import Layout
from lobule.tables.roles import SAMPLE_ROWS
from lobule.tables.sheet import about, with_advice
from lobule.tables.table import Table


def with_features(
    table: Table, features: tuple[str, ...], categories: Mapping[str, tuple[str, ...]]
) -> Table:
    """The table with a model's features, in the model's order."""
    if set(features) <= set(WDBC.features):
        _refuse_own_measurements(table)
    if table.feature_names == features and table.categories == categories:
        return table
    find_columns = _by_order if all(map(is_unnamed, features)) else _by_name
    columns = find_columns(table, features)
    return replace(
        table,
        sources=dict(zip(features, columns, strict=True)),
        categories=categories,
        id_name=None if table.id_name in columns else table.id_name,
        label_name=None if table.label_name in columns else table.label_name,
    )


def wisconsin_layout(table: Table) -> Layout:
    """WBC or WDBC, whichever has a model that reads the table. Otherwise it says what is amiss."""
    _refuse_own_measurements(table)
    if table.layout is None:
        with about(table.name):
            unknown = InputError(_what_is_missing(table))
            raise with_advice(unknown, ", or make a model of them with lobule fit")
    return WBC if table.layout is WBC else WDBC


def _refuse_own_measurements(table: Table) -> None:
    if not is_own_measurement(table.sheet.cells.columns):
        return
    raise refusal(
        "not_wisconsin",
        "{table} holds Lobule's own measurements of nuclei, which a model of WDBC cannot judge: "
        "they are in microns and from sections, and WDBC's have no unit and are from smears. "
        "Fit a model to labelled pictures' summary.csv with lobule fit, and give it as {@model}",
        table=table.name,
    )


def _by_order(table: Table, features: tuple[str, ...]) -> list[str]:
    """Not by number: "column 3" is another column once an id or a label comes or goes."""
    columns = table.sheet.cells.columns
    is_array = table.sheet.has_header and all(map(is_unnamed, columns))
    if is_array and len(table.sources) < len(features) == len(columns):
        return columns  # an array holds features alone, though one may look like ids or labels
    if len(table.sources) != len(features):
        raise refusal(
            "missing_features",
            "{table} has {found} features and the model takes {count} unnamed ones; "
            "choose them, in order, with {@columns}",
            table=table.name,
            found=len(table.sources),
            count=len(features),
        )
    return list(table.sources.values())


def _by_name(table: Table, features: tuple[str, ...]) -> list[str]:
    spelt = standard_names(table.sheet.cells.columns)
    names = list(spelt.values())
    holders = {name: column for column, name in spelt.items() if names.count(name) == 1}
    holders |= table.sources
    standard = standard_names(features)
    found = {
        name: holders.get(name) or table.sheet.find(name) or holders.get(standard.get(name, name))
        for name in features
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
    if len(known) == len(layout.features):
        used = standard_names(list(table.sources.values())).values()
        return because(
            "missing_features",
            "it has all of {layout}'s {count} features, but the choice of {@columns} or {@label} "
            "leaves out {features}: use them all",
            layout=layout.name.upper(),
            count=len(known),
            features=listed((name for name in known if name not in used), 30) or "some",
        )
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
