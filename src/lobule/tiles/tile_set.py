"""One slide's tiles, and their folder."""

from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import imagecodecs
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from lobule.core.errors import InputError
from lobule.core.progress import Progress, silent
from lobule.core.reasons import Reason, because
from lobule.core.spreadsheet import csv_text
from lobule.results.folder import OVERLAY_FILE, Content, write_result
from lobule.results.options import Location
from lobule.results.overlay import Page, png
from lobule.results.provenance import Provenance, slide_record
from lobule.results.result import Result
from lobule.slides.opening import open_slide
from lobule.tiles.choosing import Choice
from lobule.tiles.storage import LAYOUT, EncoderRecord, write_hdf5
from lobule.tissue.canvas import read_ahead

_Form = TypeVar("_Form")
_Tile = NDArray[np.uint8]
_JPEG_QUALITY = 95
_LINE = (0, 90, 70)
_MAX_READERS = 8  # each holds a block of tiles


@dataclass(frozen=True, eq=False, repr=False)
class TileSet(Result):
    """A slide's tiles: where they lie, their pictures on request, and any embeddings."""

    layout = LAYOUT
    columns = (
        "tiles", "reason", "tile_px", "tile_mpp", "level0_px", "features", "precision", "notes",
        "synthetic",
    )  # fmt: skip

    coords: NDArray[np.int64]
    """Each tile's top left corner, as (x, y) in level-0 pixels, in reading order."""
    features: NDArray[np.float32] | None
    """With an encoder, a row for each tile."""
    provenance: Provenance[EncoderRecord | None]
    choice: Choice
    threads: int = 1
    damaged: int = 0
    """How many tiles were left out as they could not be decoded."""

    def __len__(self) -> int:
        return len(self.coords)

    @property
    def mpp(self) -> float:
        """The tiles' scale, which is within half a level-0 pixel a tile of what was asked for."""
        return self.choice.windows.canvas.mpp

    @property
    def level0_px(self) -> int:
        """A tile's width in level-0 pixels."""
        return round(self.choice.settings.tile_px * self.mpp / self.provenance.slide.mpp_x)

    @property
    def why_none(self) -> Reason | None:
        """Why there are no tiles, if there are none."""
        return self.choice.why_none

    @property
    def refusal(self) -> Reason | None:  # type: ignore[override]
        return self.why_none

    @property
    def summary(self) -> str:
        """The number, size and scale of the tiles, in words."""
        if self.why_none:
            return f"no tiles: {self.why_none}"
        count = "1 tile" if len(self) == 1 else f"{len(self):,} tiles"
        words = (
            f"{count} of {self.provenance.settings['within']}, "
            f"{self.choice.settings.tile_px} px at {self.mpp:.3g} µm per pixel"
        )
        if self.features is not None and (runtime := self.provenance.runtime):
            words += f", each as {self.features.shape[1]:,} features ({runtime['precision']})"
        return words

    @property
    def notes(self) -> list[str]:
        notes = super().notes
        if (doubt := self.choice.windows.tissue.why_unsuitable()) and len(self):
            notes.append(f"Check on overlay.png that the tissue was found. It is {doubt}")
        for count, cause in ((self.choice.blurred, "blurred"), (self.damaged, "damaged")):
            if count:
                notes.append(f"Tiles left out as {cause}: {count:,}")
        return notes

    def pictures(self) -> Iterator[tuple[int, _Tile]]:
        """Each tile's index in `coords` and its RGB pixels, neighbours together.

        They are read from the slide now. A tile that cannot be decoded is left out.
        """
        return self._read(lambda tile: tile)

    def without_damaged(self, is_damaged: NDArray[np.bool_]) -> "TileSet":
        """The same tiles less those that could not be decoded, which it counts."""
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

    def figures(self) -> dict[str, Any]:
        runtime = self.provenance.runtime
        return {
            "tiles": len(self),
            "tile_px": self.choice.settings.tile_px,
            "tile_mpp": round(self.mpp, 6),
            "level0_px": self.level0_px,
            "features": None if self.features is None else self.features.shape[1],
            "precision": runtime and runtime["precision"],
            "blurred": self.choice.blurred,
            "damaged": self.damaged,
        }

    def particulars(self) -> dict[str, Any]:
        return {"summary": self.summary}

    def sentences(self) -> list[str]:
        return [f"{self.summary[0].upper()}{self.summary[1:]}."]

    def overlay(self) -> Image.Image:
        """Where the tiles lie. The rest of the slide is faded."""
        slide = self.provenance.slide
        page = Page(self.choice.windows.tissue.thumbnail, slide, self.sentences())
        sides = self.choice.settings.tile_px * self.mpp / np.array([slide.mpp_x, slide.mpp_y])
        boxes = np.hstack([page.on_picture(self.coords), page.on_picture(self.coords + sides)])
        veil, lines = Image.new("L", page.picture.size, 150), Image.new("L", page.picture.size)
        clearing, pen = ImageDraw.Draw(veil), ImageDraw.Draw(lines)
        for box in boxes.round().tolist():
            clearing.rectangle(box, fill=0)
            pen.rectangle(box, outline=110)
        page.picture.paste("white", mask=veil)
        page.picture.paste(_LINE, mask=lines)
        page.show()
        return page.image

    def files(self) -> Iterator[tuple[str, Content]]:
        """All but the pictures, which are read from the slide as it is saved."""
        parts = self.coords, self.features, self.provenance, self.choice
        yield LAYOUT.data_file, partial(write_hdf5, *parts)
        yield "tiles.csv", self._table().encode()
        yield OVERLAY_FILE, png(self.overlay())

    def save(self, folder: Location, progress: Progress = silent) -> "TileSet":  # type: ignore[override]
        """Write the folder, and return its tiles: pictures show damage only as they are read."""
        return self.written_to(Path(folder), progress)

    def written_to(self, folder: Path, progress: Progress = silent) -> "TileSet":
        saved, picture_format = self, self.choice.settings.format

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
            yield from saved.files()

        slide = Path(self.provenance.slide.path)
        write_result(folder, LAYOUT, lambda: saved.record(), files(), slide)
        return saved

    def _names(self) -> list[str]:
        suffix = "jpg" if self.choice.settings.format == "jpeg" else "png"
        return [f"x{x}_y{y}.{suffix}" for x, y in self.coords.tolist()]

    def _table(self) -> str:
        height = round(self.choice.settings.tile_px * self.mpp / self.provenance.slide.mpp_y)
        columns = {
            "x": self.coords[:, 0].tolist(),
            "y": self.coords[:, 1].tolist(),
            "width": [self.level0_px] * len(self),
            "height": [height] * len(self),
            "tissue": self.choice.tissue_shares.round(3).tolist(),
        } | ({"picture": self._names()} if self.choice.settings.format else {})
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
            for tiles in read_ahead(block, windows.by_block(), min(self.threads, _MAX_READERS)):
                yield from tiles


def _png(tile: _Tile) -> bytes:
    return png(Image.fromarray(tile))


def _jpeg(tile: _Tile) -> bytes:
    return bytes(imagecodecs.jpeg8_encode(tile, level=_JPEG_QUALITY, subsampling="444"))
