"""Cutting one slide into tiles."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from lobule import __version__
from lobule.core.errors import InputError
from lobule.core.progress import Progress, silent
from lobule.core.reasons import because
from lobule.inference.encoder import Encoder, EncoderNetwork, load_encoder
from lobule.inference.encoder_card import Normalisation
from lobule.inference.model import PatchModel, load_model
from lobule.inference.threads import usable_cores
from lobule.tiles.choosing import choose, corners, lay_grid
from lobule.tiles.embedding import embed
from lobule.tiles.provenance import EncoderRecord, TileProvenance
from lobule.tiles.settings import TileSettings, settings_for
from lobule.tiles.tile_set import TileSet
from lobule.tissue.tissue import find_tissue
from lobule.tumour.analysis import analyse_opened, open_as_asked
from lobule.tumour.options import SlideOptions
from lobule.tumour.provenance import ModelRecord, model_record, slide_record

_TILE_OPTIONS = ("tile_px", "tile_mpp", "overlap", "min_tissue", "within", "format")


@dataclass(frozen=True)
class TileModels:
    encoder: Encoder | None
    network: EncoderNetwork | None
    tumour: PatchModel | None
    threads: int

    @property
    def records(self) -> tuple[EncoderRecord | None, ModelRecord | None]:
        record = None
        if (encoder := self.encoder) and (network := self.network):
            output, pooling = network.source
            record = EncoderRecord(
                name=encoder.card.name or "", sha256=encoder.sha256, feed=network.card,
                output=output, pooling=pooling,
            )  # fmt: skip
        return record, model_record(self.tumour) if self.tumour else None


@dataclass(frozen=True)
class TilePlan:
    """The settings, and where the models are. It can be sent to another process."""

    settings: TileSettings
    encoder: Encoder | None
    tumour_model: Path | None

    def load(self, threads: int) -> TileModels:
        network = self.encoder.open(self.settings.tile_px, threads) if self.encoder else None
        tumour = None
        if self.settings.within == "tumour":
            tumour = load_model(self.tumour_model, threads)
            tumour.warm_up()
        return TileModels(self.encoder, network, tumour, threads)


def plan_tiles(
    model: Path | str | None = None,
    normalise: Normalisation | None = None,
    tumour_model: Path | str | None = None,
    **options: Any,
) -> tuple[TilePlan, SlideOptions]:
    """From the options of `cut_tiles`."""
    own = {name: options.pop(name, None) for name in _TILE_OPTIONS}
    asked = SlideOptions(**options)
    if normalise and model is None:
        raise InputError(because("bad_input", "{@normalise} is for an encoder: give {@model}"))
    if own["within"] != "tumour" and (tumour_model or asked.threshold or asked.look != "full"):
        template = "{@tumour_model}, {@threshold} and {@look} are for {@within} tumour"
        raise InputError(because("bad_input", template))
    encoder = None if model is None else load_encoder(model, normalise)
    tumour = None if tumour_model is None else Path(tumour_model).absolute()
    return TilePlan(settings_for(encoder, **own), encoder, tumour), asked


def cut_tiles(
    path: Path | str, *, threads: int | None = None, progress: Progress = silent, **options: Any
) -> TileSet:
    """A slide's tiles of tissue and, with an ONNX encoder as `model`, their embeddings.

    The `options` are those of `lobule tiles`: `tile_px`, `tile_mpp`, `overlap` and `min_tissue`;
    `mask`, and `within` with `tumour_model`, `threshold` and `look`; `format`, or `model` with
    `normalise` and `precision`; and the slide's scale, as for `analyse_slide`. The result does not
    depend on `threads`.
    """
    plan, asked = plan_tiles(**options)
    if threads is not None and threads < 1:
        raise InputError("cutting tiles needs at least one thread")
    return cut(Path(path), plan.settings, plan.load(threads or usable_cores()), asked, progress)


def cut(
    path: Path, settings: TileSettings, models: TileModels, asked: SlideOptions, progress: Progress
) -> TileSet:
    with open_as_asked(path.absolute(), asked) as slide:
        canvas, grid = lay_grid(slide, settings)
        if models.tumour:
            mapped, tissue = analyse_opened(slide, models.tumour, asked, progress)
        else:
            mapped = None
            tissue = find_tissue(slide, canvas.mpp, asked.mask, models.threads, progress)
        choice = choose(tissue, canvas, grid, settings, mapped)
        features = runtime = None
        if models.encoder and models.network:
            may_round = asked.precision == "auto"
            features, runtime = embed(
                choice.windows, models.encoder, models.network, may_round, progress
            )
        encoder, tumour_model = models.records
        provenance = TileProvenance(
            lobule_version=__version__, slide=slide_record(slide), tiles=settings,
            settings=asked.settings(), encoder=encoder, tumour_model=tumour_model, runtime=runtime,
        )  # fmt: skip
    tiles = TileSet(corners(choice.windows), features, provenance, choice, models.threads)
    return tiles if features is None else tiles.without_damaged(np.isnan(features[:, 0]))
