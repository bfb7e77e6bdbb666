"""The main journeys, in a real Chromium. See the `visit` fixture for what fails them all."""

import json
import re

import pytest
from playwright.sync_api import expect

from lobule.core.spreadsheet import csv_text
from lobule.cytology.columns.wisconsin import WBC
from tests.web.page_kit import downloaded, drop, follow, press

TABLET = {"viewport": {"width": 820, "height": 1180}, "has_touch": True, "is_mobile": True}
PAINTED = """() => [...document.querySelectorAll(".heat canvas")].reduce((sum, tile) =>
    sum + tile.getContext("2d").getImageData(0, 0, 256, 256).data.filter(Boolean).length, 0)"""


def test_without_the_token_the_page_is_locked(visit):
    expect(visit("/cases", token=False).locator("main")).to_contain_text("locked")


def test_a_first_visit_offers_the_demo_and_every_view_fits_a_tablet(visit, api):
    page = visit(**TABLET)
    page.get_by_role("button", name="Try the demo").tap()
    expect(page.locator("h1")).to_contain_text("Synthetic")
    expect(page.locator(".finding")).to_contain_text("Suspicious")
    assert "token" not in page.url
    demo = api.ok("POST", "/demo")
    case, table = f"/cases/{demo['case']}", f"/cytology/tables/{demo['table']}"
    assert case in page.url
    for path, text in {
        "/slides": "synthetic-phantom.svs",
        table: "Cannot assess",
        "/calculators/gail": "Age at first period",
        case: "Stage IIB",
        f"{case}/details": "Oestrogen receptor",
        f"{case}/history": "Analysed",
        "/docs": "/api/classify",
        "/cases/AAAAA-AAAAA": "no case",
    }.items():
        page.goto(path)
        expect(page.locator("main")).to_contain_text(text)
        assert page.evaluate("document.documentElement.scrollWidth") <= 820, path


def test_reviewing_a_slide_by_keyboard(visit):
    page = visit("/slides")
    page.get_by_role("button", name="two masses.scn").press("Enter")
    expect(page.locator(".region")).to_have_count(2)
    area, smaller = page.locator(".stat").first, page.locator(".region .area").last.inner_text()
    page.keyboard.press("n")
    expect(page).to_have_url(re.compile(r"at=(1[89]|2[012])\d_1[5-9]\d_"))  # the mass's centre
    page.keyboard.press("r")
    expect(area).to_contain_text(smaller)
    page.keyboard.press("n")
    page.keyboard.press("a")
    expect(page.locator(".regions")).to_contain_text("2 of 2 reviewed")

    page.reload()
    expect(page.get_by_label("Reject region 1")).to_have_attribute("aria-pressed", "true")
    expect(page.locator(".region").last).to_have_attribute("aria-current", "true")
    export = downloaded(page, "Export verdicts as GeoJSON")
    features = json.loads(export.path().read_text())["features"]
    assert export.suggested_filename == "two masses.geojson"
    assert [one["properties"]["classification"]["name"] for one in features] == ["Other", "Tumor"]

    painted = page.evaluate(PAINTED)
    page.get_by_label("Threshold").press("Home")
    assert page.evaluate(PAINTED) > painted > 0
    press(page, "Keep")
    expect(page.locator("dialog")).to_contain_text("2 verdicts will be withdrawn")
    press(page, "Cancel")
    press(page, "Back to 0.5")
    expect(page.locator(".regions")).to_contain_text("2 of 2 reviewed")
    page.keyboard.press("h")
    expect(page.locator(".heat")).to_have_css("opacity", "0")


def test_a_dropped_picture_is_asked_its_scale_and_the_ruler_uses_it(visit, lab):
    page = visit("/slides")
    dropping = """([zone, bytes]) => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([new Uint8Array(bytes)], "<b>field.png"));
        zone.dispatchEvent(new DragEvent("drop", { dataTransfer, cancelable: true }));
    }"""
    page.evaluate(
        dropping, [page.wait_for_selector(".dropzone"), [*(lab / "outside.png").read_bytes()]]
    )
    page.get_by_role("button", name="20×").click()
    expect(page.get_by_label("Microns per pixel")).to_have_value("0.5")
    page.get_by_label("Microns per pixel").fill("400")
    press(page, "Analyse")
    expect(page.locator(".field .mistake").first).to_contain_text("no microscope's scale")
    page.get_by_label("Microns per pixel").fill("8,0")
    press(page, "Analyse")
    expect(page.locator(".region")).to_have_count(1)
    expect(page.locator("h1")).to_have_text("<b>field.png")

    box = page.locator(".leaflet-image-layer").bounding_box()  # 500 pixels of 8 µm
    press(page, "Ruler (M)")
    for share in (0.25, 0.75):
        page.mouse.click(box["x"] + share * box["width"], box["y"] + box["height"] / 2)
    assert float(page.locator(".distance").text_content()[:-3]) == pytest.approx(2, abs=0.02)
    assert page.locator(".scale-bar").inner_text() == "500 µm"
    bar = page.locator(".scale-bar i").bounding_box()
    assert bar["width"] == pytest.approx(box["width"] / 8, abs=1)


def test_cytology_from_scores_and_from_a_table(visit):
    page = visit("/cytology")
    expect(page.get_by_role("radiogroup")).to_have_count(9)
    for group in page.get_by_role("radiogroup").all():
        group.get_by_role("radio", name="1", exact=True).press("Space")
    page.reload()
    expect(page.locator(".result .badge")).to_have_text("Benign")
    press(page, "Fill in an example")
    expect(page.locator(".result")).to_contain_text("What drove it toward malignant")

    follow(page, "Tables")
    rows = [[f"<i>{n}", *[1 + n % 10] * 8, 11 if n == 3 else 1] for n in range(60)]
    content = csv_text(["id", *WBC.features], rows).encode()
    drop(page, "fna.csv", content)
    press(page, "Next")
    expect(page.locator("tbody tr")).to_have_count(10)
    page.get_by_role("button", name="Cannot assess").click()
    expect(page.locator("tbody tr")).to_have_count(1)
    page.reload()
    expect(page.locator("tbody")).to_contain_text(re.compile("<i>3.*Mitoses is 11"))
    assert len(downloaded(page, "CSV").path().read_text().splitlines()) == 2
    page.get_by_role("button", name="All").click()
    expect(page.locator("tbody tr")).to_have_count(50)
    assert len(downloaded(page, "CSV").path().read_text().splitlines()) == 61
    follow(page, "Clusters")
    expect(page.locator(".plot")).not_to_have_js_property("naturalWidth", 0)


def test_a_calculator_answers_as_it_is_filled_in(visit):
    page = visit("/calculators/gail")
    page.locator("[name=age]").fill("300")
    expect(page.locator(".field:has([name=age]) .mistake")).to_contain_text("must be")
    page.locator("[name=age]").fill("50")
    page.reload()
    expect(page.locator(".headline")).to_contain_text("Five-year risk")
    expect(page.locator(".chart polyline")).to_have_count(3)  # her range, and the average
    follow(page, "NPI")
    page.get_by_label("Invasive tumour size").fill("24")
    page.get_by_label("Positive nodes").fill("1")
    page.get_by_label("Histological grade").select_option("2")
    expect(page.locator(".ladder [aria-current]")).to_have_text("moderate II")
    expect(page.locator("[name=t] [value=pT2]")).to_have_text("pT2")
    follow(page, "RCB")
    bed = {"bed_1_mm": 32, "bed_2_mm": 12, "cellularity": 40, "in_situ": 10, "nodes": 6}
    for name, value in bed.items():
        page.locator(f"[name={name}]").fill(str(value))
    expect(page.locator(".result")).to_contain_text("Next: Largest nodal metastasis")
    page.get_by_label("Largest nodal metastasis").fill("8")
    expect(page.locator(".ladder [aria-current]")).to_have_text("RCB-III")


def test_a_case_from_intake_to_report_to_deletion(visit, api):
    page, name = visit("/cases/new"), "<img src=x> O'Neil"
    page.get_by_label("Name").fill(name)
    page.get_by_label("Symptoms").fill("A lump")
    page.locator("[name=age]").fill("two hundred")
    page.keyboard.press("Enter")
    expect(page.locator("[name=age]")).to_have_attribute("aria-invalid", "true")
    page.reload()
    expect(page.get_by_label("Symptoms")).to_have_value("A lump")
    page.locator("[name=age]").fill("61")
    press(page, "Add the case")
    expect(page.locator("h1")).to_have_text(name)
    case = page.url.rpartition("/")[2]

    press(page, "From the folder")
    page.get_by_role("button", name="two masses.scn").click()
    expect(page.locator(".assessment")).to_contain_text("Suspicious for tumour")
    press(page, "Enter cytology scores")
    expect(page.get_by_role("radiogroup")).to_have_count(9)
    for group in page.get_by_role("radiogroup").all():
        group.get_by_text("1", exact=True).click()
    press(page, "Attach")
    expect(page.locator(".assessment")).to_contain_text("The findings disagree")

    follow(page, "Details")
    page.get_by_label("Pathologist's conclusion").select_option("malignant")
    api.ok("PATCH", f"/cases/{case}", {"notes": "A colleague's note"})
    press(page, "Save")
    expect(page.locator("main")).to_contain_text("A colleague's note")
    expect(page.locator(".assessment h2")).to_have_text("Malignant")
    press(page, "Sign")
    page.get_by_label("Your name").fill("Dr Ada")
    page.keyboard.press("Enter")
    expect(page.locator(".standing")).to_contain_text("Signed by Dr Ada")
    api.ok("PATCH", f"/cases/{case}", {"size_mm": 12})
    page.reload()
    expect(page.locator(".standing")).to_contain_text("Changed since signing")
    follow(page, "Report")
    page.get_by_label("Version").select_option("1")
    expect(page.frame_locator("iframe").locator("body")).to_contain_text("Signed by Dr Ada")
    expect(page.frame_locator("iframe").locator("body")).to_contain_text(name)
    assert downloaded(page, "PDF").path().read_bytes().startswith(b"%PDF")

    follow(page, "Cases")
    page.get_by_label("Search").fill("nobody")
    expect(page.locator("main")).to_contain_text("No case matches")
    page.get_by_label("Search").fill("o'neil lump")
    follow(page, name)
    press(page, "Delete the case")
    press(page, "Delete")
    expect(page.locator("h1")).to_have_text("Cases")
    assert api.ok("GET", "/cases")["cases"] == []
