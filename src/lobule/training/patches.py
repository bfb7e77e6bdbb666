"""The one data loader: any source, as labelled tiles of one size and scale."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from lobule.core.errors import InputError, describe
from lobule.core.progress import Progress, silent
from lobule.inference.card import MAX_TILE_PX
from lobule.slides.opening import open_slide
from lobule.slides.picture import read_picture
from lobule.slides.scale import FINEST_MPP, MOST_ENLARGEMENT, ScaleError
from lobule.training import annotations
from lobule.training.items import Item, Source
from lobule.training.labels import label_key, sounds_like_tumour
from lobule.training.rows import Rows

PUBLIC_MPP = 8.0
PUBLIC_TILE_PX = 50
_COARSEST_MPP = 100
_LARGEST_DEFAULT_PX = 1024

Pixels = NDArray[np.uint8]


@dataclass(frozen=True)
class Geometry:
    """The tiles that a model takes, and the scale of pictures that state none."""

    tile_px: int
    mpp: float
    picture_mpp: float | None
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not 8 <= self.tile_px <= MAX_TILE_PX:
            raise InputError(f"a tile must be 8 to {MAX_TILE_PX} pixels a side, not {self.tile_px}")


@dataclass(frozen=True)
class Patches:
    """One entry per tile. A picture larger than a tile gives several, under one `picture`."""

    tiles: Rows
    labels: NDArray[np.intp]
    patients: NDArray[np.intp]
    pictures: NDArray[np.intp]
    classes: tuple[str, ...]
    patient_names: tuple[str, ...]
    picture_names: tuple[str, ...]
    fingerprints: tuple[str, ...]
    """Of each patient's first tile: it tells who trained a model without naming them."""
    sha256: str
    notes: tuple[str, ...]


def choose_geometry(
    source: Source, mpp: float | None, tile_px: int | None = None, model_mpp: float | None = None
) -> Geometry:
    """For a new model, give what the user asked for; for an existing one, its tile and scale."""
    for option, value in (("--mpp", mpp), ("--model-mpp", model_mpp)):
        if value is not None and not FINEST_MPP <= value <= _COARSEST_MPP:
            raise InputError(
                f"{option} {value:g} is no microscope's scale: expected {FINEST_MPP:g} to "
                f"{_COARSEST_MPP} µm a pixel"
            )
    pictures = [item for item in source.items if not item.annotations]
    if not pictures:
        return Geometry(
            PUBLIC_TILE_PX if tile_px is None else tile_px, model_mpp or PUBLIC_MPP, mpp
        )
    usual_px, stated = _usual_size(source.folder, pictures)
    notes: tuple[str, ...] = ()
    if mpp is None and len(pictures) == len(source.items) and len(stated) == 1:
        mpp = stated.pop()
        if mpp is None and source.is_public_set and usual_px <= PUBLIC_TILE_PX:
            mpp = PUBLIC_MPP
        elif mpp is None and (mpp := _implied_mpp(pictures, usual_px, tile_px, model_mpp)):
            notes = (f"Pictures of {usual_px} pixels were taken to be at {mpp:g} µm: see --mpp.",)
    if mpp is None:
        raise InputError(
            f"the pictures, of {usual_px} pixels, state no scale that they share: give it with "
            "--mpp, in µm per pixel"
        )
    model_mpp = model_mpp or mpp
    if mpp > MOST_ENLARGEMENT * model_mpp:
        raise InputError(f"a pixel spans {mpp:g} µm, and the model needs {model_mpp:g} µm")
    side_px = round(usual_px * mpp / model_mpp)
    tile_px = min(side_px, _LARGEST_DEFAULT_PX) if tile_px is None else tile_px
    if side_px < tile_px / 2:
        raise InputError(
            f"the pictures span {usual_px * mpp:.0f} µm, less than half of the "
            f"{tile_px * model_mpp:.0f} µm that the model looks at"
        )
    return Geometry(tile_px, model_mpp, mpp, notes)


def _implied_mpp(
    pictures: list[Item], usual_px: int, tile_px: int | None, model_mpp: float | None
) -> float | None:
    """Of pictures that were cut to the model's tile, or like the public set's."""
    if usual_px == tile_px and model_mpp:
        return model_mpp
    is_like_public = usual_px == PUBLIC_TILE_PX and {i.label for i in pictures} <= {"0", "1"}
    return PUBLIC_MPP if is_like_public else None


def _usual_size(folder: Path, pictures: list[Item]) -> tuple[int, set[float | None]]:
    """The commonest short side in a sample of the pictures, and the scales that they state."""
    sides: Counter[int] = Counter()
    scales: set[float | None] = set()
    problem = ""
    for item in pictures[:: max(1, len(pictures) // 25)]:
        try:
            with open_slide(folder / item.file) as picture:
                sides[min(picture.width, picture.height)] += 1
                scales.add(float(f"{picture.scale.mpp:.3g}") if picture.scale else None)
        except (InputError, OSError) as error:
            problem = describe(error)  # each is named when all are read
    if not sides:
        raise InputError(f"no picture can be read: {problem}")
    return max(sides, key=lambda side: (sides[side], side)), scales


@contextmanager
def load_patches(
    source: Source, geometry: Geometry, scratch: Path, progress: Progress = silent
) -> Iterator[Patches]:
    notes = [*source.notes, *geometry.notes]
    classes: dict[str, int] = {}
    patients: dict[str, int] = {}
    pictures: list[str] = []
    entries, fingerprints, digest = [], [], hashlib.sha256()
    with Rows((geometry.tile_px, geometry.tile_px, 3), np.uint8, scratch) as rows:
        for item, name, label, tiles in _read(source, geometry, notes, progress):
            if str(item.patient) not in patients:
                patients[str(item.patient)] = len(patients)
                fingerprints.append(hashlib.sha256(tiles.tobytes()).hexdigest()[:12])
            index = classes.setdefault(label_key(label), len(classes))
            entries += [(index, patients[str(item.patient)], len(pictures))] * len(tiles)
            pictures.append(name)
            rows.append(tiles)
            digest.update(tiles.tobytes() + f"{label}/{item.patient}".encode(errors="replace"))
        if not entries:
            raise InputError(f"{source.folder} gave no labelled tile. {' '.join(notes[-1:])}")
        labels, owners, origins = np.array(entries, np.intp).T
        order = np.argsort(np.argsort(list(classes)))
        yield Patches(
            rows, order[labels], owners, origins, tuple(sorted(classes)), tuple(patients),
            tuple(pictures), tuple(fingerprints), digest.hexdigest(), tuple(notes),
        )  # fmt: skip


def _read(
    source: Source, geometry: Geometry, notes: list[str], progress: Progress
) -> Iterator[tuple[Item, str, str, Pixels]]:
    outlines = {
        item.file: annotations.read_outlines(source.folder / item.annotations)
        for item in source.items
        if item.annotations
    }
    drawn = {name for areas in outlines.values() for name in areas if not name.endswith("*")}
    only_tumour = len(drawn) == 1 and sounds_like_tumour(min(drawn))
    if only_tumour:
        notes.append("Only tumour is outlined, so all other tissue counts as not tumour.")
    for done, item in enumerate(source.items):
        progress("Reading", done, len(source.items))
        path = source.folder / item.file
        try:
            if item.annotations:
                place = None
                for place, label, tile in annotations.cut_tiles(
                    path, outlines[item.file], geometry.tile_px, geometry.mpp,
                    geometry.picture_mpp, only_tumour,
                ):  # fmt: skip
                    yield item, f"{item.file}#{place}", label, tile[None]
                if place is None:
                    raise InputError("no outline covers a whole tile of tissue")
            else:
                yield item, item.file, str(item.label), _cover(read_picture(path), geometry)
        except ScaleError:
            raise
        except (InputError, OSError) as error:
            reason = describe(error).removeprefix(str(path)).removeprefix(path.name).lstrip(": ")
            notes.append(f"Skipped {item.file}: {reason}")


def _cover(picture: Pixels, geometry: Geometry) -> Pixels:
    """Tiles spread evenly over a picture. A short side, as at a slide's edge, is mirrored."""
    side, zoom = geometry.tile_px, (geometry.picture_mpp or geometry.mpp) / geometry.mpp
    if zoom != 1:
        size = max(1, round(picture.shape[1] * zoom)), max(1, round(picture.shape[0] * zoom))
        picture = np.asarray(Image.fromarray(picture).resize(size, Image.Resampling.LANCZOS))
    if picture.shape[:2] == (side, side):
        return picture[None]
    short = [(0, max(0, side - length)) for length in picture.shape[:2]]
    picture = np.pad(picture, [*short, (0, 0)], mode="symmetric")
    ys, xs = (
        np.linspace(0, length - side, -(-length // side)).round().astype(int)
        for length in picture.shape[:2]
    )
    return np.stack([picture[y : y + side, x : x + side] for y in ys for x in xs])
