"""What a trained model's card says of its data and its limits."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from lobule.core.notice import RESEARCH_USE
from lobule.datasets.dataset import Dataset
from lobule.datasets.splits import PatientSplit
from lobule.inference.model import PatchModel
from lobule.training.patches import Patches

LIMITS = (
    RESEARCH_USE,
    "Its scores hold for tissue, stain and scanners like those of its held-out patients.",
)


def describe_data(
    dataset: Dataset,
    patches: Patches,
    split: PatientSplit,
    start: PatchModel | None,
    teachers: Sequence[PatchModel | str],
) -> dict[str, Any]:
    facts: dict[str, Any] = {"source": dataset.name}
    for name, part in vars(split).items():
        counts = np.bincount(patches.labels[part], minlength=len(patches.classes)).tolist()
        facts[name] = {
            "patients": len(np.unique(patches.patients[part])),
            "tiles": dict(zip(patches.classes, counts, strict=True)),
        }
    used = np.unique(patches.patients[np.concatenate([split.train, split.validation])])
    marks = {patches.fingerprints[patient] for patient in used}
    if start:
        facts["adapted_from"] = {"name": start.card.name, "sha256": start.sha256}
    if teachers:
        facts["teachers"] = [
            {"name": one} if isinstance(one, str) else {"name": one.card.name, "sha256": one.sha256}
            for one in teachers
        ]
    for earlier in (one for one in (start, *teachers) if isinstance(one, PatchModel)):
        marks |= set(str(earlier.card.data.get("fingerprints", "")).split())
    return facts | {"fingerprints": " ".join(sorted(marks))}
