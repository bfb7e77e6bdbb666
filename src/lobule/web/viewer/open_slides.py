"""The slides that are being viewed, each with the pictures that it served last."""

import asyncio
import time
import weakref
from collections import OrderedDict
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from lobule.cases.attachment import Attachment, AttachmentKind
from lobule.cases.case import named_by
from lobule.cases.ids import new_id
from lobule.cases.service import Cases
from lobule.core.errors import InputError
from lobule.web.viewer import tiles
from lobule.web.viewer.decoders import Decoders

_MAX_SLIDES = 6
_MAX_TILES = 600  # of each slide: about 50 MB
_RECHECK_S = 2  # how soon a slide that another program deleted or moved stops being served


class Viewed:
    def __init__(self, attachment: Attachment, path: Path, held: ExitStack) -> None:
        self.files, self.path, self.name = attachment.files.id, path, new_id()
        # A fetched copy goes when the last request that uses it is done, and never before.
        weakref.finalize(self, held.close)
        self.pictures: OrderedDict[tuple[object, ...], bytes] = OrderedDict()
        self.checked = time.monotonic()


class OpenSlides:
    """The slides on view. Only the event loop uses it, so a cached tile waits for no thread."""

    def __init__(self, cases: Cases, decoders: Decoders) -> None:
        self._cases, self._decoders = cases, decoders
        self._viewed: OrderedDict[tuple[str, int], Viewed] = OrderedDict()
        self._opening = asyncio.Lock()

    async def image(self, case_id: str, number: int) -> tiles.SlideImage:
        viewed = await self.view(case_id, number, recheck_s=0)
        return await self._decoders.run(tiles.describe, (viewed.name, viewed.path))

    async def picture(
        self, case_id: str, number: int, draw: Callable[..., bytes], *place: int
    ) -> bytes:
        viewed, key = await self.view(case_id, number), (draw, *place)
        jpeg = viewed.pictures.pop(key, None) or await self._decoders.run(
            draw, (viewed.name, viewed.path), *place
        )
        viewed.pictures[key] = jpeg
        if len(viewed.pictures) > _MAX_TILES:
            viewed.pictures.popitem(last=False)
        return jpeg

    async def forget(self, case_id: str) -> None:
        """Stop serving a case's slides, and wait until their files are closed."""
        for key in [key for key in self._viewed if key[0] == named_by(case_id)[0]]:
            del self._viewed[key]
        names = {viewed.name for viewed in self._viewed.values()}
        await self._decoders.run_in_all(tiles.close_all_but, names)

    def close(self) -> None:
        self._viewed.clear()

    async def view(self, case_id: str, number: int, recheck_s: float = _RECHECK_S) -> Viewed:
        key = (named_by(case_id)[0], number)
        viewed = self._viewed.get(key)
        if viewed and time.monotonic() - viewed.checked >= recheck_s:
            viewed.checked = time.monotonic()
            if not await asyncio.to_thread(self._is_current, viewed, *key):
                await self.forget(case_id)
        if (viewed := self._viewed.get(key)) is None:
            async with self._opening:
                viewed = self._viewed.get(key) or await asyncio.to_thread(self._take_up, *key)
                self._viewed[key] = viewed
        self._viewed.move_to_end(key)
        if len(self._viewed) > _MAX_SLIDES:
            self._viewed.popitem(last=False)
        return viewed

    def _is_current(self, viewed: Viewed, case_id: str, number: int) -> bool:
        try:
            files = self._cases.get(case_id).attachment(number).files
        except InputError:
            return False
        return files.id == viewed.files and viewed.path.exists()

    def _take_up(self, case_id: str, number: int) -> Viewed:
        attachment = self._cases.get(case_id).attachment(number)
        if attachment.kind == AttachmentKind.CYTOLOGY:
            raise InputError(f"{attachment.label} is a table, and has nothing to view")
        with ExitStack() as held:
            path = held.enter_context(self._cases.local_path(case_id, number))
            return Viewed(attachment, path, held.pop_all())
