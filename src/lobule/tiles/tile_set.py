"""One slide's tiles, and their folder."""

from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import imagecodecs
import msgspec
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from lobule.core.errors import InputError
from lobule.core.notice import RESEARCH_USE
from lobule.core.progress import Progress, silent
from lobule.core.reasons import Reason, because
from lobule.core.spreadsheet import csv_text
from lobule.slides.opening import open_slide
from lobule.tiles.choosing import Choice
from lobule.tiles.hdf5 import write_hdf5
from lobule.tiles.overlay import draw_overlay
from lobule.tiles.provenance import FORMAT, TileProvenance, read_record
from lobule.tissue.canvas import read_ahead
from lobule.tumour.exports import png
from lobule.tumour.provenance import slide_record
from lobule.tumour.result_files import TILES
from lobule.tumour.result_folder import Content, write_result

_Form = TypeVar("_Form")
_Tile = NDArray[np.uint8]
_JPEG_QUALITY = 95
_MOST_READERS = 8  # each holds a block of tiles


@dataclass(frozen=True, eq=False, repr=False)
class TileSet:
    coords: NDArray[np.int64]
    """Each tile's top left corner, as (x, y) in level-0 pixels, in reading order."""
    features: NDArray[np.float32] | None
    """With an encoder, a row for each tile."""
    provenance: TileProvenance
    choice: Choice
    threads: int = 1
    damaged: int = 0
    """How many tiles were left out as they could not be decoded."""

    def __len__(self) -> int:
        return len(self.coords)

    def __repr__(self) -> str:
        return f"<TileSet {self.provenance.slide.file}: {self.summary}>"

    @property
    def mpp(self) -> float:
        """The tiles' own, which is within half a level-0 pixel a tile of what was asked for."""
        return self.choice.windows.canvas.mpp

    @property
    def level0_px(self) -> int:
        """A tile's width in level-0 pixels."""
        return round(self.provenance.tiles.tile_px * self.mpp / self.provenance.slide.mpp_x)

    @property
    def why_none(self) -> Reason | None:
        return self.choice.why_none

    @property
    def summary(self) -> str:
        if self.why_none:
            return f"no tiles: {self.why_none}"
        settings = self.provenance.tiles
        words = (
            f"{len(self):,} tile{'s' * (len(self) > 1)} of {settings.within}, "
            f"{settings.tile_px} px at {self.mpp:.3g} µm per pixel"
        )
        if self.features is not None and (runtime := self.provenance.runtime):
            words += f", each as {self.features.shape[1]:,} features ({runtime.precision})"
        return words

    @property
    def notes(self) -> list[str]:
        notes = [str(note) for note in self.provenance.slide.notes]
        if (doubt := self.choice.windows.tissue.refusal) and len(self):
            notes.append(f"Check on overlay.png that the tissue was found. It is {doubt}")
        for count, cause in ((self.choice.blurred, "blurred"), (self.damaged, "damaged")):
            notes += [f"Tiles left out as {cause}: {count:,}"] * (count > 0)
        return notes

    def pictures(self) -> Iterator[tuple[int, _Tile]]:
        """Each tile's place in `coords` and its RGB pixels, neighbours together.

        They are read from the slide now. A tile that cannot be decoded is left out.
        """
        return self._read(lambda tile: tile)

    def without_damaged(self, is_damaged: NDArray[np.bool_]) -> "TileSet":
        if not is_damaged.any():
            return self
        if is_damaged.all():
            template = "{file} is damaged: none of its tiles can be decoded"
            raise InputError(because("damaged", template, file=self.provenance.slide.file))
        choice, kept = self.choice, ~is_damaged
        return replace(
            self,
            coords=self.coords[kept],
            features=None if self.features is None else self.features[kept],
            choice=replace(
                choice, windows=choice.windows.only(kept), tissue_shares=choice.tissue_shares[kept]
            ),
            damaged=self.damaged + int(is_damaged.sum()),
        )

    def record(self) -> dict[str, Any]:
        """The content of `tiles.json`."""
        slide, runtime = self.provenance.slide, self.provenance.runtime
        return {
            "format_version": FORMAT.version,
            "file": slide.file,
            "synthetic": slide.synthetic,
            "summary": self.summary,
            "tiles": len(self),
            "reason": self.why_none and str(self.why_none),
            "why": msgspec.to_builtins(self.why_none),
            "tile_px": self.provenance.tiles.tile_px,
            "tile_mpp": round(self.mpp, 6),
            "level0_px": self.level0_px,
            "features": None if self.features is None else self.features.shape[1],
            "precision": runtime and runtime.precision,
            "blurred": self.choice.blurred,
            "damaged": self.damaged,
            "notes": self.notes,
            "provenance": msgspec.to_builtins(self.provenance),
            "notice": RESEARCH_USE,
        }

    def overlay(self) -> Image.Image:
        thumbnail = self.choice.windows.tissue.thumbnail
        side_um = self.provenance.tiles.tile_px * self.mpp
        words = [self.summary[0].upper() + self.summary[1:] + "."]
        return draw_overlay(thumbnail, self.provenance.slide, self.coords, side_um, words)

    def save(self, folder: Path | str, progress: Progress = silent) -> "TileSet":
        """Returns the tiles that were saved: pictures show their damage only as they are read."""
        saved, picture_format = self, self.provenance.tiles.format

        def files() -> Iterator[tuple[str, Content]]:
            nonlocal saved
            if picture_format:
                names, is_damaged = self._names(), np.ones(len(self), bool)
                encode = _jpeg if picture_format == "jpeg" else _png
                for done, (index, content) in enumerate(self._read(encode), 1):
                    is_damaged[index] = False
                    yield names[index], content
                    progress("Writing tiles", done, len(self))
                saved = self.without_damaged(is_damaged)
            parts = saved.coords, saved.features, self.provenance, self.mpp
            yield TILES.data_file, partial(write_hdf5, *parts)
            yield "tiles.csv", saved._table().encode()
            yield "overlay.png", png(saved.overlay())

        slide = Path(self.provenance.slide.path)
        write_result(Path(folder), TILES, read_record, lambda: saved.record(), files(), slide)
        return saved

    def _names(self) -> list[str]:
        suffix = "jpg" if self.provenance.tiles.format == "jpeg" else "png"
        return [f"x{x}_y{y}.{suffix}" for x, y in self.coords.tolist()]

    def _table(self) -> str:
        height = round(self.provenance.tiles.tile_px * self.mpp / self.provenance.slide.mpp_y)
        columns = {
            "x": self.coords[:, 0].tolist(),
            "y": self.coords[:, 1].tolist(),
            "width": [self.level0_px] * len(self),
            "height": [height] * len(self),
            "tissue": self.choice.tissue_shares.round(3).tolist(),
        } | ({"picture": self._names()} if self.provenance.tiles.format else {})
        return csv_text(list(columns), zip(*columns.values(), strict=True))

    def _read(self, form: Callable[[_Tile], _Form]) -> Iterator[tuple[int, _Form]]:
        if not len(self):
            return
        canvas = copy(self.choice.windows.canvas)
        closed, windows = canvas.slide, replace(self.choice.windows, canvas=canvas)

        def block(indices: NDArray) -> list[tuple[int, _Form]]:
            tiles, is_read = windows.cut(indices)
            return list(zip(indices[is_read].tolist(), map(form, tiles[is_read]), strict=True))

        with open_slide(closed.path) as canvas.slide:
            canvas.slide.scale = closed.scale
            now, then = slide_record(canvas.slide), self.provenance.slide
            if (now.sha256, now.stamp) != (then.sha256, then.stamp):
                raise InputError(f"{closed.name} has changed since its tiles were chosen")
            for tiles in read_ahead(block, windows.by_block(), min(self.threads, _MOST_READERS)):
                yield from tiles


def _png(tile: _Tile) -> bytes:
    return png(Image.fromarray(tile))


def _jpeg(tile: _Tile) -> bytes:
    return bytes(imagecodecs.jpeg8_encode(tile, level=_JPEG_QUALITY, subsampling="444"))
