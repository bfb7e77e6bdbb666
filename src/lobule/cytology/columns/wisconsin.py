"""The Wisconsin tables' columns, and the names under which people save them."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from difflib import get_close_matches

import numpy as np

from lobule.cytology.columns.summaries import is_own_measurement
from lobule.tables.header import name_key
from lobule.tables.layout import Layout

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

WBC = Layout("wbc", tuple(WBC_HELP), label_codes=("2", "4"))
WDBC = Layout("wdbc", tuple(f"{name}_{kind}" for kind in _STATISTICS for name in _MEASURES))
WPBC = Layout("wpbc", (*WDBC.features, "tumour_size", "positive_nodes"), is_prognosis=True)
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


# Beside a feature's name, these words make it another quantity.
_OTHER_QUANTITY = re.compile(
    r"log\d*|ln|sqrt|root|squared?|sq|exp|z|zscore|norm(ali[sz]ed)?|(re)?scaled|standardi[sz]ed"
    r"|min(imum)?|smallest|median|mode|range|var(iance)?|cv|skew(ness)?|kurtosis|sum|total|ratio"
    r"|rank|percent(ile)?|pct|diff(erence)?|delta|change|prev(ious)?|old|not?|non|missing|flag"
    r"|date|id|bin(ned)?|low(er)?|high(er)?|upper|q[13]|tumou?r|lesion|mass|breast|field|\d+"
)


_POWER = {"radius": 1, "perimeter": 1, "area": 2}
LENGTH_POWERS = np.array([_POWER.get(name.split("_")[0], 0) for name in WDBC.features])


def standard_names(columns: Sequence[str]) -> dict[str, str]:
    """The standard name of each column that is spelt like a Wisconsin feature.

    A name with one more word, as "Bare nuclei score", counts if no column has the name alone.
    """
    if is_own_measurement(columns):
        return {}
    keys = {column: name_key(column) for column in columns if len(column) < 80}
    # UCI counts radius1 to radius3; pandas renames repeats as radius, radius.1, radius.2.
    digits = ("", "1", "2") if _counts_from_nothing(keys.values()) else ("1", "2", "3")
    statistic_of = _STATISTIC_OF | dict(zip(digits, _STATISTICS, strict=True))

    def exactly(key: str) -> str | None:
        return _SPELLINGS.get(key) or _measure(key, statistic_of)

    def roughly(key: str) -> str | None:
        return exactly(key) or _misspelt_measure(key, statistic_of) or _nearest(key, _SPELLINGS)

    spelt, extended = {}, {}
    for column, key in keys.items():
        bare = re.sub(r"\(.*\)|\[.*\]", "", column)
        if name := exactly(key):
            spelt[column] = name
        elif readings := _less_a_word(column, exactly) or (
            not exactly(name_key(bare)) and _less_a_word(bare, exactly)
        ):
            names, words = zip(*readings, strict=True)
            if len(set(names)) == 1 and not any(map(_OTHER_QUANTITY.fullmatch, words)):
                extended[column] = names[0]
        elif name := roughly(key) or (roughly(name_key(bare)) if bare != column else None):
            spelt[column] = name
    return spelt | {column: name for column, name in extended.items() if name not in spelt.values()}


def _less_a_word(column: str, exactly: Callable[[str], str | None]) -> list[tuple[str, str]]:
    """Each feature that the heading names once one word is left out, with that word."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column)
    words = re.findall(r"\d+ ?(?:[-–_]|to) ?\d+|[^\W_]+", spaced)  # a range is one word
    rests = ((" ".join(words[:at] + words[at + 1 :]), word) for at, word in enumerate(words))
    return [(name, word.lower()) for rest, word in rests if (name := exactly(name_key(rest)))]


def _counts_from_nothing(keys: Iterable[str]) -> bool:
    return {"radius", "radius1", "radius2"} <= set(keys)


def _readings(key: str, statistic_of: Mapping[str, str]) -> list[tuple[str, str]]:
    return [
        (rest, kind)
        for word, kind in statistic_of.items()
        for rest in (key.removesuffix(word), key.removeprefix(word))
        if rest != key
    ]


def _measure(key: str, statistic_of: Mapping[str, str]) -> str | None:
    for rest, kind in [*_readings(key, statistic_of), (key, "mean")]:
        if rest in _MEASURE_SPELLINGS:
            return f"{_MEASURE_SPELLINGS[rest]}_{kind}"
    return None


def _misspelt_measure(key: str, statistic_of: Mapping[str, str]) -> str | None:
    """Forgiven only beside a clear statistic: the longest, as "sem" ends in "m"."""
    for rest, kind in sorted(_readings(key, statistic_of), key=lambda one: len(one[0]))[:1]:
        if measure := _nearest(rest, _MEASURE_SPELLINGS):
            return f"{measure}_{kind}"
    return None


def _nearest(key: str, spellings: Mapping[str, str]) -> str | None:
    close = get_close_matches(key, spellings, n=1, cutoff=0.86)
    return spellings[close[0]] if close else None


def proportions(values: np.ndarray) -> np.ndarray:
    """WDBC's features after the mean radius, as they are whatever the unit of length.

    Lengths are in mean radii, and areas in their square.
    """
    radius = np.where(values[:, :1] > 0, values[:, :1], np.nan)
    units = np.column_stack([np.ones(len(values)), radius, radius**2])
    return values[:, 1:] / units[:, LENGTH_POWERS[1:]]
