"""What the routes share."""

import threading
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from fastapi import Depends, Request

from lobule.cases.case import Case, NotFoundError
from lobule.cases.cell_findings import stored_search
from lobule.cases.service import open_cases
from lobule.inference.model import load_model
from lobule.web.analyses import Analyses
from lobule.web.decoders import Decoders
from lobule.web.open_slides import OpenSlides
from lobule.web.slide_folder import SlideFolder, tried

if TYPE_CHECKING:
    from lobule.web.viewed_cells import ViewedCells

Result = TypeVar("Result")


class Workbench:
    def __init__(
        self, store: str | None = None, folder: Path | None = None, model: Path | None = None
    ) -> None:
        if model:
            load_model(model)
        self.folder = None if folder is None else SlideFolder(folder)
        self.cases = open_cases(store)
        self.tables = self.cases.tables
        self.analyses = Analyses(self.cases.store, store, model)
        self.decoders = Decoders()
        self.slides = OpenSlides(self.cases, self.decoders)
        self.making_once = threading.Lock()
        self._latest: tuple[Hashable, Any] | None = None
        self._cells: tuple[object, ViewedCells] | None = None
        self._loading_cells = threading.Lock()

    def safe_file(self, folder: SlideFolder, name: str) -> Path:
        """Another process opens it first, as a damaged slide can crash the one that does."""
        return self.decoders.submit(tried, folder, name).result()

    def cells(self, case: Case, number: int) -> "ViewedCells":
        """Those of one slide are held at a time."""
        from lobule.web.viewed_cells import ViewedCells

        one = case.attachment(number)
        key = (case.id, one.cells and one.cells.results, one.finding and one.finding.results)
        with self._loading_cells:
            if not self._cells or self._cells[0] != key:
                self._cells = None
                mapped = self.cases.slide_result(case, number, reviewed=False)
                found = stored_search(self.cases.store, case.id, one, mapped)
                self._cells = (key, ViewedCells(*found, mapped))
            return self._cells[1]

    async def let_go_of(self, case_id: str) -> None:
        self._cells = None
        await self.slides.forget(case_id)

    def require_folder(self) -> SlideFolder:
        if self.folder is None:
            raise NotFoundError("no slide folder was named when the workbench was started")
        return self.folder

    def remembered(self, key: Hashable, compute: Callable[[], Result]) -> Result:
        """The last table result is held, so that its next page or its plot costs nothing."""
        latest = self._latest
        if latest is None or latest[0] != key:
            latest = self._latest = (key, compute())
        return latest[1]

    def forget_results(self) -> None:
        self._latest = None

    def close(self) -> None:
        self.analyses.close()
        self.decoders.close()
        self.slides.close()
        self.cases.store.close()


async def _workbench(request: Request) -> Workbench:
    return request.app.state.workbench


Bench = Annotated[Workbench, Depends(_workbench)]
