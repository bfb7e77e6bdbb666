"""What the routes share."""

import threading
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from fastapi import Depends, Request, Response

from lobule.cases.analysis.findings import stored_map
from lobule.cases.analysis.measuring import frame_of, stored_layers
from lobule.cases.case import Case, ConflictError, NotFoundError
from lobule.cases.service import Cases, open_cases
from lobule.core.reasons import Reason
from lobule.web.model_choice import ModelChoice, opened
from lobule.web.queue.job_queue import JobQueue
from lobule.web.queue.learner import Learner
from lobule.web.repeats import Repeats
from lobule.web.slide_folder import SlideFolder, tried
from lobule.web.viewer.decoders import Decoders
from lobule.web.viewer.open_slides import OpenSlides

if TYPE_CHECKING:
    from lobule.web.viewer.detections import ViewedDetections

Result = TypeVar("Result")


class Workbench:
    def __init__(
        self, store: str | None = None, folder: Path | None = None, model: Path | None = None
    ) -> None:
        if model:
            opened(model)
        self.folder = None if folder is None else SlideFolder(folder)
        self.cases = open_cases(store)
        self.tables = self.cases.tables
        self.model = ModelChoice(self.cases.models, model)
        self.queue = JobQueue(self.cases.store, store, self.model.path)
        self.learner = Learner(self.queue, self.cases, store)
        self.decoders = Decoders()
        self.slides = OpenSlides(self.cases, self.decoders)
        self.making_once = threading.Lock()
        self.repeats = Repeats()
        self._latest: tuple[Hashable, Any] | None = None
        self._viewed: dict[str, tuple[tuple[object, object], ViewedDetections]] = {}
        self._loading = threading.Lock()

    def safe_file(self, folder: SlideFolder, name: str) -> Path:
        """Another process opens it first, as a damaged slide can crash the one that does."""
        return self.decoders.submit(tried, folder, name).result()

    def detections(self, case: Case, number: int, analysis: str) -> "ViewedDetections":
        """One slide's objects, of each analysis that is asked for, are held at a time."""
        from lobule.web.viewer.detections import ViewedDetections

        one = case.attachment(number)
        slide = (case.id, number, one.finding and one.finding.results)
        made = (slide, analysis in one.measures and one.measures[analysis].results)
        with self._loading:
            self._viewed = {
                name: held for name, held in self._viewed.items() if held[0][0] == slide
            }
            if analysis not in self._viewed or self._viewed[analysis][0] != made:
                held = (self.cases.store, case.id, one)
                layers, frame = stored_layers(*held, analysis), frame_of(*held, analysis)
                mapped = stored_map(*held).map if one.is_mapped else None
                self._viewed[analysis] = (made, ViewedDetections(*layers, frame, mapped))
            return self._viewed[analysis][1]

    async def let_go_of(self, case_id: str) -> None:
        self._viewed = {}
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
        self.queue.close()
        self.decoders.close()
        self.slides.close()
        self.cases.store.close()


async def _workbench(request: Request) -> Workbench:
    return request.app.state.workbench


Bench = Annotated[Workbench, Depends(_workbench)]


async def _editing(bench: Bench, request: Request, response: Response) -> Cases:
    """Before a signed specimen changes, the page must ask its user. A program is only told."""

    def warn(reason: Reason) -> None:
        if "lobule-page" in request.headers and "amend" not in request.query_params:
            raise ConflictError(reason)
        response.headers["Lobule-Warning"] = reason.code

    return bench.cases.warning(warn)


Editing = Annotated[Cases, Depends(_editing)]
