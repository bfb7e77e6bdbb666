"""`lobule learn` on stored embeddings, against the time that embedding the slides took.

Both are whole commands with `facebook/dinov2-small`. The first embeds, maps and learns, and the
second only learns, with the nested cross-validation and the page; their difference is the
embedding. The large cohort is copies of six slides' embeddings and maps under other names, so its
time of embedding is that of the six, multiplied.
"""

import csv
import json
import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.outside_scores import laid_out
from benchmarks.pyramid import BIOPSY, FIELD_MPP, NO_BIOPSY, fields
from benchmarks.timing import LOBULE, WORK, Row, Run, costs, measure, setting
from lobule.inference.encoder import load_encoder

ENCODER, HOME = "facebook/dinov2-small", WORK / "learn"
_SHRINK = 4


def rows() -> Iterator[Row]:
    if not BIOPSY:
        yield Row("learn", NO_BIOPSY)
        return
    shutil.rmtree(HOME, ignore_errors=True)
    load_encoder(ENCODER)  # its first use is not timed
    yield from _rows_of(*_learned(_cohort(slides=40, columns=5, fields_each=25)))
    work, embedding, _ = _learned(_cohort(slides=6, columns=14, fields_each=196))
    slides = int(setting("LEARNED", 1000))
    copies = _copied(work, slides)
    yield from _rows_of(copies, embedding * slides / 6, _learn(copies, HOME / "large"))


def _rows_of(work: Path, embedding: float, learning: Run) -> Iterator[Row]:
    tiles = [int(row["tiles"]) for row in _read(work / "tiles/summary.csv")]
    name = f"learn from {len(tiles):,} slides ({sum(tiles):,} tiles)"
    yield costs(name, learning.seconds, "embedding them", embedding)
    yield Row(f"{name}, peak memory", f"{learning.peak_mb:.0f} MB")


def _learned(manifest: Path) -> tuple[Path, float, Run]:
    """The kept embeddings, the seconds that they took, and a learning from them."""
    work = manifest.with_name("work")
    options = "--encoder", ENCODER, "--mpp", _SHRINK * FIELD_MPP, "--work", work
    whole = _learn(manifest, manifest.with_name("first"), *options)
    again = _learn(work, manifest.with_name("second"))
    return work, whole.seconds - again.seconds, again


def _learn(data: Path, out: Path, *options: object) -> Run:
    return measure(LOBULE, "learn", data, "--out", out, *options)


def _cohort(slides: int, columns: int, fields_each: int) -> Path:
    """Every second picture has tumour in a sixth of its fields."""
    (folder := HOME / f"{slides}-slides").mkdir(parents=True)
    other, tumour = (
        [Image.open(path).convert("RGB").reduce(_SHRINK) for path in fields(kind)]
        for kind in ("other", "tumour")
    )
    random, listed = np.random.default_rng(0), []
    for number in range(slides):
        is_tumour = random.permutation(fields_each) < number % 2 * fields_each // 6
        kinds = (tumour if one else other for one in is_tumour)
        shown = [kind[random.integers(len(kind))] for kind in kinds]
        laid_out(shown, columns, 0).save(folder / f"{number}.jpg", quality=90)
        listed.append({"path": f"{number}.jpg", "label": ("benign", "malignant")[number % 2]})
    return _write(folder / "slides.csv", listed)


def _copied(work: Path, slides: int) -> Path:
    copies, originals, listed = HOME / "copies", _read(work / "tiles/summary.csv"), []
    for number in range(slides):
        row, name = originals[number % len(originals)], f"copy-{number}"
        for part, record in (("tiles", "tiles.json"), ("shipped", "result.json")):
            source, target = work / part / row["folder"], copies / part / name
            shutil.copytree(
                source, target, copy_function=lambda old, new: Path(new).hardlink_to(old)
            )
            stored = json.loads((source / record).read_bytes())
            stored["provenance"]["slide"]["sha256"] = f"{number:064x}"
            (target / record).unlink()
            (target / record).write_text(json.dumps(stored))
        listed.append(row | {"folder": name, "file": f"{name}.jpg", "path": f"{name}.jpg"})
    shutil.copy(work / "learning.html", copies)
    _write(copies / "tiles/summary.csv", listed)
    return copies


def _read(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def _write(path: Path, listed: list[dict[str, str]]) -> Path:
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, listed[0])
        writer.writeheader()
        writer.writerows(listed)
    return path
