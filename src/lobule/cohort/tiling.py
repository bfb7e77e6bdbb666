"""Cutting one slide or thousands into tiles, in one folder."""

import shutil
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lobule.cohort.analysis import Analysis
from lobule.cohort.outcome import Cohort
from lobule.cohort.running import Location, run_cohort
from lobule.core.outputs import Output
from lobule.core.progress import Progress, silent
from lobule.tiles.cutting import TileModels, TilePlan, cut, plan_tiles
from lobule.tiles.provenance import StoredTiles, TileProvenance, read_record
from lobule.tiles.tile_set import TileSet
from lobule.tumour.options import SlideOptions
from lobule.tumour.result_files import TILES

FEATURES_FOLDER = "h5_files"


def tile_slides(
    inputs: Location | Iterable[Location],
    out: Location,
    *,
    workers: int | None = None,
    scheduler: Any = None,
    timeout: float | None = None,
    again: bool = False,
    progress: Progress = silent,
    **options: Any,
) -> Cohort:
    """`cut_tiles` on slides, folders of them and manifests, run as `map_slides` runs."""
    plan, asked = plan_tiles(**options)
    cohort = run_cohort(
        Tiling(plan), inputs, out, asked, workers, scheduler, timeout, again, progress
    )
    for outcome in cohort.outcomes:
        if outcome.folder:
            _list_features(outcome.folder, outcome.record["features"] and outcome.record["tiles"])
    return cohort


def _list_features(folder: Path, has_any: bool) -> None:
    """CLAM and Trident look for all slides in one folder, each under its own name."""
    link, source = folder.parent / FEATURES_FOLDER / f"{folder.name}.h5", folder / TILES.data_file
    target = Path("..", folder.name, TILES.data_file)
    if link.is_symlink() and link.readlink() == target:
        if not has_any:
            link.unlink()
    elif has_any:
        link.parent.mkdir(folder.parent.stat().st_mode, exist_ok=True)
        try:
            link.symlink_to(target)
        except OSError:  # Windows and some disks have no links
            with Output(link, "file of features", [source]).writing() as scratch:
                shutil.copyfile(source, scratch)


@dataclass
class _Unsaved:
    """Pictures are read as they are saved, which takes time and may find some of them damaged."""

    tiles: TileSet
    progress: Progress

    @property
    def provenance(self) -> TileProvenance:
        return self.tiles.provenance

    def record(self) -> dict[str, Any]:
        return self.tiles.record()

    def save(self, folder: Path) -> Path:
        self.tiles = self.tiles.save(folder, self.progress)
        return folder


@dataclass(frozen=True)
class Tiling(Analysis[TileModels]):
    plan: TilePlan

    kind = TILES
    doing = "Tiling slides"
    summary_kind = "summary of tiles"
    columns = (
        "file", "tiles", "reason", "tile_px", "tile_mpp", "level0_px", "features", "precision",
        "notes", "synthetic", "folder", "path",
    )  # fmt: skip

    def load(self, threads: int) -> TileModels:
        return self.plan.load(threads)

    def identity(self, models: TileModels) -> Hashable:
        return models.records

    def run(
        self, slide: Path, options: SlideOptions, models: TileModels, progress: Progress
    ) -> _Unsaved:
        return _Unsaved(cut(slide, self.plan.settings, models, options, progress), progress)

    def read(self, folder: Path) -> StoredTiles:
        return read_record(folder)

    def is_current(self, stored: StoredTiles, options: SlideOptions, identity: Any) -> bool:
        made, wanted = stored.provenance, (*identity, self.plan.settings, options.settings())
        return (made.encoder, made.tumour_model, made.tiles, made.settings) == wanted
