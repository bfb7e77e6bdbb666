"""Cutting one slide into tiles, or embedding them."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Unpack

import msgspec
import numpy as np

from lobule.core.progress import Progress, silent
from lobule.inference.encoder import load_encoder
from lobule.results.analysis import Analysis
from lobule.results.options import Location
from lobule.results.provenance import slide_record
from lobule.results.region import RegionOfInterest
from lobule.slides.slide import Slide
from lobule.tiles import listing
from lobule.tiles.choosing import choose, corners, lay_grid
from lobule.tiles.embedding import embed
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
        encoder = None if options.model is None else load_encoder(options.model, options.normalise)
        self._encoder, self._tiles = encoder, options.tile_settings(encoder)
        self._network = encoder.open(self._tiles.tile_px, self.threads) if encoder else None

    @property
    def model_record(self) -> EncoderRecord | None:
        if not (self._encoder and self._network):
            return None
        output, pooling = self._network.source
        return EncoderRecord(
            name=self._encoder.card.name or "",
            sha256=self._encoder.sha256,
            feed=self._network.card,
            output=output,
            pooling=pooling,
        )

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
        may_round = self.options.precision == "auto"
        features, runtime = embed(choice.windows, self._encoder, self._network, may_round, progress)
        made = replace(made, runtime=msgspec.to_builtins(runtime))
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
    """A slide's tiles of tissue and, with an ONNX encoder as `model`, their embeddings.

    The options are those of `lobule tiles`. `tumour_model`, `threshold` and `look` go with
    `within="tumour"`, and `normalise` with `model`. The result does not depend on `threads`.
    """
    return Tiling(TileOptions(**options), threads).run(Path(path).absolute(), progress)
