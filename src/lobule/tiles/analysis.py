"""Cutting one slide into tiles, or embedding them."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Unpack

import msgspec
import numpy as np

from lobule.core.progress import Progress, silent
from lobule.results.analysis import Analysis
from lobule.results.options import Location
from lobule.results.provenance import slide_record
from lobule.results.region import RegionOfInterest
from lobule.slides.slide import Slide
from lobule.tiles import listing
from lobule.tiles.choosing import choose, corners, lay_grid
from lobule.tiles.options import TileKeywords, TileOptions
from lobule.tiles.storage import EncoderRecord
from lobule.tiles.tile_set import TileSet
from lobule.tissue.suitability import Stain
from lobule.tissue.tissue import find_tissue


class Tiling(Analysis[TileOptions, TileSet]):
    """Cuts tissue of any stain into tiles: pictures or, with an encoder, embeddings."""

    name = "tiles"
    version = 1
    options_type = TileOptions
    result_type = TileSet
    stains = (Stain.H_AND_E, Stain.IMMUNOSTAIN, Stain.OTHER_COLOURS)
    stage = "Tiling slides"
    cohort_folders = (listing.CLAM_FEATURES, listing.CLAM_PATCHES)

    def __init__(self, options: TileOptions, threads: int | None = None) -> None:
        super().__init__(options, threads)
        encoder = options.encoder()
        self._encoder, self._tiles = encoder, options.tile_settings(encoder)
        self._network = encoder and encoder.open(
            self._tiles.tile_px, self.threads, options.precision
        )

    @property
    def model_record(self) -> EncoderRecord | None:
        if not (self._encoder and self._network):
            return None
        output, pooling = self._network.reading
        return EncoderRecord(
            name=self._encoder.card.name or "",
            sha256=self._encoder.sha256,
            feed=self._network.card,
            output=output,
            pooling=pooling,
            precision=self._network.runtime.precision,
            source=self._encoder.source,
        )

    def is_current(self, stored: Any) -> bool:
        """An encoder that was moved is still the same one."""
        made, now = stored.provenance, self.model_record
        if made.model == now:
            stored = replace(stored, provenance=replace(made, model=now))
        return super().is_current(stored)

    def settings(self) -> dict[str, Any]:
        return super().settings() | asdict(self._tiles)

    def measure(self, slide: Slide, region: RegionOfInterest, progress: Progress) -> TileSet:
        canvas, grid = lay_grid(slide, self._tiles)
        tissue = find_tissue(slide, canvas.mpp, self.options.mask, self.threads, progress)
        choice = choose(tissue, canvas, grid, self._tiles, region)
        made = self.provenance(slide_record(slide))
        tiles = TileSet(corners(choice.windows), None, made, choice, self.threads)
        if not (self._encoder and self._network):
            return tiles
        features = choice.windows.embed(self._network, progress)
        made = replace(made, runtime=msgspec.to_builtins(self._network.runtime))
        embedded = replace(tiles, features=features, provenance=made)
        return embedded.without_damaged(np.isnan(features[:, 0]))

    def before_cohort(self, out: Path, slides: list[Path]) -> None:
        listing.make_room(out, slides, self._recipe)

    def after_cohort(self, out: Path, folders: dict[Path, Path]) -> None:
        listing.list_results(out, folders, self._recipe)

    @property
    def _recipe(self) -> listing.Recipe:
        return self.model_record, self._tiles.tile_px, self._tiles.tile_mpp


def cut_tiles(
    path: Location,
    *,
    threads: int | None = None,
    progress: Progress = silent,
    **options: Unpack[TileKeywords],
) -> TileSet:
    """A slide's tiles of tissue and, with an encoder as `model`, their embeddings.

    The options are those of `lobule tiles`. `tumour_model`, `threshold` and `look` go with
    `within="tumour"`, and `normalise`, `output` and `trust` with `model`. The result
    does not depend on `threads`.
    """
    return Tiling(TileOptions(**options), threads).run(Path(path).absolute(), progress)
