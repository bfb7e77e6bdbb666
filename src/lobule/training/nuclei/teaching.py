"""Fields that a large network labels, so that a narrow one can learn from unmarked tissue."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from lobule.cells.model import NucleusModel
from lobule.cells.nuclei import RAYS, Floats, candidates, survives_suppression
from lobule.training.nuclei.annotations import UNKNOWN
from lobule.training.nuclei.fields import OUTLINE_POINTS, AnnotatedField
from lobule.training.nuclei.scoring import MATCH_PX, Found

_FAINTEST_PEAK = 0.1
_FAINTEST_TAUGHT = 0.2
_SURE_PEAK = 0.65
_POINTS = np.arange(OUTLINE_POINTS) * RAYS // OUTLINE_POINTS


def with_outlines(field: AnnotatedField, model: NucleusModel) -> AnnotatedField:
    """Each dot takes the outline of the nucleus that the model finds there, if it finds one."""
    nuclei = model.find(np.ascontiguousarray(field.pixels[..., :3]), _FAINTEST_PEAK)
    found = Found.of(nuclei[survives_suppression(nuclei)])
    gaps, nearest = KDTree(found.centres).query(field.centres, distance_upper_bound=MATCH_PX)
    chosen = np.isfinite(gaps) & ~field.is_outlined
    chosen &= np.bincount(nearest, minlength=len(found.centres) + 1)[nearest] == 1
    outlines = field.outlines.copy()
    outlines[chosen] = found.outlines[nearest[chosen]][:, _POINTS]
    return replace(field, outlines=outlines)


def model_labelled(name: str, rgb: NDArray[np.uint8], teacher: NucleusModel) -> AnnotatedField:
    """A picture, whose sides are multiples of 32, with the teacher's mean answer to four turns."""
    turned = (_turned_back(teacher, rgb, turns) for turns in range(4))
    centre, kind, radii = (np.mean(each, axis=0) for each in zip(*turned, strict=True))
    nuclei = candidates(centre, kind, radii, _FAINTEST_TAUGHT)
    nuclei = nuclei[survives_suppression(nuclei)]
    found = Found.of(nuclei)
    return AnnotatedField(
        name,
        name,
        np.dstack([rgb, np.full(rgb.shape[:2], 255, np.uint8)]),
        found.centres,
        found.classes,
        found.outlines[:, _POINTS],
        np.minimum(1, nuclei.strength / _SURE_PEAK) ** 1.5,
        nuclei.classes,
    )


def with_classes(field: AnnotatedField, teacher: NucleusModel) -> AnnotatedField:
    """Each nucleus without a class takes that of the nucleus that the teacher finds there."""
    found = Found.of(teacher.find(np.ascontiguousarray(field.pixels[..., :3]), _FAINTEST_PEAK))
    gaps, nearest = KDTree(found.centres).query(field.centres, distance_upper_bound=MATCH_PX)
    chosen = np.isfinite(gaps) & (field.classes == UNKNOWN)
    classes = field.classes.copy()
    classes[chosen] = found.classes[nearest[chosen]]
    return replace(field, classes=classes)


def _turned_back(teacher: NucleusModel, rgb: NDArray[np.uint8], turns: int) -> list[Floats]:
    answers = teacher.network.run(np.ascontiguousarray(np.rot90(rgb, turns))[None])
    centre, kind, radii = (np.rot90(answer[0], -turns, (1, 2)) for answer in answers)
    return [centre, kind, np.roll(radii, turns * RAYS // 4, axis=0)]
