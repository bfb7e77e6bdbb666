"""The Wisconsin tables' columns, and the names under which people save them."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from lobule.tables.header import name_key


@dataclass(frozen=True)
class Layout:
    name: str
    features: tuple[str, ...]


# Each score's title, and what 1 and 10 mean.
WBC_HELP = {
    "clump_thickness": ("Clump thickness", "cells in single layers", "heaped in many layers"),
    "cell_size_uniformity": ("Uniformity of cell size", "all alike", "widely varied"),
    "cell_shape_uniformity": ("Uniformity of cell shape", "all alike", "widely varied"),
    "marginal_adhesion": ("Marginal adhesion", "edge cells hold together", "they fall apart"),
    "epithelial_cell_size": ("Single epithelial cell size", "normal", "much enlarged"),
    "bare_nuclei": ("Bare nuclei", "few nuclei lack cytoplasm", "most do"),
    "bland_chromatin": ("Bland chromatin", "fine and even", "coarse"),
    "normal_nucleoli": ("Normal nucleoli", "tiny or unseen", "large, several"),
    "mitoses": ("Mitoses", "none or rare", "many"),
}
_MEASURES = (
    *("radius", "texture", "perimeter", "area", "smoothness", "compactness", "concavity"),
    *("concave_points", "symmetry", "fractal_dimension"),
)
_STATISTICS = {
    "mean": "mean average avg ave m",
    "se": "standarderror standard sderror stderror stderr error err sem se stdev stddev std sd",
    "worst": "worst largest extreme maximum max w",
}

WBC = Layout("wbc", tuple(WBC_HELP))
WDBC = Layout("wdbc", tuple(f"{name}_{kind}" for kind in _STATISTICS for name in _MEASURES))
WPBC = Layout("wpbc", (*WDBC.features, "tumour_size", "positive_nodes"))
LAYOUTS = {layout.name: layout for layout in (WBC, WDBC, WPBC)}

_OTHER_SPELLINGS = {
    "clump_thickness": "clthickness clump thickness clumpthick",
    "cell_size_uniformity": "cellsize unifcellsize uniformitycellsize sizeuniformity "
    "uniformcellsize unifsize uniformsize sizeunif uniformitysize usize",
    "cell_shape_uniformity": "cellshape unifcellshape uniformitycellshape shapeuniformity "
    "uniformcellshape unifshape uniformshape shapeunif uniformityshape ushape",
    "marginal_adhesion": "margadhesion adhesion adhes",
    "epithelial_cell_size": "epithcsize singleepicellsize singleepithcellsize epithelialsize "
    "singleepithelialsize singleepithelial epithsize secellsize",
    "bare_nuclei": "barenuc",
    "bland_chromatin": "blcromatin blandchrom chromatin",
    "normal_nucleoli": "normnucleoli nucleoli",
    "mitoses": "mitosis",
    "tumour_size": "tumorsize tsize",
    "positive_nodes": "lymphnodestatus lymphnodes lymphstatus pnodes",
}
_SPELLINGS = {
    name_key(spelling): name
    for name, others in _OTHER_SPELLINGS.items()
    for spelling in (name, *WBC_HELP.get(name, ())[:1], *others.split())
}
_MEASURE_SPELLINGS = {name_key(name): name for name in _MEASURES} | {
    "concavepts": "concave_points",
    "fractaldim": "fractal_dimension",
    "fractal": "fractal_dimension",
}
_STATISTIC_OF = {word: kind for kind, words in _STATISTICS.items() for word in words.split()}


def standard_names(columns: Sequence[str]) -> dict[str, str]:
    """The standard name of each column that is spelt like a Wisconsin feature."""
    keys = {column: name_key(column) for column in columns if len(column) < 80}
    # UCI counts radius1 to radius3; pandas renames repeats as radius, radius.1, radius.2.
    digits = ("", "1", "2") if _counts_from_nothing(keys.values()) else ("1", "2", "3")
    statistic_of = _STATISTIC_OF | dict(zip(digits, _STATISTICS, strict=True))

    def standard(key: str) -> str | None:
        return _SPELLINGS.get(key) or _measure(key, statistic_of) or _nearest(key, _SPELLINGS)

    found = {}
    for column, key in keys.items():
        without_unit = name_key(re.sub(r"\(.*\)|\[.*\]", "", column))
        if name := standard(key) or (without_unit != key and standard(without_unit)):
            found[column] = name
    return found


def _counts_from_nothing(keys: Iterable[str]) -> bool:
    return {"radius", "radius1", "radius2"} <= set(keys)


def _measure(key: str, statistic_of: Mapping[str, str]) -> str | None:
    readings = [
        (rest, kind)
        for word, kind in statistic_of.items()
        for rest in (key.removesuffix(word), key.removeprefix(word))
        if rest != key
    ]
    for rest, kind in [*readings, (key, "mean")]:
        if rest in _MEASURE_SPELLINGS:
            return f"{_MEASURE_SPELLINGS[rest]}_{kind}"
    # A misspelling is forgiven only beside a clear statistic: the longest, as "sem" ends in "m".
    for rest, kind in sorted(readings, key=lambda reading: len(reading[0]))[:1]:
        if measure := _nearest(rest, _MEASURE_SPELLINGS):
            return f"{measure}_{kind}"
    return None


def _nearest(key: str, spellings: Mapping[str, str]) -> str | None:
    close = get_close_matches(key, spellings, n=1, cutoff=0.86)
    return spellings[close[0]] if close else None
