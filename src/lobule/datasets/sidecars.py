"""The files beside a slide that hold its annotations."""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from lobule.datasets.manifest import OUTLINE_NAMES, without_suffix

_SNIFFED_BYTES = 2**18
_XML_SIGNS = (rb"<Annotations\b", rb"<(Coordinate|Vertex)\b")


@dataclass(frozen=True)
class Sidecars:
    """The files that hold one kind of annotation, and lie beside a slide under its name."""

    endings: tuple[str, ...]
    columns: tuple[str, ...]
    """The headings under which a manifest may name such a file."""
    wanted: str

    def names(self, slide: str) -> list[str]:
        """`a.ome.tif` may be annotated in `a.ome.tif.xml`, `a.ome.xml` or `a.xml`."""
        stems = (slide, slide.rpartition(".")[0], without_suffix(slide))
        return [stem + ending for ending in self.endings for stem in stems]

    def holds(self, folder: Path, file: str) -> bool:
        """Whether a file is one. Scanners write XML beside slides too, and viewers an empty one."""
        if not file.lower().endswith(".xml"):
            return file.lower().endswith(self.endings)
        with suppress(OSError), (folder / file).open("rb") as opened:
            start = opened.read(_SNIFFED_BYTES).replace(b"\0", b"")
            return all(re.search(tag, start) for tag in _XML_SIGNS)
        return False

    def beside(self, folder: Path, slide: str) -> str | None:
        """The file of a slide, whose path counts from `folder`."""
        present = (name for name in self.names(slide) if (folder / name).is_file())
        return next((name for name in present if self.holds(folder, name)), None)


OUTLINE_FILES = Sidecars(
    (".geojson", ".geojson.gz", ".geojson.zip", ".xml"), OUTLINE_NAMES, "NAME.geojson or NAME.xml"
)
NUCLEUS_FILES = Sidecars(
    (
        *OUTLINE_FILES.endings,
        *(".csv", ".tsv"),
        *(f"{gap}mask{suffix}" for gap in "-_" for suffix in (".png", ".tif", ".tiff")),
    ),
    ("marks", *OUTLINE_NAMES, "dots", "mask"),
    "NAME.geojson, NAME.xml, NAME.csv or NAME-mask.png",
)
