"""A first look, offline: a slide mapped, an immunostain scored, cytology and a report."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from lobule.cases.reporting import render_report
from lobule.cases.service import open_cases
from lobule.cases.store.locks import scratch_folder
from lobule.core.outputs import Output
from lobule.core.progress import Progress, silent
from lobule.slides.opening import open_slide
from lobule.slides.phantom import write_phantom

if TYPE_CHECKING:
    from lobule.cytology.calls import Call
    from lobule.ihc.result import IhcResult
    from lobule.tumour.result import SlideResult

DEMO_DETAILS = {
    "name": "Synthetic example",
    "age": "57",
    "symptoms": "A firm lump in the left breast.",
    "history": "This patient and all her details are made up.",
    "side": "left",
    "specimen": "wide-local-excision",
    "histological_type": "nst",
    "size_mm": "24",
    "nodes": "1",
    "nodes_examined": "3",
    "margin": "clear",
    "margin_mm": "4",
    "m": "M0",
    "grade": "2",
    "er": "90%",
    "pr": "60%",
    "her2": "1+",
    "detection": "symptoms",
    "smoker": "no",
    "hormone_years": "5",
}
BROWN_SHARE = 0.25
"""Of the tumour's nuclei in the synthetic immunostain."""
_IMMUNOSTAIN = "synthetic-ki67"


@dataclass(frozen=True)
class Demo:
    slide: "SlideResult"
    slide_folder: Path
    immunostain: "IhcResult | None"
    """Only the synthetic slide has one."""
    immunostain_folder: Path
    cytology: list[tuple["Call", str]]
    """Each call with the true diagnosis."""
    reports: tuple[Path, ...]


def demo_slide(folder: Path) -> Path:
    output = Output(folder / "synthetic-phantom.svs", "synthetic slide")
    with output.writing() as scratch:
        write_phantom(scratch)
    return output.path


def demo_immunostain(folder: Path) -> Path:
    output = Output(folder / f"{_IMMUNOSTAIN}.svs", "synthetic slide")
    with output.writing() as scratch:
        write_phantom(scratch, 4000, 3000, brown_share=BROWN_SHARE)
    return output.path


def run_demo(
    out: Path, slide: Path | None = None, mpp: float | None = None, progress: Progress = silent
) -> Demo:
    """Write everything under `out`. The user's own store is not touched."""
    from lobule.demo.held_out import classify_held_out
    from lobule.ihc.analysis import score_ihc

    # A real slide is never reported beside a made-up stage.
    details = DEMO_DETAILS if slide is None else {"name": "Demonstration"}
    reports = {kind: Output(out / f"report.{kind}", "report") for kind in ("pdf", "html")}
    progress("Drawing a synthetic slide" if slide is None else "Opening the slide", 0, 1)
    ki67 = demo_immunostain(out) if slide is None else None
    slide = slide or demo_slide(out)
    with open_slide(slide, mpp) as opened:
        opened.require_scale()
    with scratch_folder() as scratch, open_cases(scratch, "lobule demo") as cases:
        case = cases.attach(cases.add(**details), slide, stain="H&E", role="", mpp=mpp, link=True)
        case = cases.assess(case, progress=progress)
        result = cases.slide_result(case, case.attachments[0].number)
        result.save(out / slide.stem)
        scored = None
        if ki67:
            scored = score_ihc(ki67, "ki67", progress=progress)
            scored.save(out / _IMMUNOSTAIN)
            case = cases.attach(case, ki67, stain="Ki-67", link=True)
            case = cases.accept(cases.assess(case, progress=progress), "ki67")
        progress("Writing the report", 0, 1)
        for kind, report in reports.items():
            report.write(render_report(cases, case, kind))
    progress("Classifying cytology", 0, 1)
    written = tuple(one.path for one in reports.values())
    return Demo(result, out / slide.stem, scored, out / _IMMUNOSTAIN, classify_held_out(), written)
