"""The report of an excision of twelve slides."""

import re

import pytest

from lobule import open_cases
from lobule.cases.reporting import render_report
from tests.cases.kit import html_lines, immunostain, pdf_text, section
from tests.slide_kit import darkness_model

TUMOURS = [f"Roe A{number} tumour.svs" for number in range(1, 5)]
MARGINS = [f"Roe B{number} margin.svs" for number in range(1, 5)]
OTHERS = ["Roe C1 node.svs", "Roe C2 node.svs", "Roe A1 HER2.svs"]
FACTS = {"conclusion": "malignant", "type": "nst", "size_mm": 23, "nodes": "1/2", "m": "M0"}


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("excision")
    for name in (*TUMOURS, *MARGINS, *OTHERS):
        section(folder / "slides" / name, has_mass=name not in MARGINS[1:])
    immunostain(folder / "slides" / "Roe A1 Ki67.svs", 0.3)
    with open_cases(folder / "cases.db", "Dr Ada") as cases:
        core = cases.add(name="Jane Roe", age=57, specimen="core", er="90%", her2="2+")
        case = cases.add_specimen(core, specimen="WLE", date="2026-03-14", grade=2, **FACTS)
        case = cases.attach(case, folder / "slides")
        case = cases.assess(case, model=darkness_model(folder / "model"))
        case = cases.sign(cases.accept(case, *case.assessment.offers))
        yield lambda format, **options: render_report(cases, case, format, **options)


def test_it_has_a_summary_one_table_and_few_pictures_on_four_pages(report):
    first, *rest = pdf_text(report("pdf"), "-layout").removesuffix("\f").split("\f")
    assert len(rest) <= 3
    summary = ["pT2 pN1a", "Equivocal: 2+, no ISH result", "from specimen 1", "2026-03-14"]
    assert [words for words in summary if words not in first] == []
    assert "uspicious" not in first
    assert [name for name in (*TUMOURS, *MARGINS, *OTHERS) if name not in rest[0]] == []
    pictured = re.findall(r"<h2>[^<]*: (Roe [^<]*)</h2>\s*<p[^\n]*\s*<img", report("html").decode())
    assert sorted(pictured) == ["Roe A1 Ki67.svs", TUMOURS[0], MARGINS[0]]


def test_the_pdf_says_all_that_the_page_says(report):
    def squeezed(text):
        return re.sub(r"[\s\u200b]", "", text)

    printed = pdf_text(report("pdf"), "-raw")
    printed = squeezed(re.sub(r"For research use only.*\d/\d", "", printed))
    lines = [line for line in html_lines(report("html")) if not line.startswith("For research")]
    assert len(lines) > 100
    assert [line for line in lines if squeezed(line) not in printed] == []


def test_an_anonymous_report_has_no_name_block_or_date(report):
    text = " ".join(html_lines(report("html", anonymous=True)))
    assert "no model knows lymph nodes" in text
    assert not re.search(r"Roe|\b[ABC][1-4]\b|2026", text)
