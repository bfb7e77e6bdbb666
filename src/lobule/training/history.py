"""How a network's training went."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Epoch:
    network: str
    number: int
    loss: float
    accuracy: float
    validation_loss: float
    validation_accuracy: float
