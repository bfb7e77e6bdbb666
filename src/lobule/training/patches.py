"""The one data loader: any data set, as labelled tiles of one size and scale."""

import hashlib
import math
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from lobule.core.errors import InputError, describe, refusal
from lobule.core.labels import label_key
from lobule.core.progress import Progress, silent
from lobule.core.reasons import because
from lobule.datasets.annotations import read_class_areas
from lobule.datasets.dataset import Dataset, Item
from lobule.datasets.labels import means_other, means_tumour
from lobule.datasets.reading import read_dataset
from lobule.inference.card import MAX_TILE_PX
from lobule.results.registry import result_files
from lobule.slides.opening import open_slide
from lobule.slides.precedence import RunScale, run_scale
from lobule.slides.reader import Box
from lobule.slides.readers.picture import MAX_PICTURE_PIXELS
from lobule.slides.scale import FINEST_MPP, MAX_ENLARGEMENT, ScaleError
from lobule.slides.slide import Slide
from lobule.training import annotated_tiles
from lobule.training.disk_array import DiskArray
from lobule.training.fingerprints import Fingerprints, of_file, of_tiles

_SLIDE_TILE_PX, _SLIDE_MPP = 50, 8.0  # as the shipped first look has them
_MAX_MPP = 100
_MAX_DEFAULT_TILE_PX = 1024
_WIDEST_FIELD_UM = 2200
"""The view of a 10x objective. A wider picture is seldom all of one class."""
_SAMPLE = 25

Pixels = NDArray[np.uint8]
_Number = TypeVar("_Number", int, float)


@dataclass(frozen=True)
class Geometry:
    """The tiles that a model takes, and the scale of pictures that state none."""

    tile_px: int
    mpp: float
    picture_mpp: float | None
    notes: tuple[str, ...] = ()
    is_correction: bool = False
    """Whether `picture_mpp` replaces the scales that pictures state."""

    def __post_init__(self) -> None:
        if not 8 <= self.tile_px <= MAX_TILE_PX:
            raise InputError(f"a tile must be 8 to {MAX_TILE_PX} pixels a side, not {self.tile_px}")


@dataclass(frozen=True)
class Patches:
    """A data set as tiles. A picture larger than a tile gives several, under one `picture`."""

    tiles: DiskArray
    labels: NDArray[np.intp]
    patients: NDArray[np.intp]
    pictures: NDArray[np.intp]
    classes: tuple[str, ...]
    patient_names: tuple[str, ...]
    picture_names: tuple[str, ...]
    fingerprints: Fingerprints
    sha256: str
    notes: tuple[str, ...]
    sources: NDArray[np.intp]
    source_names: tuple[str, ...]
    """Laboratories or data sets. Pictures of no stated source are under ""."""


def find_pictures(data: Path | str, independent: bool = False) -> Dataset:
    """The data set in a folder or manifest, without any results that were saved among it."""
    return read_dataset(Path(data), result_files, independent)


def choose_geometry(
    dataset: Dataset, mpp: float | None, tile_px: int | None = None, model_mpp: float | None = None
) -> Geometry:
    """The tiles to cut. `tile_px` and `model_mpp` are an existing model's, or the user's choice."""
    for setting, value in (("{@mpp}", mpp), ("{@model_mpp}", model_mpp)):
        if value is not None and not FINEST_MPP <= value <= _MAX_MPP:
            template = setting + (
                " {mpp:g} is no microscope's scale: expected {least:g} to {most:g} µm a pixel"
            )
            raise InputError(
                because("bad_scale", template, mpp=value, least=FINEST_MPP, most=_MAX_MPP)
            )
    pictures = [item for item in dataset.items if not item.annotations]
    if not pictures:
        return Geometry(
            _SLIDE_TILE_PX if tile_px is None else tile_px, model_mpp or _SLIDE_MPP, mpp
        )
    run = run_scale(mpp, (s for item, _, s in _sizes(dataset, pictures) if item.mpp is None))
    step = max(1, len(pictures) // _SAMPLE)
    if not (sample := list(_sizes(dataset, pictures[::step]))):
        _refuse_unreadable(dataset.folder / pictures[0].file)
    notes: tuple[str, ...] = ()
    if mpp is None and (unscaled := [side for item, side, s in sample if not (item.mpp or s)]):
        usual_px, known = _commonest(unscaled), dataset.patch_scale
        if known and known.is_certain and usual_px <= known.side_px:
            run = RunScale(known.mpp)
        elif len(unscaled) == len(sample) and len(pictures) == len(dataset.items):
            implied = known.mpp if known and usual_px == known.side_px else None
            run = RunScale(model_mpp if usual_px == tile_px and model_mpp else implied)
            template = "Pictures of {side} pixels were taken to be at {mpp:g} µm: see {@mpp}."
            notes = (str(because("implied_scale", template, side=usual_px, mpp=run.mpp or 0)),)
        if run.mpp is None:
            template = (
                "pictures of {side} pixels state no scale: give it in µm per pixel, with {@mpp} "
                "or in a manifest's column mpp"
            )
            raise ScaleError(because("no_scale", template, side=usual_px))
    scales = [run.given(item.mpp, bool(s)) or s or 0 for item, _, s in sample]
    model_mpp = model_mpp or _commonest(scales)
    if min(scales) > MAX_ENLARGEMENT * model_mpp:
        raise InputError(f"a pixel spans {min(scales):g} µm, and the model needs {model_mpp:g} µm")
    sides = [round(side * s / model_mpp) for (_, side, _), s in zip(sample, scales, strict=True)]
    tile_px = min(_commonest(sides), _MAX_DEFAULT_TILE_PX) if tile_px is None else tile_px
    if max(sides) < tile_px / 2:
        raise InputError(
            f"the pictures span {max(sides) * model_mpp:.0f} µm, less than half of the "
            f"{tile_px * model_mpp:.0f} µm that the model looks at"
        )
    return Geometry(tile_px, model_mpp, run.mpp, notes, run.is_correction)


def refuse_whole_slides(dataset: Dataset, geometry: Geometry) -> None:
    """Most of a slide with a tumour is not tumour, so its label cannot be given to every tile."""
    pictures = [i for i in dataset.items if not (i.annotations or means_other(str(i.label)))]
    run = RunScale(geometry.picture_mpp, geometry.is_correction)
    for item, side_px, stated in _sizes(dataset, pictures[:: len(pictures) // _SAMPLE + 1]):
        side_um = side_px * (run.given(item.mpp, bool(stated)) or stated or 0)
        if side_um > _WIDEST_FIELD_UM:
            template = (
                "{file} is {side:.3g} mm across and has no outlines, so its label would not hold "
                "for each tile: lobule learn takes slides with one diagnosis each"
            )
            raise refusal("whole_slides", template, file=item.file, side=side_um / 1000)


def _sizes(dataset: Dataset, pictures: list[Item]) -> Iterator[tuple[Item, int, float | None]]:
    """The short side and the stated scale of each picture that opens."""
    for item in pictures:
        with suppress(InputError, OSError), open_slide(dataset.folder / item.file) as picture:
            stated = float(f"{picture.scale.mpp:.3g}") if picture.scale else None
            yield item, min(picture.width, picture.height), stated


def _refuse_unreadable(path: Path) -> None:
    try:
        open_slide(path).close()
    except (InputError, OSError) as error:
        raise InputError(f"no picture can be read: {describe(error)}") from error


def _commonest(values: list[_Number]) -> _Number:
    counts = Counter(values)
    return max(counts, key=lambda value: (counts[value], value))


@contextmanager
def load_patches(
    dataset: Dataset, geometry: Geometry, scratch: Path, progress: Progress = silent
) -> Iterator[Patches]:
    """Decode every tile into a file in `scratch`, which vanishes on leaving the context."""
    notes = [*dataset.notes, *geometry.notes]
    classes: dict[str, int] = {}
    patients: dict[str, int] = {}
    sources: dict[str, int] = {}
    pictures: list[str] = []
    fingerprints: Fingerprints = {}
    entries, digest, previous = [], hashlib.sha256(), None
    with DiskArray((geometry.tile_px, geometry.tile_px, 3), np.uint8, scratch) as rows:
        for item, name, label, tiles in _read(dataset, geometry, notes, progress):
            patient = patients.setdefault(str(item.patient), len(patients))
            own = fingerprints.setdefault(str(item.patient), set())
            own |= of_tiles(tiles)
            if item is not previous:  # a patch, being small, is known by its pixels alone
                own |= of_file(dataset.folder / item.file, from_bytes=2 * tiles[0].nbytes)
            previous = item
            index = classes.setdefault(label_key(label), len(classes))
            origin = sources.setdefault(item.source or "", len(sources))
            entries += [(index, patient, len(pictures), origin)] * len(tiles)
            pictures.append(name)
            rows.append(tiles)
            digest.update(tiles.tobytes() + f"{label}/{item.patient}".encode(errors="replace"))
        if not entries:
            raise InputError(f"{dataset.folder} gave no labelled tile. {' '.join(notes[-1:])}")
        labels, owners, origins, laboratories = np.array(entries, np.intp).T
        order = np.argsort(np.argsort(list(classes)))
        yield Patches(
            rows, order[labels], owners, origins, tuple(sorted(classes)), tuple(patients),
            tuple(pictures), fingerprints, digest.hexdigest(), tuple(notes),
            laboratories, tuple(sources),
        )  # fmt: skip


def _read(
    dataset: Dataset, geometry: Geometry, notes: list[str], progress: Progress
) -> Iterator[tuple[Item, str, str, Pixels]]:
    files = (dataset.folder / item.annotations for item in dataset.items if item.annotations)
    drawn = {name for file in files for name in read_class_areas(file) if not name.endswith("*")}
    only_tumour = len(drawn) == 1 and means_tumour(min(drawn))
    if only_tumour:
        notes.append("Only tumour is outlined, so all other tissue counts as not tumour.")
    run = RunScale(geometry.picture_mpp, geometry.is_correction)
    contradicted: list[tuple[str, float, float, float]] = []
    for done, item in enumerate(dataset.items):
        progress("Reading", done, len(dataset.items))
        path = dataset.folder / item.file
        try:
            if item.annotations:
                place = None
                for place, label, tile in annotated_tiles.cut_tiles(
                    path, dataset.folder / item.annotations, geometry.tile_px, geometry.mpp,
                    item.mpp or _unless_stated(path, geometry.picture_mpp), only_tumour,
                ):  # fmt: skip
                    yield item, f"{item.file}#{place}", label, tile[None]
                if place is None:
                    raise InputError("no outline covers a whole tile of tissue")
            else:
                with open_slide(path) as picture:
                    stated = picture.scale and picture.scale.mpp
                    given = run.given(item.mpp, bool(stated))
                    used = given or picture.require_scale().mpp
                    boxes = [scene.box for scene in picture.scenes] or [picture.bounds]
                    scenes = (_at_scale(picture, box, used, geometry.mpp) for box in boxes)
                    tiles = np.concatenate([_cover(rgb, geometry.tile_px) for rgb in scenes])
                asked = item.mpp or run.mpp
                if stated and asked and not math.isclose(stated, asked, rel_tol=0.05):
                    contradicted.append((item.file, stated, asked, used))
                yield item, item.file, str(item.label), tiles
        except ScaleError:
            raise
        except (InputError, OSError) as error:
            reason = describe(error).removeprefix(str(path)).removeprefix(path.name).lstrip(": ")
            notes.append(f"Skipped {item.file}: {reason}")
    if contradicted:
        file, stated, asked, used = contradicted[0]
        notes.append(
            f"{len(contradicted):,} file(s) state another scale than was given. {file} states "
            f"{stated:.3g} µm per pixel, not {asked:g}, and was read at {used:.3g}."
        )


def _unless_stated(path: Path, mpp: float | None) -> float | None:
    with open_slide(path) as slide:
        return RunScale(mpp).given(None, bool(slide.scale))


def _at_scale(picture: Slide, box: Box, picture_mpp: float, mpp: float) -> Pixels:
    """Resampled as a map's windows are. A scale that is right to a rounding is left alone."""
    zoom = 1 if math.isclose(picture_mpp, mpp, rel_tol=0.005) else picture_mpp / mpp
    if zoom > MAX_ENLARGEMENT:
        raise InputError(f"a pixel spans {picture_mpp:.3g} µm, and the model needs {mpp:g} µm")
    width, height = (max(1, round(side * zoom)) for side in box[2:])
    if width * height > MAX_PICTURE_PIXELS:
        raise InputError("it is too large to have one label: outline its classes in QuPath")
    pixels = picture.read(box, (width, height))
    if pixels.unread.any():
        raise InputError("part of it is damaged")
    return pixels.rgb


def _cover(picture: Pixels, side: int) -> Pixels:
    """Tiles spread evenly over a picture. A short side, as at a slide's edge, is mirrored."""
    if picture.shape[:2] == (side, side):
        return picture[None]
    short = [(0, max(0, side - length)) for length in picture.shape[:2]]
    picture = np.pad(picture, [*short, (0, 0)], mode="symmetric")
    ys, xs = (
        np.linspace(0, length - side, -(-length // side)).round().astype(int)
        for length in picture.shape[:2]
    )
    return np.stack([picture[y : y + side, x : x + side] for y in ys for x in xs])
