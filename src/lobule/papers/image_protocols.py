"""The two protocols under which an image paper is run: its own, and a split by patient."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from lobule.core.errors import refusal
from lobule.core.extras import require
from lobule.datasets.splits import read_roles, subsample
from lobule.evaluation.counts import proportion
from lobule.papers.image_draws import Draw, first_folders, patient_counts, run_draw
from lobule.papers.results import Options, Row, compare, compare_estimate
from lobule.training.patches import Patches, choose_geometry, find_pictures, load_patches
from lobule.training.train import Trained, train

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
    """`final` names the whole model, and `drawn` is how many patches the paper used."""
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
