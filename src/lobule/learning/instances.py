"""The training tiles in a few hundred whitened coordinates, so that any cohort fits in memory."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from lobule.datasets.splits import Indices
from lobule.inference.head import Floats, distances_from
from lobule.learning.examples import UNMARKED, Example

MAX_TILES = 250_000
"""Of a larger cohort, each slide gives a sample to learn from. Held-out slides are read whole."""
_COORDINATES = (256, 512)
_SQUARED_LENGTH = 256
_SAMPLE_TILES = (900, 2500)
_NOISE_SHARE = 1e-3
"""Of all the variance. Directions with less than this are whitened less."""
_MAX_DIRECTIONS = 32
_PATIENTS_PER_DIRECTION = 6
_TILE_MARGIN, _SLIDE_MARGIN = 1.5, 1.17
"""Times the distance of the farthest training tiles. About 1% of like slides lie beyond them."""
_MARGIN_OF_FEW = 4.5
"""Divided by the number of patients, it widens the second: a few show less of what is usual."""


@dataclass(frozen=True, eq=False)
class Space:
    """The principal components of the training tiles' embeddings.

    Whitening them matters most: the leading ones follow stain and texture, and not the diagnosis.
    """

    mean: Floats
    spread: Floats
    projection: Floats
    """From centred embeddings to whitened coordinates."""
    directions: Floats
    distance_limits: Floats

    @classmethod
    def of(cls, examples: Sequence[Example], seed: int) -> "Space":
        sample = _sample(examples, np.random.default_rng(seed))
        mean, spread = sample.mean(axis=0), sample.std(axis=0)
        spread += 0.05 * spread.mean() + 1e-6  # a feature that hardly varies is mostly rounding
        standard = (sample - mean) / spread
        energies, mixtures = linalg.eigh(standard @ standard.T, driver="evd", check_finite=False)
        # More coordinates gain a little, and a large cohort needs the memory for its tiles.
        room = MAX_TILES * _COORDINATES[0] // (4 * sum(one.tiles for one in examples))
        most = int(np.clip(room, *_COORDINATES))
        count = max(1, min(most, int((energies > 1e-5 * energies[-1]).sum())))
        total = energies.sum() + 1e-6
        energies, mixtures = energies[::-1][:count].clip(1e-6), mixtures[:, ::-1][:, :count]
        axes = standard.T @ (mixtures / np.sqrt(energies))
        gains = 1 / np.sqrt(energies + _NOISE_SHARE * total)
        # Scaled to one mean squared length, so that one ridge suits every encoder.
        gains *= np.sqrt(_SQUARED_LENGTH * len(sample) / (energies * gains**2).sum())

        # With more directions, each would fit a patient, and every new one would be unfamiliar.
        patients = len({one.patient for one in examples})
        leading = np.clip(patients // _PATIENTS_PER_DIRECTION, 1, _MAX_DIRECTIONS)
        directions = axes[:, :leading].astype(np.float16)
        distances = distances_from(sample, mean, spread, directions)
        for_slide = _SLIDE_MARGIN + _MARGIN_OF_FEW / patients
        limits = np.quantile(distances, 0.98) * np.array([max(_TILE_MARGIN, for_slide), for_slide])
        return cls(mean, spread, axes * gains / spread[:, None], directions, limits)


def _sample(examples: Sequence[Example], random: np.random.Generator) -> Floats:
    """Tiles from all the slides alike. A larger cohort repays a larger sample."""
    size = int(np.clip(sum(one.tiles for one in examples) // 16, *_SAMPLE_TILES))
    turns = np.concatenate([np.arange(min(one.tiles, size)) for one in examples])
    owners = np.repeat(np.arange(len(examples)), [min(one.tiles, size) for one in examples])
    chosen = owners[np.lexsort((random.random(len(turns)), turns))[:size]]
    counts = zip(examples, np.bincount(chosen, minlength=len(examples)), strict=True)
    return np.concatenate(
        [
            one.features(np.sort(random.choice(one.tiles, count, replace=False)))
            for one, count in counts
            if count
        ]
    )


@dataclass(frozen=True, eq=False)
class Instances:
    """Labelled slides with their tiles, each averaged with its neighbours, slide after slide."""

    classes: int
    labels: Indices
    patients: Indices
    """This and `labels` are by slide, and the rest by tile."""
    slide: Indices
    coordinates: NDArray[np.float32]
    prior: Floats
    log_shares: Floats
    marks: Indices
    """The class that a tile was outlined as, or `UNMARKED`."""

    @classmethod
    def of(cls, examples: Sequence[Example], classes: int, space: Space, seed: int) -> "Instances":
        most = _most_tiles_each(np.array([one.tiles for one in examples]))
        slide = np.repeat(np.arange(len(examples)), [min(one.tiles, most) for one in examples])
        coordinates = np.empty((len(slide), space.projection.shape[1]), np.float32)
        random, centre, rest = np.random.default_rng(seed), space.mean @ space.projection, []
        for at, one in enumerate(examples):
            bag = one.bag()
            prior = bag.context @ bag.prior
            rows = _kept_rows(prior, one.marks, most, random)
            own = bag.context @ (bag.features @ space.projection - centre)
            coordinates[slice(*slide.searchsorted([at, at + 1]))] = own[rows]
            rest.append((prior[rows], bag.log_shares[rows], one.marks[rows]))
        labels, patients = np.array([(one.label, one.patient) for one in examples]).T
        by_tile = map(np.concatenate, zip(*rest, strict=True))
        return cls(classes, labels, patients, slide, coordinates, *by_tile)

    def take(self, slides: Indices) -> "Instances":
        """Some of the slides, whose numbers are in order."""
        rows = np.isin(self.slide, slides)
        return Instances(
            self.classes,
            self.labels[slides],
            self.patients[slides],
            slides.searchsorted(self.slide[rows]),
            self.coordinates[rows],
            self.prior[rows],
            self.log_shares[rows],
            self.marks[rows],
        )

    @cached_property
    def starts(self) -> Indices:
        return self.slide.searchsorted(np.arange(len(self.labels)))

    @cached_property
    def by_patient(self) -> Floats:
        """Each slide's weight, such that patients weigh one each."""
        return 1 / np.bincount(self.patients)[self.patients]

    @cached_property
    def balanced(self) -> Floats:
        """Each slide's weight, such that classes weigh alike, and patients within a class."""
        weights = self.by_patient / np.bincount(self.labels, self.by_patient)[self.labels]
        return weights / weights.mean()

    @cached_property
    def marked_shares(self) -> Floats:
        """The tiles that a slide has outlined as one class weigh as much as a slide together."""
        kinds = self.slide * (self.classes + 1) + self.marks - UNMARKED
        return 1 / np.bincount(kinds)[kinds]

    def attention(self, salience: Floats) -> Floats:
        """Each tile's share of its slide: a softmax, in which a tile counts by its tissue."""
        salience = salience + self.log_shares
        weights = np.exp(salience - np.maximum.reduceat(salience, self.starts)[self.slide])
        return weights / np.add.reduceat(weights, self.starts)[self.slide]


def _most_tiles_each(counts: Indices) -> int:
    most = int(counts.max())
    while most > 1 and np.minimum(counts, most).sum() > MAX_TILES:
        most = int(0.9 * most)
    return most


def _kept_rows(prior: Floats, marks: Indices, most: int, random: np.random.Generator) -> Indices:
    """A sample at random, but a quarter of it is outlined tiles and the likeliest tumour."""
    if len(prior) <= most:
        return np.arange(len(prior))
    luck = random.random(len(prior))
    luck[np.lexsort((luck, -prior, marks == UNMARKED))[: most // 4]] = -1
    return np.sort(np.argsort(luck)[:most])
