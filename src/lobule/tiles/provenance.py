"""What made a set of tiles, and the stored record that says so."""

from dataclasses import dataclass
from pathlib import Path

from lobule.core.versioned import Format
from lobule.inference.encoder import EncoderFeed
from lobule.inference.encoder_precision import EmbeddingRuntime
from lobule.tiles.settings import TileSettings
from lobule.tumour.options import Settings
from lobule.tumour.provenance import ModelRecord, SlideRecord
from lobule.tumour.result_files import TILES


@dataclass(frozen=True, kw_only=True)
class EncoderRecord:
    name: str
    sha256: str
    feed: EncoderFeed
    output: str
    pooling: str


@dataclass(frozen=True, kw_only=True)
class TileProvenance:
    lobule_version: str
    slide: SlideRecord
    tiles: TileSettings
    settings: Settings
    encoder: EncoderRecord | None
    tumour_model: ModelRecord | None
    runtime: EmbeddingRuntime | None = None


@dataclass(frozen=True)
class StoredTiles:
    provenance: TileProvenance
    files: dict[str, str]
    """The SHA-256 of each of the folder's other files."""


FORMAT = Format(StoredTiles)


def read_record(folder: Path) -> StoredTiles:
    return TILES.read(folder, FORMAT)
