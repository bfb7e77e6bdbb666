"""Embedding the diagnosed slides once, in tiles whose size and scale suit the pictures."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lobule.cohort.inputs import Entry
from lobule.cohort.running import run_analysis
from lobule.core.errors import InputError, refusal
from lobule.inference.card import EncoderUse, ModelCard
from lobule.inference.encoder import Encoder, load_encoder
from lobule.inference.hub.known import KNOWN, Recipe
from lobule.results.options import Location, Options
from lobule.slides.opening import usable_scale
from lobule.slides.scale import MAX_ENLARGEMENT
from lobule.tiles.storage import EncoderRecord
from lobule.tissue.photograph import open_scaled
from lobule.tumour.learned import NEEDS

Geometry = tuple[int, float]
"""A tile's side in pixels, and its microns per pixel."""

GEOMETRIES: tuple[Geometry, ...] = ((224, 2), (224, 1), (224, 0.5), (112, 4), (56, 8), (224, 0.25))
"""The best first. At 2 µm a tile spans a whole lobule, and still shows nuclei."""
_SAMPLE = 60
_ENOUGH = 0.95


def embed(
    entries: Sequence[Entry],
    encoder: Encoder,
    asked: Options,
    tile_mpp: float | None,
    out: Path,
    **where: Any,
) -> list[Path | str]:
    """Each slide's folder of embeddings, or why it has none. `where` is for `run_analysis`."""
    tile_px, tile_mpp = _suiting(entries, asked, _geometries_for(encoder.card, tile_mpp))
    cohort = run_analysis(
        "tiles", entries, out, **where, for_learning=True, model=encoder.source, tile_px=tile_px,
        tile_mpp=float(tile_mpp), precision=asked.precision, mpp=asked.mpp,
        field_width=asked.field_width, objective=asked.objective, field_number=asked.field_number,
    )  # fmt: skip
    return [one.record["reason"] or one.folder or "" for one in cohort.outcomes]


def encoders_of(record: EncoderRecord | None, named: Location | None) -> tuple[EncoderUse, ...]:
    """`named` says where the encoder of stored embeddings is now, if it has moved."""
    uses: list[EncoderUse] = []
    while record:
        source = named if named and not uses else record.source
        if source is None:
            template = "these embeddings do not say where their encoder is: name it with {@encoder}"
            raise refusal("encoder_needed", template)
        encoder = load_encoder(source, "none")
        if encoder.sha256 != record.sha256:
            template = "{source} is not the encoder that made these embeddings, which was {name}"
            raise refusal("other_encoder", template, source=str(source), name=record.name)
        use = EncoderUse(
            name=record.name, source=encoder.source, sha256=record.sha256, output=record.output,
            mean=record.feed.mean, std=record.feed.std, precision=record.precision or "float32",
        )  # fmt: skip
        uses.append(use)
        record = record.joined
    return tuple(uses)


def _geometries_for(encoder: ModelCard, tile_mpp: float | None) -> list[Geometry]:
    """An encoder of pathology gets the tiles that it learned from, if the pictures hold them."""
    if tile_mpp:
        return [(encoder.tile_px, tile_mpp)]
    is_known = any(encoder.name == recipe.name for recipe in KNOWN.values())
    own = [(encoder.tile_px, encoder.mpp)] if is_known or encoder.mpp != Recipe.mpp else []
    return [*own, *GEOMETRIES]


def _suiting(entries: Sequence[Entry], scale: Options, candidates: Sequence[Geometry]) -> Geometry:
    """The first candidate that nearly as many of a sample of the pictures hold as hold any."""
    pictures, failure = [], None
    for entry in entries[:: len(entries) // _SAMPLE + 1]:
        try:
            pictures.append(_side_and_scale(entry, scale))
        except (InputError, OSError) as error:
            failure = failure or error
    if failure and not pictures:
        raise failure
    fitting = [
        sum(
            side_um >= NEEDS.side_tiles * tile_px * tile_mpp and mpp <= MAX_ENLARGEMENT * tile_mpp
            for side_um, mpp in pictures
        )
        for tile_px, tile_mpp in candidates
    ]
    return next(
        one
        for one, count in zip(candidates, fitting, strict=True)
        if count >= _ENOUGH * max(fitting)
    )


def _side_and_scale(entry: Entry, scale: Options) -> tuple[float, float]:
    if entry.mpp or usable_scale(entry.path):
        scale = scale.with_scale(entry.mpp)
    with open_scaled(
        entry.path,
        mpp=scale.mpp,
        field_width=scale.field_width,
        objective=scale.objective,
        field_number=scale.field_number,
    ) as slide:
        mpp = slide.require_scale().mpp
        return min(slide.bounds[2:]) * mpp, mpp
