"""A cohort's tiles and embeddings, in the folders where CLAM and Trident look for them."""

import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from lobule.core.errors import InputError
from lobule.core.files import file_sha256
from lobule.core.outputs import Output
from lobule.core.reasons import because
from lobule.results.folder import locked
from lobule.slides.slide import printable
from lobule.tiles.storage import LAYOUT, EncoderRecord, StoredTiles

CLAM_FEATURES = "h5_files"
CLAM_PATCHES = "patches"

Recipe = tuple[EncoderRecord | None, int, float]
"""What makes embeddings comparable: the encoder, and the tiles' size and scale."""


def make_room(out: Path, slides: Sequence[Path], recipe: Recipe) -> None:
    """Unlist other embeddings of these slides, and refuse to mix with those of any other slide."""
    paths = {printable(slide.resolve()) for slide in slides}
    others = [(folder, one) for folder, one in _listed(out) if _recipe(one) != recipe]
    for folder, stored in others:
        if recipe[0] and stored.provenance.slide.path not in paths:
            raise _mixed(folder, stored)
    for folder, stored in others:
        if stored.provenance.slide.path in paths:
            _unlist(folder, stored)


def list_results(out: Path, folders: Mapping[Path, Path], recipe: Recipe) -> None:
    """List the result that each slide now has, in place of any earlier one."""
    with locked(out / CLAM_FEATURES):
        make_room(out, list(folders), recipe)  # another run may have finished meanwhile
        paths, current = {printable(slide.resolve()) for slide in folders}, set(folders.values())
        for folder, stored in list(_listed(out)):
            if stored.provenance.slide.path in paths and folder not in current:
                _unlist(folder, stored)
        for folder in folders.values():
            stored = LAYOUT.read(folder)
            if not stored.tiles:
                _unlist(folder, stored)
                continue
            for link in _links(folder, stored):
                _link(link, folder)
            slide = stored.provenance.slide
            if len(slide.scenes) <= 1 and slide.exif_orientation == 1:  # as OpenSlide shows it
                with suppress(InputError):  # CLAM's own file of that name stays
                    _write_patches(folder, stored)


def _recipe(stored: StoredTiles) -> Recipe:
    made = stored.provenance
    return made.model, made.settings["tile_px"], made.settings["tile_mpp"]


def _mixed(folder: Path, stored: StoredTiles) -> InputError:
    template = (
        "{out} holds embeddings of {file} from another encoder, or of other tiles, and the two "
        "must not be mixed: give another {@out}, or name that slide too"
    )
    values = {"out": str(folder.parent), "file": stored.provenance.slide.file}
    return InputError(because("mixed_embeddings", template, **values))


def _listed(out: Path) -> Iterator[tuple[Path, StoredTiles]]:
    for link in sorted(out.glob(f"{CLAM_FEATURES}/*.h5")):
        with suppress(InputError, OSError):  # the user's own file, or a result that was deleted
            yield out / link.stem, LAYOUT.read(out / link.stem)


def _links(folder: Path, stored: StoredTiles) -> list[Path]:
    """Trident names a slide without the whole of `.ome.tif`."""
    if (encoder := stored.provenance.model) is None:
        return []
    out, name = folder.parent, re.sub(r"(?i)\.ome$", "", folder.name)
    name = folder.name if (out / name).exists() else name
    trident = out / ("features_" + re.sub(r"[^\w.-]", "_", encoder.name))
    return [out / CLAM_FEATURES / f"{folder.name}.h5", trident / f"{name}.h5"]


def _link(link: Path, folder: Path) -> None:
    target = Path("..", folder.name, LAYOUT.data_file)
    if link.is_symlink() and link.readlink() == target:
        return
    link.parent.mkdir(folder.parent.stat().st_mode, exist_ok=True)
    try:
        link.symlink_to(target)
    except OSError:  # Windows and some disks have no links
        source = folder / LAYOUT.data_file
        with Output(link, "file of features", [source]).writing() as scratch:
            shutil.copyfile(source, scratch)


def _unlist(folder: Path, stored: StoredTiles) -> None:
    """Only links and unchanged copies are removed."""
    for link in _links(folder, stored):
        is_copy = link.is_file() and file_sha256(link) == stored.files[LAYOUT.data_file]
        if link.is_symlink() or is_copy:
            link.unlink()
    patches = folder.parent / CLAM_PATCHES / f"{folder.name}.h5"
    with suppress(InputError):
        Output(patches, "file of patches").path.unlink(missing_ok=True)


def _write_patches(folder: Path, stored: StoredTiles) -> None:
    """Whatever a tile's scale, CLAM can cut its area from level 0, and then resizes it."""
    import h5py

    source, path = folder / LAYOUT.data_file, folder.parent / CLAM_PATCHES / f"{folder.name}.h5"
    if path.exists() and path.stat().st_mtime_ns > source.stat().st_mtime_ns:
        return
    path.parent.mkdir(folder.parent.stat().st_mode, exist_ok=True)
    with (
        Output(path, "file of patches", [source]).writing() as scratch,
        h5py.File(source, locking=False) as tiles,
        h5py.File(scratch, "w", locking=False) as file,
    ):
        coords = file.create_dataset("coords", data=tiles["coords"])
        coords.attrs.update(patch_level=0, patch_size=stored.level0_px)
