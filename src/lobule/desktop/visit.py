"""One patient's way through the window, as calls to the library. Nothing here touches Tk."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from lobule.cases.case import Case, ConflictError
from lobule.cases.changes import check_untouched
from lobule.cases.service import Cases
from lobule.cases.store.microscopes import FieldShape, KnownScale, Microscope
from lobule.clinical.fields import Field, FieldError
from lobule.core.progress import Progress
from lobule.core.reasons import Reason, because
from lobule.slides.opening import open_slide
from lobule.slides.scale import COARSEST_MPP, FINEST_MPP, Scale, ScaleError, length_um
from lobule.tumour.result import SlideResult

USUAL_SCALES = {
    "0.25 (40x scan)": 0.25,
    "0.5 (20x scan)": 0.5,
    "1 (10x scan)": 1.0,
    "2.5 (4x scan)": 2.5,
    "8 (public IDC patches)": 8.0,
}
_MPP = Field("mpp", "Microns per pixel", limits=(FINEST_MPP, COARSEST_MPP))
_OPTICS = re.compile(r"(\d+(?:[.,]\d+)?) *[x×] */ *(\d+(?:[.,]\d+)?)", re.IGNORECASE)
_PREVIEW_PX = 1000


@dataclass(frozen=True)
class ChosenPicture:
    path: Path
    scale: Scale | None
    synthetic: bool
    size: tuple[int, int]
    preview: Image.Image

    def known_scale(self, typed: str, microscopes: tuple[Microscope, ...]) -> KnownScale | None:
        """The scale that was chosen or typed, or None if the file states its own."""
        if self.scale:
            return None
        if not (typed := typed.strip()):
            raise FieldError("mpp", "choose or type a scale")
        for one in microscopes:
            if one.name.casefold() == typed.casefold() and one.fits(max(self.size)):
                if one.scale.field_width and (doubt := one.doubt_about(FieldShape.of(self.path))):
                    template = "{doubt}: type its own width, or draw a length"
                    raise FieldError("mpp", because(doubt.code, template, doubt=doubt))
                return one.scale
        if optics := _OPTICS.fullmatch(typed):
            objective, field_number = (float(part.replace(",", ".")) for part in optics.groups())
            return KnownScale(objective=objective, field_number=field_number)
        with suppress(ScaleError):
            um = length_um(typed)
            return KnownScale(field_width=typed) if um > COARSEST_MPP else KnownScale(mpp=um)
        return KnownScale(mpp=USUAL_SCALES.get(typed) or _MPP.read(typed))

    def mpp(self, known: KnownScale | None) -> float | None:
        try:
            return known.mpp_of(self.path) if known else None
        except ScaleError as error:
            raise FieldError("mpp", error.reason) from error


def look_at(path: Path) -> ChosenPicture:
    with open_slide(path) as slide:
        _, _, width, height = slide.bounds
        shrink = max(1, width / _PREVIEW_PX, height / _PREVIEW_PX)
        size = (max(1, round(width / shrink)), max(1, round(height / shrink)))
        preview = slide.display(slide.bounds, size)
        return ChosenPicture(path, slide.scale, slide.synthetic, (width, height), preview)


class Visit:
    """Keeps the case after each step, so that saving again after a failure makes no second one."""

    def __init__(self, cases: Cases, model: Path | None = None) -> None:
        self.cases, self._model = cases.warning(self._warn_once), model
        self._is_warned = False
        self.case: Case | None = None
        self._saved: dict[str, tuple[str, int]] = {}
        """Each detail as the form last saved it, and at which revision."""

    @property
    def has_picture(self) -> bool:
        return bool(self.case and self.case.attachments)

    def save(
        self,
        details: Mapping[str, str],
        picture: ChosenPicture | None,
        scale: KnownScale | None,
        assessed: SlideResult | None,
        progress: Progress,
    ) -> Case:
        is_new = not self.has_picture
        mpp = picture.mpp(scale) if picture and is_new else None
        self.case = self._with_details(details)
        if picture and is_new:
            self.case = self.cases.attach(
                self.case, picture.path, stain="H&E", role="", mpp=mpp, progress=progress
            )
        self.case = self.cases.assess(
            self.case, model=self._model, ready=assessed, progress=progress
        )
        return self.case

    def _warn_once(self, reason: Reason) -> None:
        """Somebody may have signed the case since it was saved here."""
        if not self._is_warned:
            self._is_warned = True
            raise ConflictError(because("changes_signed", "{why}. Save again to go on", why=reason))

    def _with_details(self, details: Mapping[str, str]) -> Case:
        """Only what was edited here, so that a colleague's edits to the rest stand."""
        if self.case is None:
            edited, case = dict(details), self.cases.add(**details)
        else:
            edited = {name: text for name, text in details.items() if text != self._saved[name][0]}
            case = self.cases.get(self.case)
            if case.specimens[1:]:  # a colleague has added one
                case = case.parts[0]
            for name, text in edited.items():
                old, seen = self._saved[name]
                self._saved[name] = (old, case.revision)  # a clash is told once
                check_untouched(case, seen, {name: (old, text or None)})
            case = self.cases.update(case, revision=case.revision, **edited)
        self._saved |= {name: (text, case.revision) for name, text in edited.items()}
        return case
