"""Draw docs/images/report.png from synthetic tissue: `python -m scripts.report_picture`."""

import subprocess
import tempfile
from pathlib import Path

from PIL import Image

import lobule
from lobule.slides.phantom import write_phantom

PICTURE = Path(__file__).parents[1] / "docs" / "images" / "report.png"
FACTS = {
    **{"conclusion": "malignant", "type": "nst", "grade": 2, "size_mm": 23, "whole_size_mm": 30},
    **{"dcis": "present", "nodes": "1/3", "m": "M0", "hormone_years": 5},
    **{"invasive_margin_posterior_mm": 3, "dcis_margin_posterior_mm": "<1"},
}
_GAP_PX = 12

with tempfile.TemporaryDirectory() as scratch, lobule.open_cases(scratch, "Dr Example") as cases:
    slides = Path(scratch, "slides")
    slides.mkdir()
    for seed, name in enumerate(["A1 tumour", "A2 tumour", "A3 tumour", "C1 node"]):
        write_phantom(slides / f"{name}.svs", 8000, 6000, seed=seed)
    write_phantom(slides / "A2 Ki-67.svs", 3000, 2400, brown_share=0.25)
    receptors = {"er": "90%", "pr": "60%", "her2": "2+"}
    core = cases.add(name="Synthetic example", age=57, side="left", specimen="core", **receptors)
    excision = cases.add_specimen(core, side="left", specimen="WLE", **FACTS)
    excision = cases.assess(cases.attach(excision, slides))
    excision = cases.sign(cases.accept(excision, *excision.assessment.offers))
    report = lobule.write_report(cases, excision, Path(scratch, "report.pdf"))
    subprocess.run(["pdftoppm", "-r", "70", "-l", "3", "-png", report, slides / "page"], check=True)
    pages = [Image.open(path) for path in sorted(slides.glob("page*.png"))]
    step = pages[0].width + _GAP_PX
    sheet = Image.new(
        "RGB", (step * len(pages) + _GAP_PX, pages[0].height + 2 * _GAP_PX), "#ddd8e2"
    )
    for number, page in enumerate(pages):
        sheet.paste(page, (_GAP_PX + number * step, _GAP_PX))
    sheet.save(PICTURE, optimize=True)
