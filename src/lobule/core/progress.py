"""How long work reports itself. A callback cancels the work by raising."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called with what is being done, how much of it is finished, and how much there is."""


def silent(stage: str, done: int, total: int) -> None:
    """The default `Progress`."""
