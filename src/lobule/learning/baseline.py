"""The shipped model's maps of the diagnosed slides: the prior, and the model to beat."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from lobule.cohort.inputs import Entry
from lobule.cohort.running import run_analysis
from lobule.core.errors import InputError
from lobule.learning.diagnoses import Diagnoses
from lobule.learning.examples import Example
from lobule.results.provenance import SlideRecord
from lobule.tumour.analysis import TumourMap
from lobule.tumour.learned import prior_in
from lobule.tumour.options import MapOptions
from lobule.tumour.result import SlideResult

_Key = tuple[str, float | None]


def with_shipped_scores(
    examples: Sequence[Example], diagnoses: Diagnoses, out: Path, **where: Any
) -> tuple[list[Example], dict[int, str]] | None:
    """The examples with their priors, and by row those that no map would judge, with the reason.

    Maps are kept in `out`. There is no answer if a slide that has none is no longer to be found.
    """
    kept = _kept_maps(out)
    if unmapped := [one for one in examples if _key(one.slide) not in kept]:
        if not all(Path(one.slide.path).exists() for one in unmapped):
            return None
        entries = [
            Entry(Path(one.slide.path), _key(one.slide)[1], diagnoses.entries[one.row].columns)
            for one in examples
        ]
        run_analysis("map", entries, out, **where)
        kept = _kept_maps(out)
    scored, blurred = [], {}
    for one in examples:
        if (folder := kept.get(_key(one.slide))) is None:
            scored.append(one)
            continue
        result = SlideResult.load(folder)
        if result.refusal and result.refusal.code == "too_blurred":
            blurred[one.row] = str(result.refusal)
            continue
        prior = prior_in(one.boxes, result.map, result.threshold, result.rule)
        score = np.nan if result.score is None else result.score
        scored.append(replace(one, prior=prior, shipped_score=score))
    return scored, blurred


def _key(slide: SlideRecord) -> _Key:
    """Its content, and the scale to give it. Only a file can state pixels that are not square."""
    return slide.sha256, slide.mpp_x if slide.mpp_x == slide.mpp_y else None


def _kept_maps(out: Path) -> dict[_Key, Path]:
    layout, shipped, kept = SlideResult.layout, TumourMap(MapOptions()), {}
    for record in out.glob(f"*/{layout.record_file}"):
        with suppress(InputError):
            stored = layout.read(record.parent)
            key = _key(stored.provenance.slide)
            if shipped.at_scale(key[1]).is_current(stored):
                kept[key] = record.parent
    return kept
