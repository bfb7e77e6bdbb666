"""The two protocols under which an image paper is run: its own, and a split by patient."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from lobule.core.errors import refusal
from lobule.core.extras import require
from lobule.datasets.labels import tumour_labels
from lobule.datasets.splits import Indices, PatientSplit, read_roles, subsample
from lobule.evaluation.counts import proportion
from lobule.papers.results import Options, Row, compare, compare_estimate
from lobule.training.patches import Patches, choose_geometry, find_pictures, load_patches
from lobule.training.run import Epoch
from lobule.training.train import Trained, train

MIN_PER_CLASS = 10


@dataclass(frozen=True)
class Draw:
    """One run of a paper's own protocol. Probabilities are by network, the whole model last."""

    history: list[Epoch]
    is_tumour: NDArray[np.bool_]
    probabilities: dict[str, NDArray[np.float32]]
    shared_patients: float
    """The share of scored patches whose patient also gave training patches."""

    def accuracy_pct(self, network: str) -> float:
        return 100 * float(np.mean((self.probabilities[network] >= 0.5) == self.is_tumour))


def first_folders(patches: Patches, patients: int, size: int, seed: int) -> Indices:
    """As many of each class, up to `size` in all, from the first patients in order of name."""
    is_early = np.isin(patches.patients, np.argsort(patches.patient_names)[:patients])
    is_tumour = _tumour_classes(patches)[patches.labels]
    sides = [np.flatnonzero(is_early & side) for side in (is_tumour, ~is_tumour)]
    each = min(size // 2, *map(len, sides))
    return np.concatenate([subsample(side, each, seed) for side in sides])


def patient_counts(patches: Patches, size: int) -> tuple[int, list[int]]:
    """The fewest first folders that fill a draw; and with it 2, 4, 8... below it, and all."""
    everyone = len(patches.patient_names)

    def filled(patients: int) -> int:
        return len(first_folders(patches, patients, size, 0))

    full = filled(everyone)
    fewest = next(count for count in range(1, everyone + 1) if filled(count) == full)
    doubling = (2**power for power in range(1, (fewest - 1).bit_length()))
    fewer = [count for count in doubling if filled(count) >= 2 * MIN_PER_CLASS]
    return fewest, sorted({*fewer, fewest, everyone})


def run_draw(
    patches: Patches, drawn: Indices, options: Options, method: str, final: str, seed: int
) -> Draw:
    """Shuffle the `drawn` patches, train on four fifths, and score the rest."""
    from lobule.training.fitting.loop import outputs
    from lobule.training.fitting.methods import METHODS
    from lobule.training.run import TrainingRun

    order = np.random.default_rng(seed).permutation(drawn)
    scored, training = np.split(order, [round(len(drawn) / 5)])
    title = f"Draw {seed + 1} of {len(np.unique(patches.patients[drawn]))} patients"
    with tempfile.TemporaryDirectory() as checkpoints:
        run = TrainingRun(
            options.epochs, seed, options.weights, Path(checkpoints),
            lambda stage, done, total: options.progress(f"{title}: {stage}", done, total),
            lambda epoch: None,
        )  # fmt: skip
        # The papers shuffle patches with no regard to patients: as if each were its own.
        unrelated = replace(patches, patients=np.arange(len(patches.labels)))
        fitted = METHODS[method](unrelated, PatientSplit(training, scored, scored), run)
    tumour = _tumour_classes(patches)
    probabilities = {
        name: outputs(network, patches.tiles, scored).softmax(1).numpy()[:, tumour].sum(1)
        for name, network in (fitted.members | {final: fitted.network}).items()
    }
    shared = np.isin(patches.patients[scored], patches.patients[training]).mean()
    return Draw(fitted.history, tumour[patches.labels[scored]], probabilities, float(shared))


def _tumour_classes(patches: Patches) -> NDArray[np.bool_]:
    return np.isin(patches.classes, tumour_labels(patches.classes))


REPEATS = 5


@dataclass(frozen=True)
class Study:
    draws: list[Draw]
    """At random from all patients."""
    balanced: dict[int, list[Draw]]
    """Balanced by class, by the number of first folders that they come from."""
    fewest: int
    """The folders that fill a draw: the papers' authors most likely read no further."""
    drawn: int
    by_patient: Trained

    def draw_row(self, name: str, network: str, published: float) -> Row:
        return accuracy_row(f"{name}, the paper's protocol", self.draws, network, published)

    def folder_row(self, name: str, network: str, published: float | None, patients: int) -> Row:
        title = f"{name}, balanced from the first {patients} patients"
        return accuracy_row(title, self.balanced[patients], network, published)

    def folder_rows(self, name: str, network: str, published: float) -> list[Row]:
        return [
            self.folder_row(name, network, published if patients == self.fewest else None, patients)
            for patients in self.balanced
        ]

    def patient_rows(self) -> list[Row]:
        return [
            compare_estimate(f"{title}, by patient ({part})", None, estimate, scale=scale)
            for part, scores in self.by_patient.scores.items()
            for title, estimate, scale in (
                ("Accuracy %", scores.accuracy, 100),
                ("Balanced accuracy %", scores.balanced_accuracy, 100),
                ("AUC", scores.auc, 1),
            )
        ]

    def verdict(self, network: str, published: float) -> str:
        at_random = self.draw_row("", network, published)
        from_few = self.folder_row("", network, published, self.fewest)
        agrees = "is" if "reproduced" in (at_random.verdict, from_few.verdict) else "is not"
        by_patient = next(iter(self.by_patient.scores.values())).accuracy
        return (
            f"The published {published}% {agrees} reproduced: its protocol gives "
            f"{at_random.measured:.1f}% on a random draw and {from_few.measured:.1f}% on the first "
            f"{self.fewest} patients, and new patients {by_patient.text(1, percent=True)}."
        )

    @property
    def data(self) -> str:
        facts = self.by_patient.card.data
        parts = (
            f"{name} {sum(facts[name]['tiles'].values()):,} patches of {facts[name]['patients']}"
            for name in ("train", "validation", "test")
        )
        return f"draws of {self.drawn} patches; by patient, {', '.join(parts)} patients"

    @property
    def leak(self) -> str:
        share = np.mean([draw.shared_patients for draw in self.draws])
        other = 1 - np.mean([draw.is_tumour for draw in self.draws])
        return (
            f"In the paper's protocol {share:.0%} of the scored patches come from a patient who "
            f"also gave training patches, and always answering 'other' scores {other:.1%} "
            "(half, in a balanced draw). The split by patient is the figure to quote."
        )


def accuracy_row(name: str, draws: list[Draw], network: str, published: float | None) -> Row:
    """The mean of the draws. A single published run agrees if it lies within their spread."""
    values = [draw.accuracy_pct(network) for draw in draws]
    mean, n = float(np.mean(values)), len(draws[0].is_tumour)
    # Draws from few folders share their patches, so they count as one for the interval.
    sampling = proportion(mean / 100 * n, n)
    assert sampling.low is not None and sampling.high is not None
    low, high = 100 * sampling.low, 100 * sampling.high
    reach = max(high, *values) - mean if (published or 0) > mean else mean - min(low, *values)
    spread = f", {min(values):.1f} to {max(values):.1f}" * (len(values) > 1)
    name = f"{name} ({len(values)} draw{'s' * (len(values) > 1)}{spread})"
    return compare(name, published, mean, reach, low, high, n)


def run_study(options: Options, method: str, final: str, drawn: int) -> Study:
    """Run a method under both protocols. `final` names it, and the paper used `drawn` patches."""
    require("train", "Reproducing an image paper")
    if options.data is None:
        raise refusal(
            "needs_data",
            "this paper needs a folder as {@data}: the public Breast Histopathology Images, "
            "or patches in their layout",
        )
    with tempfile.TemporaryDirectory() as scratch:
        with _patches(options.data, options, Path(scratch)) as patches:
            drawn = min(drawn, len(patches.labels))
            seeds, everything = range(options.repeats or REPEATS), np.arange(len(patches.labels))
            run = partial(run_draw, patches, options=options, method=method, final=final)
            draws = [run(subsample(everything, drawn, seed), seed=seed) for seed in seeds]
            fewest, counts = patient_counts(patches, drawn)
            balanced = {
                count: [
                    run(first_folders(patches, count, drawn, seed), seed=seed) for seed in seeds
                ]
                for count in counts
            }
        by_patient = train(
            options.data, Path(scratch, method), method=method, epochs=options.epochs,
            splits=options.splits, most_patches=options.patches, weights=options.weights,
            progress=options.progress,
        )  # fmt: skip
    return Study(draws, balanced, fewest, drawn, by_patient)


@contextmanager
def _patches(data: Path, options: Options, scratch: Path) -> Iterator[Patches]:
    source = find_pictures(data)
    if options.splits:
        source = source.only(read_roles(options.splits), "train", "validation")
    with load_patches(source, choose_geometry(source, None), scratch, options.progress) as patches:
        yield patches
