"""An image paper's own protocol, on the patches that its authors may have drawn."""

import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from lobule.datasets.labels import tumour_labels
from lobule.datasets.splits import Indices, PatientSplit, subsample
from lobule.papers.results import Options
from lobule.training.patches import Patches
from lobule.training.run import Epoch

FEWEST_PER_CLASS = 10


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
    fewer = [count for count in doubling if filled(count) >= 2 * FEWEST_PER_CLASS]
    return fewest, sorted({*fewer, fewest, everyone})


def run_draw(
    patches: Patches, drawn: Indices, options: Options, method: str, final: str, seed: int
) -> Draw:
    """Shuffle the `drawn` patches, train on four fifths, and score the rest."""
    from lobule.training.loop import outputs
    from lobule.training.methods import METHODS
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
