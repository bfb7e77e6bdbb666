"""What every training shares: its settings, its checkpoints' folder and its history."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from lobule.core.errors import refusal
from lobule.core.notice import RESEARCH_USE
from lobule.core.progress import Progress
from lobule.inference.model import PatchModel

LIMITS = (
    RESEARCH_USE,
    "Its scores hold for tissue, stain and scanners like those of its held-out patients.",
)


@dataclass(frozen=True)
class Epoch:
    network: str
    number: int
    loss: float
    accuracy: float
    validation_loss: float
    validation_accuracy: float


@dataclass(frozen=True)
class TrainingRun:
    """What a method is told. `checkpoints` belongs to this data and these settings alone."""

    epochs: int | None
    seed: int
    weights: Path | str | None
    checkpoints: Path
    progress: Progress
    on_epoch: Callable[[Epoch], None]
    teachers: tuple[PatchModel | str, ...] = ()
    """Models, and the word "dinov2"."""
    tumour: tuple[str, ...] = ()


@contextmanager
def work_folder(out: Path) -> Iterator[Path]:
    """The folder for checkpoints, which goes again if it is left empty."""
    work = out.with_name(f"{out.name}.checkpoints")
    work.mkdir(parents=True, exist_ok=True)
    try:
        yield work
    finally:
        with suppress(OSError):
            work.rmdir()


def check_counts(seed: int, epochs: int | None, patches: int | None = None) -> None:
    for name, value, least in (("epochs", epochs, 1), ("patches", patches, 1), ("seed", seed, 0)):
        if value is not None and value < least:
            raise refusal("out_of_range", "{@" + name + "} must be {least} or more", least=least)


def check_not_replaced(earlier_network: Path, out: Path) -> None:
    """Refuse to save a model over the one that it learns from."""
    if out in (earlier_network.resolve(), earlier_network.resolve().parent):
        template = "{path} is the model to learn from: choose another {@out}, so that it is kept"
        raise refusal("output_is_input", template, path=str(out))
