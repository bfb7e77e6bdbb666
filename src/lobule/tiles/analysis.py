"""Cutting one slide into tiles, or embedding them."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Unpack

import msgspec
import numpy as np

from lobule.core.progress import Progress, silent
from lobule.inference.card import SHIPPED
from lobule.inference.encoder import load_encoder
from lobule.results.analysis import Analysis
from lobule.results.options import Location
from lobule.results.provenance import slide_record
from lobule.results.region import RegionOfInterest
from lobule.slides.slide import Slide
from lobule.tiles import listing
from lobule.tiles.choosing import Choice, choose, cover, lay_grid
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
        encoders = [encoder] if encoder else []
        # They were trained on breast tissue, and see in it what a general encoder misses.
        if encoder and options.for_learning and encoder.source != SHIPPED:
            encoders.append(load_encoder(SHIPPED))
        self._networks = [
            (one, one.open(self._tiles.tile_px, self.threads, options.precision))
            for one in encoders
        ]

    @property
    def model_record(self) -> EncoderRecord | None:
        record = None
        for encoder, network in reversed(self._networks):
            output, pooling = network.reading
            record = EncoderRecord(
                name=encoder.card.name or "",
                sha256=encoder.sha256,
                feed=network.card,
                output=output,
                pooling=pooling,
                precision=network.runtime.precision,
                source=encoder.source,
                joined=record,
            )
        return record

    def is_current(self, stored: Any) -> bool:
        """An encoder that was moved is still the same one."""
        made, now = stored.provenance, self.model_record
        if made.model == now:
            stored = replace(stored, provenance=replace(made, model=now))
        return super().is_current(stored)

    def settings(self) -> dict[str, Any]:
        return super().settings() | asdict(self._tiles)

    def measure(self, slide: Slide, region: RegionOfInterest, progress: Progress) -> TileSet:
        choice = self._choose(slide, region, progress)
        made = self.provenance(slide_record(slide))
        tiles = TileSet(choice.windows.boxes()[:, :2], None, made, choice, self.threads)
        if not (networks := [network for _, network in self._networks]):
            return tiles
        parts = [choice.windows.embed(network, progress) for network in networks]
        features = np.hstack(parts) if parts[1:] else parts[0]
        made = replace(made, runtime=msgspec.to_builtins(networks[0].runtime))
        embedded = replace(tiles, features=features, provenance=made)
        return embedded.without_damaged(np.isnan(features[:, 0]))

    def _choose(self, slide: Slide, region: RegionOfInterest, progress: Progress) -> Choice:
        tiles, mask = self._tiles, self.options.mask
        if self._encoder and self.options.for_learning:
            tissue = find_tissue(slide, tiles.tile_mpp, mask, self.threads, progress)
            return cover(tissue, tiles, self._encoder.card)
        canvas, grid = lay_grid(slide, tiles)
        tissue = find_tissue(slide, canvas.mpp, mask, self.threads, progress)
        return choose(tissue, canvas, grid, tiles, region)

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
