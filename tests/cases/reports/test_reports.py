import base64
import html
import io
import json
import os
import re
import shutil
import subprocess
from contextlib import suppress

import pytest
from fhir.resources.R4B.bundle import Bundle
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from lobule.cases.details import FACTS, read_details
from lobule.cases.recording import new_case
from lobule.cases.reporting import render_report
from lobule.cases.reports import pdf
from lobule.cases.reports.document import compose
from lobule.cases.reports.fhir import to_fhir
from lobule.cases.reports.html import to_html
from lobule.cases.reports.synopsis import synopsis
from lobule.cases.service import open_cases
from lobule.cases.signing import Standing
from lobule.cases.store.case_format import decode, encode
from lobule.clinical.fields import FieldError
from lobule.cytology.columns.wisconsin import WBC
from lobule.slides.phantom import write_phantom
from tests import slide_kit
from tests.cases.kit import needed, pdf_text

MARKUP = '<script>alert(1)</script> #read("main.typ") *b* $x$ {{7*7}} @ref'
IDENTITY = ("Quixote", "Toboso", "H26-0412", "Sancho", "FNA-77")


def text_of(cases, case, format, **options):
    content = render_report(cases, case, format, **options)
    return " ".join((pdf_text(content) if format == "pdf" else content.decode()).split())


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    with open_cases(tmp_path_factory.mktemp("reports"), author="Sancho") as opened:
        yield opened


@pytest.fixture(scope="module")
def case(cases, tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    facts = {"age": 57, "size_mm": 23, "nodes": 2, "m": "M0", "grade": 2, "er": "positive"}
    case = cases.add(name="Zoë Quixote", patient_id="H26-0412", notes=MARKUP, **facts)
    cases.update(case, conclusion="malignant", diagnosis="Seen in Toboso", hormone_years=5)
    cases.attach(case, write_phantom(folder / "Quixote.svs", 4000, 3000))
    cases.attach(case, {"id": "FNA-77", **dict.fromkeys(WBC.features, 9)}, name="Toboso.csv")
    Image.new("RGB", (60, 60)).save(folder / "Quixote no scale.png")
    cases.attach(case, folder / "Quixote no scale.png")
    return cases.sign(cases.assess(case))


@pytest.mark.parametrize("format", ["pdf", "html"])
def test_the_conclusion_comes_first(cases, case, format):
    text = text_of(cases, case, format)
    order = ["Zoë Quixote", "Malignant", "Synthetic material", "Stage IIB", "Tissue examined"]
    order += ["FNA-77", "Surgery alone", "Models and versions"]
    assert [text.index(words) for words in order] == sorted(text.index(words) for words in order)
    assert "For research use only" in text
    assert (MARKUP in text) if format == "pdf" else (MARKUP in html.unescape(text))


def test_the_first_page_is_a_surgeons_summary_and_holds_no_models_finding(cases, case):
    facts = {"histological_type": "lobular", "nodes_examined": 9, "margin_mm": 2, "her2": "2+"}
    twin = cases.add(**case.details | facts | {"er": "90%"})
    twin = cases.assess(cases.attach(twin, dict.fromkeys(WBC.features, 1)))
    first, *rest = (
        " ".join(page.split()) for page in pdf_text(render_report(cases, twin)).split("\f")
    )
    core = [
        "Malignant",
        "Invasive lobular",
        "23 mm",
        "2 of 9 positive",
        "Stage IIB",
        "Nearest 2 mm",
    ]
    assert [one for one in (*core, "Positive: 90%", "Equivocal: 2+") if one not in first] == []
    assert "benign" not in first
    assert "conclusion overrules: benign" in " ".join(rest)


def test_an_accepted_region_decides_everywhere_and_is_always_listed(cases, lobule, tmp_path):
    rgb = slide_kit.stroma(1300, 200)
    for spot in range(12):
        rgb[50:100, 50 + 100 * spot : 100 + 100 * spot] = slide_kit.mass(50, 50)
    slide, model = slide_kit.save(tmp_path / "spots.png", rgb), tmp_path / "model"
    slide_kit.darkness_model(model, mpp=4)
    case = cases.assess(cases.attach(cases.add(name="A"), slide, mpp=4), model=model)
    case = cases.review(case, 1, {}, threshold=0.3)
    assert case.assessment.outcome == "not_suspicious"
    review = ("case", "review", case.id, 1, "--store", cases.store.where)
    assert lobule(*review, "--accept", 11, "--reject", "1,2").code == 0
    assert json.loads(lobule(*review, "--json").out)[10]["verdict"] == "accept"
    case = cases.get(case)
    finding, result = case.attachments[0].finding, cases.slide_result(case, 1)
    assert (finding.signal, finding.why) == (result.decision, result.why)
    assert (case.assessment.outcome, result.decision) == ("suspicious", "suspicious")
    page = text_of(cases, case, "html")
    assert re.search(r"<td>11</td>(<td>[\d.]+</td>){4}<td>accepted", page)
    assert "<td>not reviewed" not in page  # the model cleared the slide, so they are no tumour


@pytest.mark.parametrize("format", ["html", "fhir"])
def test_what_was_not_seen_is_shown_with_its_area(cases, shared, format):
    slide = shared / "faults" / "pen-over-tumour.png"
    case = cases.assess(cases.attach(cases.add(name="A"), slide, mpp=8))
    assert re.search(r"Not examined: [\d.]+ mm² under ink", text_of(cases, case, format))


def values_of(field):
    numbers = ["0", "1", "3", "15", "45", "98", "0.5", "60%"]
    return st.sampled_from([choice.word for choice in field.choices] + numbers * field.is_typed)


@settings(max_examples=150)
@given(st.data(), st.lists(st.sampled_from(list(FACTS.values())), max_size=25))
def test_any_facts_make_a_report_in_words(data, fields):
    details = {"conclusion": data.draw(values_of(FACTS["conclusion"]))}
    for field in fields:
        with suppress(FieldError):
            details |= read_details({field.name: data.draw(values_of(field))})
    case = decode(encode(new_case(details | {"name": "A"}, "ada")))
    document = compose(case, Standing.of(case))
    Bundle.model_validate_json(to_fhir(case, Standing.of(case), document))
    shown = html.unescape(to_html(document, {}).decode().partition("<main>")[2])
    assert re.findall(r"\w+_\w+|--\w+|[{}]|\bnan\b", shown) == []


def word_boxes(content):
    needed(shutil.which("pdftotext"), "pdftotext (poppler-utils)")
    page = subprocess.run(["pdftotext", "-bbox", "-", "-"], input=content, capture_output=True)
    boxes = re.findall(r'xMax="([\d.]+)"[^>]*>([^<]+)', page.stdout.decode())
    return {word: float(right) for right, word in boxes}


def test_arabic_runs_from_the_right_around_a_latin_word(cases):
    right = word_boxes(render_report(cases, cases.add(name="A", notes="سرطان LATIN في ALSO الثدي")))
    assert right["LATIN"] > right["ALSO"]


def test_a_long_latin_word_among_arabic_keeps_its_order(cases):
    boxes = word_boxes(render_report(cases, cases.add(name="سرطان " + "A" * 20 + "Z" * 20)))
    assert any("AZ" in word.replace("\u200b", "") for word in boxes)


@pytest.mark.parametrize("written", ["<1 mm", ">10 mm", "0.3 mm"])
def test_a_margin_may_be_a_bound(cases, written):
    case = cases.add(name="A", margin="clear", margin_mm=written)
    assert ("Margins", f"Clear, nearest {written}") in synopsis(case)
    resources = [e["resource"] for e in json.loads(render_report(cases, case, "fhir"))["entry"]]
    [quantity] = [one["valueQuantity"] for one in resources if "valueQuantity" in one]
    assert f"{quantity.get('comparator', '')}{quantity['value']:g} mm" == written


@pytest.mark.parametrize("name", ["W" * 44, "Ш" * 200, "Wolfé" * 40, "س" * 200])
def test_a_long_name_stays_on_the_page(cases, name):
    case = cases.add(name=name, patient_id="W" * 100, conclusion="benign")
    assert max(word_boxes(render_report(cases, cases.sign(case, author=name))).values()) < 550


def test_html_is_self_contained(cases, case):
    text = text_of(cases, case, "html")
    assert "<script" not in text
    addresses = re.findall(r'(?:src|href)="([^"]*)"', text)
    kinds = [re.split("[;,]", address)[0] for address in addresses]
    assert kinds == ["data:", "data:image/jpeg", "data:image/svg+xml"]
    assert Image.open(io.BytesIO(base64.b64decode(addresses[1].split(",")[1]))).width > 400


def test_fhir_validates_and_a_models_findings_stay_preliminary(cases, case):
    content = render_report(cases, case, "fhir")
    Bundle.model_validate_json(content)
    entries = {entry["fullUrl"]: entry["resource"] for entry in json.loads(content)["entry"]}
    assert set(re.findall(r"urn:uuid:[\w-]+", content.decode())) == set(entries)
    report = next(iter(entries.values()))
    assert (report["resourceType"], report["status"]) == ("DiagnosticReport", "final")
    results = [entries[result["reference"]] for result in report["result"]]
    models = [one for one in results if one["code"]["text"].startswith("Model's")]
    assert [one["status"] for one in models] == ["preliminary"] * 3
    assert MARKUP in [one.get("valueString") for one in results]
    unsigned = render_report(cases, cases.add(name="A", size_mm=9, nodes=0, m="M0"), "fhir")
    Bundle.model_validate_json(unsigned)
    assert b'"final"' not in unsigned


@pytest.mark.parametrize("format", ["pdf", "html", "fhir"])
def test_anonymous_leaves_out_identity(cases, case, format):
    anonymous = text_of(cases, case, format, anonymous=True)
    assert "IIB" in anonymous
    assert [
        word for word in (*IDENTITY, case.id, case.attachments[0].sha256) if word in anonymous
    ] == []
    assert all(word in text_of(cases, case, "html") for word in IDENTITY)


def test_the_overlay_does_not_show_the_files_name(cases, case, tmp_path):
    twin = cases.attach(cases.add(name="B"), write_phantom(tmp_path / "other.svs", 4000, 3000))
    pages = (text_of(cases, one, "html") for one in (case, cases.assess(twin)))
    assert len({re.search(r'data:image/jpeg[^"]+', page)[0] for page in pages}) == 1


@pytest.mark.parametrize("name", ["王秀英", "김민지", "कमला", "Ελένη Ирина Nguyễn", "נועה", "سعاد"])
def test_names_in_other_scripts(cases, name):
    try:
        text = text_of(cases, cases.add(name=name), "pdf")
    except pdf.MissingFontError:
        needed(False, "a font for this script")
    assert name in text


def test_a_letter_without_a_font_is_never_a_box(cases, monkeypatch):
    monkeypatch.setattr(pdf, "USE_SYSTEM_FONTS", False)
    assert render_report(cases, cases.add(name="Zoë Ирина سعاد"), "pdf").startswith(b"%PDF")
    with pytest.raises(pdf.MissingFontError, match=r"U\+738B"):
        render_report(cases, cases.add(name="王"), "pdf")
    with pytest.raises(pdf.MissingFontError, match=r"U\+E000"):
        render_report(cases, cases.add(name="\ue000"), "pdf")


def test_the_command(lobule, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    case = lobule("case", "add", "--name", "A").out.strip()
    assert lobule("report", case).out.strip() == f"report-{case}.pdf"
    assert case not in lobule("report", case, "--format", "fhir", "--anonymous").out
    assert lobule("report", case, "--out", "a.html").code == 0
    assert (tmp_path / "a.html").read_text("utf-8").startswith("<!doctype html>")
    assert lobule("report", case, "--out", os.environ["LOBULE_STORE"]).code == 2
    assert lobule("report", case, "--format", "docx").code == 2


def test_anonymous_does_not_quote_a_great_age_in_a_refusal(cases):
    facts = {"size_mm": 23, "nodes": 2, "grade": 2, "er": "positive"}
    text = text_of(cases, cases.add(name="A", age=103.5, **facts), "html", anonymous=True)
    assert "age is 90 or more" in text
    assert "103.5" not in text
