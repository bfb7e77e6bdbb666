"""The nuclei of one slide, with what they add up to."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from lobule.cells import exports
from lobule.cells.cells import Cells, Coverage
from lobule.cells.overlay import draw_overlay
from lobule.cells.summary import CellProvenance, CellSummary, read_summary
from lobule.core.errors import InputError
from lobule.core.files import file_sha256
from lobule.tumour.close_ups import CloseUp
from lobule.tumour.exports import png, qupath_geojson
from lobule.tumour.regions import Region
from lobule.tumour.result_files import CELLS
from lobule.tumour.result_folder import Content, write_result

_GRID = ("status", "x_edges", "y_edges")


@dataclass(frozen=True, eq=False, repr=False)
class CellResult:
    summary: CellSummary
    cells: Cells
    region_ids: NDArray[np.int32]
    """Each nucleus's tumour region, or 0."""
    coverage: Coverage
    regions: tuple[Region, ...]
    thumbnail: Image.Image
    close_ups: tuple[CloseUp, ...]

    def __repr__(self) -> str:
        what = self.summary.why or f"{len(self.cells):,} nuclei"
        return f"<CellResult {self.provenance.slide.file}: {what}>"

    @property
    def provenance(self) -> CellProvenance:
        return self.summary.provenance

    def record(self) -> dict[str, Any]:
        """The content of `cells.json`."""
        return self.summary.record()

    def outlines(self) -> NDArray[np.float64]:
        """Nuclei x points x (x, y), in level-0 pixels."""
        return self.cells.outlines(self.coverage.mpp_x, self.coverage.mpp_y)

    def table(self) -> Any:
        """The rows of `cells.csv`, as a Polars data frame."""
        import polars as pl

        text = b"".join(exports.cells_csv(self.cells, self.region_ids))
        return pl.read_csv(text, schema_overrides={"region": pl.Int32})

    def overlay(self) -> Image.Image:
        return draw_overlay(
            self.summary, self.cells, self.coverage, self.regions, self.thumbnail, self.close_ups
        )

    def _repr_png_(self) -> bytes:
        return png(self.overlay())

    def save(self, folder: Path | str) -> Path:
        """Only an earlier result's unchanged files are replaced."""
        slide = self.provenance.slide
        files: dict[str, Content] = {
            "cells.csv": exports.cells_csv(self.cells, self.region_ids),
            "cells.geojson": exports.cells_geojson(self.cells, slide),
            CELLS.data_file: self.pack,
            "overlay.png": png(self.overlay()),
        }
        if self.summary.regions:
            files["regions.csv"] = exports.regions_csv(self.summary.regions)
            files["regions.geojson"] = msgspec.json.encode(qupath_geojson(self.regions, slide))
        for number, scene in enumerate(slide.scenes if len(slide.scenes) > 1 else (), 1):
            from_corner = self.cells.centres - scene.box[:2]
            own = self.cells[((from_corner >= 0) & (from_corner < scene.box[2:])).all(axis=1)]
            files[f"cells-scene-{number}.geojson"] = exports.cells_geojson(own, slide, scene)
        write_result(Path(folder), CELLS, read_summary, self.record(), files, Path(slide.path))
        return Path(folder)

    def pack(self, path: Path) -> None:
        """Write the nuclei and the coverage as arrays."""
        grid = {name: getattr(self.coverage, name) for name in _GRID}
        np.savez(path, **vars(self.cells), region_ids=self.region_ids, **grid)


def read_cells(folder: Path | str) -> Cells:
    """The nuclei of a saved result."""
    path = Path(folder) / CELLS.data_file
    recorded = read_summary(Path(folder)).files.get(path.name)
    if not path.is_file() or file_sha256(path) != recorded:
        raise InputError(f"{path} is missing or damaged, or belongs to another result")
    return unpack_cells(path)


def unpack_cells(path: Path) -> Cells:
    with np.load(path, allow_pickle=False) as arrays:
        return Cells(*(arrays[column.name] for column in fields(Cells)))


def unpack_coverage(path: Path, mpp_x: float, mpp_y: float) -> Coverage:
    with np.load(path, allow_pickle=False) as arrays:
        status, x_edges, y_edges = (arrays[name] for name in _GRID)
    return Coverage(status, x_edges, y_edges, mpp_x, mpp_y)
