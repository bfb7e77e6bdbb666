"""Scoring the immunostain of one slide."""

from dataclasses import dataclass
from typing import Any, Unpack

from lobule.cells.analysis import NucleusAnalysis
from lobule.core.errors import InputError
from lobule.core.progress import Progress, silent
from lobule.core.reasons import Reason, because
from lobule.ihc.nuclei import described, unmixed
from lobule.ihc.pattern import why_not_nuclear
from lobule.ihc.result import IhcResult
from lobule.ihc.scores import MARKER_NAMES, Marker
from lobule.results.layers import Coverage, Detections
from lobule.results.options import Keywords, Location, Options
from lobule.tissue.suitability import Stain
from lobule.tissue.tiler import Tiler

_LIMITS = (0.01, 1.5)


class IhcKeywords(Keywords, total=False):
    model: Location | None
    positive_from: float | None


@dataclass(frozen=True, kw_only=True)
class IhcOptions(Options):
    marker: Marker | None = None
    positive_from: float | None = None
    """The optical density of DAB from which a nucleus is positive. None follows the slide."""

    def __post_init__(self) -> None:
        super().__post_init__()
        marker = str(self.marker).casefold().replace("-", "")
        if marker not in MARKER_NAMES:
            raise InputError(because("out_of_range", "{@marker} must be ki67, er or pr"))
        object.__setattr__(self, "marker", marker)
        check_limit(self.positive_from)


def check_limit(positive_from: float | None) -> None:
    if positive_from is not None and not _LIMITS[0] <= positive_from <= _LIMITS[1]:
        template = "{@positive_from} is an optical density, from {least} to {most}"
        raise InputError(because("out_of_range", template, least=_LIMITS[0], most=_LIMITS[1]))


class IhcScore(NucleusAnalysis[IhcOptions, IhcResult]):
    """Grades each tumour nucleus of a section that is stained with DAB and haematoxylin."""

    name = "ihc"
    version = 1
    options_type = IhcOptions
    result_type = IhcResult
    stains = (Stain.IMMUNOSTAIN,)
    stage = "Scoring immunostains"
    describe = staticmethod(described)
    share_of_threshold = 0.6  # a counterstain is pale

    def conclude(
        self, found: Detections, tiler: Tiler, coverage: Coverage
    ) -> tuple[Detections, Reason | None, dict[str, Any]]:
        nuclei, colours = unmixed(found)
        limit = self.options.positive_from or nuclei.usual_limit(str(self.options.marker))
        particulars = {"stain_colours": colours, "positive_from": limit}
        return nuclei.graded(limit), why_not_nuclear(found, tiler, coverage), particulars


def score_ihc(
    path: Location,
    marker: Marker,
    *,
    threads: int | None = None,
    progress: Progress = silent,
    **options: Unpack[IhcKeywords],
) -> IhcResult:
    """Count the brown tumour nuclei of a slide or picture that is stained for `marker`.

    A nucleus is positive from an optical density of DAB of `positive_from`, which by default
    follows the slide. Benign and in situ epithelium count unless a `mask` leaves them out, and a
    mask of outlines gives figures for each. `model` is a model for nuclei.
    The other options are those of `analyse_slide`.
    """
    return IhcScore(IhcOptions(marker=marker, **options), threads).run(path, progress)
