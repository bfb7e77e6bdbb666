"""Cohorts whose right answers are known: as embeddings, and as pictures."""

from functools import cache
from types import SimpleNamespace

import numpy as np

from lobule.inference.head import Bag
from lobule.learning.examples import UNMARKED, Example
from lobule.slides.phantom.textures import TEXTURE_MPP, draw_textures
from tests.slide_kit import save

MPP = 2
WIDTH = 40
SPACING_UM = 2000  # too far apart to be each other's context


def example(features, label, patient, prior=None, marks=None, **slide):
    count = len(features)
    centres = np.column_stack([np.arange(count) * SPACING_UM, np.zeros(count)])
    prior = np.zeros(count) if prior is None else prior
    bag = Bag(features.astype(np.float32), centres, np.ones(count), prior)
    record = {"file": "a.svs", "path": "/a.svs", "mpp_x": 0.5, "format": "svs"} | slide
    made = SimpleNamespace(slide=SimpleNamespace(width=9, height=9, **record))
    marks = np.full(count, UNMARKED) if marks is None else marks
    boxes = np.zeros((count, 4), int)
    return Example(patient, label, patient, made, None, boxes, bag.shares, prior, marks, held=bag)


def bags(count, tiles=30, witnesses=2, signal=4.0, seed=0):
    """Odd slides are positive, and only their first tiles show it, in the first four features."""
    random, made = np.random.default_rng(seed), []
    for at in range(count):
        features = random.normal(size=(tiles, WIDTH))
        features[: witnesses * (at % 2), :4] += signal
        made.append(example(features, at % 2, at))
    return made


@cache
def _textures():
    drawn = draw_textures(np.random.default_rng(0))
    return {name: np.asarray(one.reduce(round(MPP / TEXTURE_MPP))) for name, one in drawn.items()}


def field(texture, seed, side_px=448):
    """A piece of one of the phantom's textures at `MPP`, from a place and in a tint of its own."""
    random = np.random.default_rng(seed)
    rgb = np.roll(_textures()[texture], random.integers(512, size=2), (0, 1))
    rgb = np.pad(np.rot90(rgb, random.integers(4)), ((0, side_px), (0, side_px), (0, 0)), "wrap")
    return (rgb[:side_px, :side_px] * random.uniform(0.94, 1, 3)).astype(np.uint8)


def pictures(folder, textures, each):
    """A folder for each class, which `textures` names with the texture that it shows."""
    for at, (name, texture) in enumerate(textures.items()):
        for number in range(each):
            save(folder / name / f"Smith-{name}-{number}.png", field(texture, (at, number)))
    return folder
