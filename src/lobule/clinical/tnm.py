"""T from the size and N from the nodes, held against the categories that were stated (TNM 8)."""

from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from lobule.clinical.fields import FieldError
from lobule.clinical.inputs import ITC, MACRO, MICRO, MOLECULAR, N_CATEGORIES, T_CATEGORIES
from lobule.core.reasons import because

T, N = T_CATEGORIES.index, N_CATEGORIES.index
SENTINEL, CLINICAL = 1, 2
COUNT_CLASSES = (0, 1, 4, 10)
"""The least count of positive axillary nodes in each class that N tells apart."""
SOME = -1
"""In place of a class: there are positive nodes, and they were not counted."""

_AXILLARY = ("N1mi", "N1", "N1a", "N2", "N2a", "N3a")
_BEYOND_THE_AXILLA = ("N1b", "N1c", "N2b", "N3b", "N3c")


def group_of(category: str) -> str:
    return category if category in ("Tis", "N1mi") else category[:2]


def recorded_mm(size_mm: np.ndarray) -> np.ndarray:
    """Whole millimetres, halves upward. Nothing over 1 mm is rounded down to microinvasion."""
    return np.where(size_mm <= 1, 1, np.maximum(2, np.floor(size_mm + 0.5)))


def t_from_size(size_mm: np.ndarray) -> np.ndarray:
    classes = np.array([T(t) for t in ("T1mi", "T1a", "T1b", "T1c", "T2", "T3")])
    measured = classes[np.searchsorted([1, 5, 10, 20, 50], recorded_mm(size_mm))]
    return np.where(np.isnan(size_mm), T("TX"), measured)


def settle_t(stated: float | None, by_size: float) -> int:
    given, measured = T_CATEGORIES[int(stated or 0)], T_CATEGORIES[int(by_size)]
    if measured == "TX" or group_of(given) == "T4":
        return T(given)
    if given in ("TX", measured, group_of(measured)):
        return T(measured)
    template = "{@t} is {stated}, which disagrees with {@size_mm} ({measured}): give one"
    raise FieldError("t", because("facts_disagree", template, stated=given, measured=measured))


class Nodes(NamedTuple):
    """One patient's nodes, with nothing unknown."""

    positive: int
    deposit: int | None
    mammary: int
    infraclavicular: int
    supraclavicular: int

    @property
    def category(self) -> str:
        count, mammary = self.positive, self.mammary
        macro = count and self.deposit == MACRO
        first_that_fits = (
            (self.supraclavicular, "N3c"),
            (mammary == CLINICAL and count, "N3b"),
            (mammary == SENTINEL and macro and count >= 4, "N3b"),
            (self.infraclavicular or (macro and count >= 10), "N3a"),
            (mammary == CLINICAL, "N2b"),
            (macro and count >= 4, "N2a"),
            (mammary == SENTINEL, "N1c" if macro else "N1b"),
            (count, "N1a" if macro else "N1mi"),
            (self.deposit == ITC, "N0(i+)"),
            (self.deposit == MOLECULAR, "N0(mol+)"),
        )
        return next((category for fits, category in first_that_fits if fits), "N0")

    @property
    def axilla(self) -> "Nodes":
        return Nodes(self.positive, self.deposit, 0, 0, 0)

    def is_within(self, category: str) -> bool:
        return category in (self.category, group_of(self.category))


_EVERY_PATIENT = [
    Nodes(count, deposit, *sites)
    for count in COUNT_CLASSES
    for sites in product((0, SENTINEL, CLINICAL), (0, 1), (0, 1))
    for deposit in (None, MACRO, MICRO, ITC, MOLECULAR)
    if ((count or any(sites)) if deposit in (MACRO, MICRO) else not count)
]


@cache
def settle_n(
    stated: float | None, count: float | None, deposit: float | None, *sites: float | None
) -> tuple[int, tuple[Nodes, ...]]:
    """The category, and every state of the nodes that fits all the facts. None is "not given"."""
    counts = COUNT_CLASSES[1:] if count == SOME else COUNT_CLASSES if count is None else (count,)
    fitting = [
        one
        for one in _EVERY_PATIENT
        if one.positive in counts
        and deposit in (None, one.deposit)
        and all(site in (None, its) for site, its in zip(sites, one[2:], strict=True))
    ]
    if not fitting and count:
        template = (
            "nodes with only isolated tumour cells or molecular findings do not count as positive"
        )
        raise FieldError("nodes", because("facts_disagree", template))
    given = N_CATEGORIES[int(stated or 0)]
    # A site that was not mentioned is clear, unless the category itself speaks of it.
    usual = [one for one in fitting if one[2:] == tuple(site or 0 for site in sites)]
    if not usual and given not in _BEYOND_THE_AXILLA:
        raise _no_positive_node()
    if given != "NX":
        may_imply_a_site = count is None or given in _BEYOND_THE_AXILLA
        fitting = [one for one in (fitting if may_imply_a_site else usual) if one.is_within(given)]
        if not fitting and given in _AXILLARY:
            fitting = [one for one in usual if one.axilla.is_within(given)]
        if not fitting and group_of(given) == "N0" and deposit in (MACRO, MICRO):
            raise _no_positive_node()
        if not fitting:
            template = "{@n} is {stated}, which disagrees with what is given of the nodes"
            raise FieldError("n", because("facts_disagree", template, stated=given))
    else:
        fitting = usual
    if count is not None:
        fitting = [one for one in fitting if one.deposit in (None, MACRO)] or fitting
    categories = {one.category for one in fitting}
    for candidates in (categories, set(map(group_of, categories))):
        if len(candidates) == 1:
            return N(candidates.pop()), tuple(fitting)
    return N("NX"), tuple(fitting)


def _no_positive_node() -> FieldError:
    template = "{@deposit} is a metastasis, but there is no positive node"
    return FieldError("deposit", because("facts_disagree", template))
