"""The desktop window: what each button does, and when it can be pressed."""

import tkinter as tk
import webbrowser
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from tkinter import filedialog, messagebox, simpledialog, ttk
from typing import Any

from PIL import Image

from lobule.cases.case import Case
from lobule.cases.details import as_label
from lobule.cases.reporting import write_report
from lobule.cases.reports.document import SYNTHETIC
from lobule.cases.service import Cases
from lobule.cases.store.microscopes import FieldShape, KnownScale, drawn_scale
from lobule.clinical.fields import FieldError
from lobule.core.errors import LobuleError, describe
from lobule.core.notice import RESEARCH_USE
from lobule.core.progress import Progress
from lobule.core.rounding import two_places
from lobule.desktop import style
from lobule.desktop.answer import AnswerPane
from lobule.desktop.background import Background, StoppedError
from lobule.desktop.form import EntryForm
from lobule.desktop.style import em
from lobule.desktop.visit import ChosenPicture, Visit, look_at
from lobule.slides.formats import SUFFIXES
from lobule.tumour.analysis import analyse_slide
from lobule.tumour.result import SlideResult

_WELCOME = "Enter the patient's details, choose an H&E slide or picture, and press Assess."
_MORE_FACTS = "Stage, prognosis and risk need more facts: add them to this case in lobule serve."
_ASK_SCALE = (
    "This picture states no scale. Give its microns per pixel; the field's width, as 0.55 mm; or a "
    "round view's objective and field number, as 40x/20. Then press"
)
_FILE_TYPES = (
    ("Slides and pictures", [*SUFFIXES, *(suffix.upper() for suffix in SUFFIXES)]),
    ("All files", ["*"]),
)


class Window:
    """The desktop window. `reports` is a private folder for the reports that it opens."""

    picture: ChosenPicture | None
    _assessed: SlideResult | None
    _saved: tuple[dict[str, str], ChosenPicture | None]

    def __init__(self, root: tk.Tk, cases: Cases, reports: Path, model: Path | None = None) -> None:
        self.root, self.cases, self.reports, self._model = root, cases, reports, model
        self.background = Background(root, self._show_progress)
        root.title("Lobule")
        root.protocol("WM_DELETE_WINDOW", self.close)
        root.report_callback_exception = lambda _, error, __: self._show_error(error)
        style.apply_style(root)
        self._lay_out()
        self._begin()

    def choose(self) -> None:
        if path := filedialog.askopenfilename(parent=self.root, filetypes=_FILE_TYPES):
            self._run("Opening", lambda _: look_at(Path(path)), self._show_picture, "picture")

    def assess(self) -> None:
        assert self.picture
        picture, scale = self.picture, self._scale()

        def work(progress: Progress) -> tuple[SlideResult, Image.Image]:
            model, mpp = self._model or self.cases.models.in_use(), picture.mpp(scale)
            result = analyse_slide(picture.path, model=model, mpp=mpp, progress=progress)
            return result, result.overlay()

        self._run("Assessing", work, lambda made: self._show_result(*made), "picture")

    def measure(self) -> None:
        assert self.picture
        width_px = self.picture.size[0]

        def measured(share: float) -> None:
            question = "How long is that line? Such as 100 µm."
            if length := simpledialog.askstring("Lobule", question, parent=self.root):
                self.form.scale.set(f"{drawn_scale(length, share * width_px).mpp:g}")
                self._scale_edited()

        self._assessed = None
        words = "Drag along a scale bar, or anything else whose length you know."
        self.answer.show("Draw a length", words, self.picture.preview)
        self.answer.measure(measured)

    def keep_scale(self) -> None:
        picture, scale = self.picture, self._scale()
        assert picture and scale
        picture.mpp(scale)  # one that cannot be true is not kept
        question = "Keep this scale for which microscope and objective?"
        if name := simpledialog.askstring("Lobule", question, parent=self.root):
            if old := self.cases.microscopes.find(name):
                question = f"Replace the scale that is kept for {old.name}?"
                if not messagebox.askyesno("Lobule", question, parent=self.root):
                    return
            shape = FieldShape.of(picture.path) if scale.field_width else None
            self.cases.microscopes.keep(name, scale, max(picture.size), shape)
            self._offer_scales(picture)
            self._say(f"Kept the scale of {name}.")

    def save(self, then: Callable[[Case], None] = lambda _: None) -> None:
        details, picture, assessed = self.form.details(), self.picture, self._assessed
        scale = None if self.visit.has_picture else self._scale()

        def work(progress: Progress) -> tuple[Case, Image.Image | None]:
            case = self.visit.save(details, picture, scale, assessed, progress)
            mapped = [one for one in case.attachments if one.finding and one.finding.results]
            if mapped:
                return case, self.cases.slide_result(case, mapped[0].number).overlay()
            return case, picture.preview if picture else None

        def saved(made: tuple[Case, Image.Image | None]) -> None:
            self._saved = (details, picture)
            self._show_case(*made)
            then(made[0])

        self._run("Saving", work, saved)

    def open_report(self) -> None:
        """The report shows what the form does, so edits are saved first."""

        def work(case: Case, _: Progress) -> str:
            path = write_report(self.cases, case, self.reports)
            if webbrowser.open(path.as_uri()):
                return f"Opened the report of case {case.id}."
            return f"No program here opens PDF files. Until you close this window, it is at {path}"

        self.save(lambda case: self._run("Writing the report", partial(work, case), self._say))

    def new_case(self) -> None:
        if self._may_discard():
            self._begin()

    def close(self) -> None:
        if self._may_discard():
            self.root.withdraw()
            self.background.close()
            self.root.destroy()

    def _scale(self) -> KnownScale | None:
        if self.picture is None:
            return None
        return self.picture.known_scale(self.form.scale.get(), self.cases.microscopes.list())

    def _offer_scales(self, picture: ChosenPicture) -> None:
        kept = self.cases.microscopes.list()
        self.form.offer_scales([one.name for one in kept if one.fits(max(picture.size))])

    def _lay_out(self) -> None:
        root, gap = self.root, em(self.root, 0.5)
        self.form = EntryForm(root, self.choose, self.assess, self.measure, self.keep_scale)
        self.answer = AnswerPane(root)
        bar = ttk.Frame(root, padding=(em(root, 1.2), gap))
        bar.pack(side="bottom", fill="x")
        tk.Frame(root, height=1, background=style.RULE).pack(side="bottom", fill="x")
        self.form.pack(side="left", fill="y")
        self.answer.pack(fill="both", expand=True)
        self.form.scale.configure(validate="key", validatecommand=self._scale_edited)
        self.form.scale.bind("<<ComboboxSelected>>", lambda _: self._scale_edited())

        self.status = style.wrapping(ttk.Label(bar))
        self.meter = ttk.Progressbar(bar, length=em(root, 9), maximum=1)
        actions: dict[str, Callable[[], None]] = {
            "Stop": self.background.stop,
            "Save case": self.save,
            "Open report": self.open_report,
            "New case": self.new_case,
        }
        self.buttons = {name: ttk.Button(bar, text=name, command=c) for name, c in actions.items()}
        bar.columnconfigure(0, weight=1)
        for column, widget in enumerate((self.status, self.meter, *self.buttons.values())):
            widget.grid(row=0, column=column, sticky="ew", padx=(gap * bool(column), 0))
        height = min(em(root, 41), root.winfo_screenheight() * 9 // 10)
        root.geometry(f"{min(em(root, 60), root.winfo_screenwidth())}x{height}")
        root.minsize(em(root, 46), min(height, em(root, 36)))

    def _begin(self) -> None:
        self.visit = Visit(self.cases, self._model)
        self.picture = self._assessed = None
        self.form.clear()
        self._saved = (self.form.details(), None)
        self.answer.show("New case", _WELCOME, None)
        self._say(RESEARCH_USE)
        self._enable()

    def _may_discard(self) -> bool:
        return (self.form.details(), self.picture) == self._saved or messagebox.askokcancel(
            "Lobule", "Discard what has not been saved?", default="cancel", parent=self.root
        )

    def _run(
        self, stage: str, work: Callable[[Progress], Any], show: Callable, field: str = ""
    ) -> None:
        def finished(future: Future) -> None:
            self._enable()
            self._say(RESEARCH_USE)
            if error := future.exception():
                self._show_error(error, field)
            else:
                show(future.result())
                self._enable()

        self.form.clear_mistakes()
        self.background.start(stage, work, finished)
        self._enable()

    def _enable(self) -> None:
        idle, case = not self.background.is_busy, self.visit.case
        # A saved case keeps its name and picture, so the next patient cannot be typed over it.
        may_choose = idle and not (case and case.attachments)
        usable: dict[ttk.Widget, object] = {
            self.form.lines["name"]: idle and not case,
            self.form.choose: may_choose,
            self.form.scale: may_choose,
            self.form.measure: may_choose,
            self.form.keep: may_choose,
            self.form.assess: may_choose and self.picture,
            self.buttons["Save case"]: idle,
            self.buttons["Open report"]: idle and case,
            self.buttons["New case"]: idle,
        }
        for widget, is_usable in usable.items():
            widget.state(["!disabled" if is_usable else "disabled"])
        for widget in (self.meter, self.buttons["Stop"]):
            (widget.grid_remove if idle else widget.grid)()

    def _scale_edited(self) -> bool:
        """An answer must not stay on show beside a scale that did not make it."""
        self._show_unassessed()
        return True

    def _show_picture(self, picture: ChosenPicture) -> None:
        self.picture = picture
        self._enable()
        self.form.assess.focus_set()
        self.form.show_picture(picture)
        self._offer_scales(picture)
        self._show_unassessed()

    def _show_unassessed(self) -> None:
        self._assessed = None
        if self.picture:
            words = f"{'Press' if self.picture.scale else _ASK_SCALE} Assess."
            words += f" {SYNTHETIC}" * self.picture.synthetic
            self.answer.show("Not assessed yet", words, self.picture.preview)

    def _show_result(self, result: SlideResult, overlay: Image.Image) -> None:
        self._assessed = result
        headline = result.decision.replace("_", " ").capitalize()
        words = f"This is not a benign result: {result.why.words(as_label)}."
        if result.tumour_area_mm2 is not None:
            words = (
                f"{result.tumour_area_mm2:.2f} of {result.tissue_area_mm2:.2f} mm² of tissue "
                f"mapped as {result.finds}; largest extent {result.largest_extent_mm:.1f} mm; "
                f"score {two_places(result.score or 0)}."
            )
        if result.predicted:
            words += f" Most probable class: {result.predicted}."
        words = f"{words} {result.unseen or ''}".strip()
        self.answer.show(headline, words, overlay, style.tone_of(result.decision))
        self._say("Not saved yet.")
        self.buttons["Save case"].focus_set()

    def _show_case(self, case: Case, image: Image.Image | None) -> None:
        found = case.assessment
        more = [_MORE_FACTS] if found.withheld else []
        words = "\n".join([*found.basis, *found.next_steps, *more])
        self.answer.show(found.headline, words, image, style.tone_of(found.outcome))
        self._say(f"Saved as case {case.id} in {self.cases.store.where}")

    def _show_progress(self, stage: str, done: int, total: int) -> None:
        self._say(f"{stage}…")
        self.meter.configure(value=done / max(total, 1))

    def _show_error(self, error: BaseException, field: str = "") -> None:
        message = describe(error, as_label)
        if not isinstance(error, LobuleError | OSError):
            message = f"unexpected {type(error).__name__}: {message}"
        if isinstance(error, FieldError):
            field, message = error.field, message[:1].upper() + message[1:]
        if isinstance(error, StoppedError):
            self._say("Stopped.")
        elif not self.form.show_mistake(field, message):
            self._say(message, style.WARNING)

    def _say(self, text: str, colour: str = style.MUTED) -> None:
        self.status.configure(text=text, foreground=colour)
