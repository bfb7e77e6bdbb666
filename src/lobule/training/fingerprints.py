"""Telling who trained a model, from short checksums of their pictures and without their ids."""

import hashlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np

from lobule.core.reasons import because
from lobule.datasets.idc import public_patient
from lobule.inference.model import PatchModel
from lobule.results.provenance import SlideRecord
from lobule.slides.fingerprint import fingerprint

CARD_ENTRY = "fingerprints"
MAX_FINGERPRINTS = 500_000
"""So many take 6.5 MB of a card. Of more, it keeps a sample."""
_DIGITS = 12

Fingerprints = dict[str, set[str]]
"""By patient."""


def of_tiles(tiles: np.ndarray) -> set[str]:
    """The fingerprint of a picture's pixels. One of a single colour could be anyone's."""
    is_blank = (tiles == tiles[0, 0, 0]).all()
    return set() if is_blank else {hashlib.sha256(tiles.tobytes()).hexdigest()[:_DIGITS]}


def of_file(path: Path, from_bytes: int = 0) -> set[str]:
    """Fingerprints that hold at any scale: of a file from that size, and of a public patient."""
    found = set()
    if patient := public_patient(path.name):
        found.add(hashlib.sha256(f"public patient {patient}".encode()).hexdigest()[:_DIGITS])
    with suppress(OSError):
        if path.stat().st_size >= from_bytes:
            found.add(fingerprint([path]).sha256[:_DIGITS])
    return found


def of_slide(slide: SlideRecord) -> set[str]:
    """As `of_file`, from a result's record of the slide."""
    return {slide.sha256[:_DIGITS]}


def on_card(model: PatchModel) -> set[str]:
    return set(str(model.card.data.get(CARD_ENTRY, "")).split())


def card_entry(fingerprints: Iterable[set[str]]) -> dict[str, str]:
    """What a card's `data` keeps. The order does not tell which pictures are of one patient."""
    return {CARD_ENTRY: " ".join(sorted(set().union(*fingerprints))[:MAX_FINGERPRINTS])}


def seen_note(
    model: PatchModel, patients: Mapping[str, set[str]], called: str = "this model"
) -> tuple[str, ...]:
    """A warning, if some of the patients trained the model or its close look."""
    known = on_card(model) | (on_card(model.close_look) if model.close_look else set())
    if not (seen := sum(not known.isdisjoint(own) for own in patients.values())):
        return ()
    template = (
        "{seen} of these {all} patients trained or calibrated {model}, so the scores "
        "flatter it. Leave them out with {@splits}."
    )
    return (str(because("seen", template, seen=seen, all=len(patients), model=called)),)
