"""The diagnosed slides as their stored embeddings, with any outlines."""

import csv
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import h5py
import numpy as np
import shapely
from numpy.typing import NDArray

from lobule.core.errors import InputError, describe
from lobule.core.labels import BENIGN, label_key
from lobule.datasets.annotations import read_class_areas
from lobule.datasets.labels import means_other, means_tumour
from lobule.datasets.splits import Indices
from lobule.inference.head import Bag, Floats
from lobule.learning.diagnoses import Diagnoses
from lobule.results.folder import unchanged
from lobule.results.provenance import Provenance, SlideRecord
from lobule.tiles.storage import LAYOUT, EncoderRecord
from lobule.tumour.learned import bag_of

UNMARKED = -1
_MAX_HELD_BYTES = 400 * 2**20
_MIN_INSIDE = 0.5


@dataclass(frozen=True, eq=False)
class Example:
    """A diagnosed slide's tiles. Their embeddings stay on the disk, unless all fit in memory."""

    row: int
    """In the `Diagnoses`."""
    label: int
    patient: int
    made: Provenance[EncoderRecord | None]
    file: Path
    boxes: NDArray[np.int64]
    """Each tile's left, top, right and bottom, in level-0 pixels."""
    shares: Floats
    prior: Floats
    marks: Indices
    shipped_score: float = np.nan
    """NaN if the shipped model could not assess it."""
    held: Bag | None = None

    @property
    def slide(self) -> SlideRecord:
        return self.made.slide

    @property
    def tiles(self) -> int:
        return len(self.boxes)

    def features(self, rows: Indices | slice = slice(None)) -> Floats:
        if self.held is not None:
            return self.held.features[rows]
        with h5py.File(self.file, locking=False) as file:
            return file["features"][rows]

    def bag(self) -> Bag:
        if self.held is not None:
            return self.held
        return bag_of(self.features(), self.boxes, self.slide.mpp_x, self.shares, self.prior)


def read_examples(
    diagnoses: Diagnoses, folders: Sequence[Path | str]
) -> tuple[list[Example], dict[int, str]]:
    """The slides that have embeddings, and why the others have none, by row.

    `folders` has each slide's folder of tiles, or else the reason for having none.
    """
    examples, left_out = [], {}
    for row, folder in enumerate(folders):
        try:
            if isinstance(folder, str):
                raise InputError(folder)
            examples.append(_example(diagnoses, row, folder))
        except (InputError, OSError) as error:
            left_out[row] = describe(error)
    recipes = Counter(map(_recipe, examples))
    if len(recipes) > 1:
        odd = next(one for one in examples if _recipe(one) == recipes.most_common()[-1][0])
        raise InputError(
            f"{odd.slide.file} was embedded with another encoder, arithmetic or tile than the "
            "rest, which a model could learn: run lobule tiles on all the slides alike"
        )
    # Copies of one slide must stay in one fold, whoever they are listed under.
    owners: dict[str, int] = {}
    joined: dict[int, int] = {}
    for one in examples:
        joined.setdefault(one.patient, owners.get(one.slide.sha256, one.patient))
        owners.setdefault(one.slide.sha256, joined[one.patient])
    return [replace(one, patient=joined[one.patient]) for one in examples], left_out


def _recipe(example: Example) -> tuple[object, ...]:
    made = example.made
    tiles = made.settings["tile_px"], made.settings["tile_mpp"], made.settings.get("for_learning")
    return made.model, (made.runtime or {}).get("precision"), *tiles


def _example(diagnoses: Diagnoses, row: int, folder: Path) -> Example:
    stored = LAYOUT.read(folder)
    if stored.provenance.model is None:
        raise InputError("it was cut into pictures, and not embedded: give lobule tiles a --model")
    if not stored.tiles:
        raise InputError("it has no tile")
    with unchanged(folder, "tiles.csv", stored).open(newline="") as file:
        table = np.array([cells[:5] for cells in csv.reader(file)][1:], float)
    boxes = np.hstack([table[:, :2], table[:, :2] + table[:, 2:4]]).astype(np.int64)
    label, slide = int(diagnoses.labels[row]), stored.provenance.slide
    marks = np.full(len(boxes), UNMARKED)
    if outlines := diagnoses.outlines[row]:
        for name, area in read_class_areas(outlines, slide).items():
            if (marked := _class_of(name, label, diagnoses)) is not None:
                marks[_lie_in(boxes, table[:, 4], area)] = marked
    patient, file_of_features = int(diagnoses.patients[row]), folder / LAYOUT.data_file
    no_prior = np.zeros(len(boxes))
    return Example(
        row,
        label,
        patient,
        stored.provenance,
        file_of_features,
        boxes,
        table[:, 4],
        no_prior,
        marks,
    )


def _class_of(outlined: str, label: int, diagnoses: Diagnoses) -> int | None:
    """An outline of tumour, or an accepted region, shows its slide's own diagnosis."""
    keys = [label_key(name) for name in diagnoses.classes]
    others = [at for at, name in enumerate(diagnoses.classes) if name not in diagnoses.tumour]
    if outlined in keys:
        return keys.index(outlined)
    if means_tumour(outlined):
        return None if diagnoses.tumour and label in others else label
    if means_other(outlined) and diagnoses.tumour:
        return min(others, key=lambda at: (at != label, keys[at] not in BENIGN))
    return None


def _lie_in(boxes: NDArray, shares: Floats, area: shapely.Geometry) -> NDArray[np.bool_]:
    """The tiles that have half of their tissue's area in it, or that hold half of a small part."""
    tiles, parts = shapely.box(*boxes.T), shapely.get_parts(area)
    tile, part = shapely.STRtree(parts).query(tiles, "intersects")
    common = shapely.area(shapely.intersection(tiles[tile], parts[part]))
    is_inside = np.bincount(tile, common, len(tiles)) >= _MIN_INSIDE * shapely.area(tiles) * shares
    is_inside &= np.isin(np.arange(len(tiles)), tile)
    is_inside[tile[common >= _MIN_INSIDE * shapely.area(parts[part])]] = True
    return is_inside


def held_in_memory(examples: Sequence[Example]) -> list[Example]:
    """The same examples with their embeddings read once and for all, if those are small."""
    if sum(one.file.stat().st_size for one in examples) > _MAX_HELD_BYTES:
        return list(examples)
    return [replace(one, held=one.bag()) for one in examples]
