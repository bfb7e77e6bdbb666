"""Which model maps the workbench's new slides."""

from functools import lru_cache
from pathlib import Path

from lobule.cases.case import NotFoundError
from lobule.cases.store.models import KeptModels
from lobule.inference.model import PatchModel, load_model

SHIPPED, NAMED = "shipped", "named"


class ModelChoice:
    """A model is known by a key: "shipped", a kept model's name, or "named" for that of `--model`.

    The named one is in use from the start, and holds for this server alone.
    """

    def __init__(self, kept: KeptModels, named: Path | None) -> None:
        self.kept, self.named, self._uses_named = kept, named, named is not None

    @property
    def key(self) -> str:
        return NAMED if self._uses_named else self.kept.chosen() or SHIPPED

    def path(self) -> Path | None:
        return self.named if self._uses_named else self.kept.in_use()

    def choose(self, key: str) -> None:
        if key != NAMED:
            self.kept.choose(None if key == SHIPPED else key)
        elif self.named is None:
            raise NotFoundError("no model was named when the workbench was started")
        self._uses_named = key == NAMED


@lru_cache(maxsize=4)
def opened(path: Path | None) -> PatchModel:
    """Its networks are loaded only if it is run."""
    return load_model(path)
