"""No form, answer or download of the page belongs to another moment than the one on show."""

import re
import subprocess

import pytest
from playwright.sync_api import expect

from lobule.core.spreadsheet import csv_text
from lobule.cytology.columns.wisconsin import WBC
from tests.web.page_kit import downloaded, drop, follow, press

PHONE = {"viewport": {"width": 340, "height": 700}, "has_touch": True, "is_mobile": True}
NAMES = ",".join(["id", *WBC.features])
ROWS = [[f"A{n}", *[1 + n % 10] * 8, 1 + n % 3] for n in range(120)]


@pytest.fixture
def path(api):
    details = {"name": "Zoë Quixote", "patient_id": "H26-0412", "age": 61, "size_mm": 12}
    return f"/cases/{api.ok('POST', '/cases', details)['case']['id']}"


def details(api, path):
    return api.ok("GET", path)["case"]["details"]


def test_every_download_is_the_report_that_is_previewed(visit, api, path):
    def pdf_text():
        file = downloaded(page, "Anonymous PDF report").path()
        return subprocess.run(["pdftotext", file, "-"], capture_output=True, text=True).stdout

    api.ok("PATCH", path, {"conclusion": "malignant"})
    api.ok("POST", f"{path}/signatures", {})
    api.ok("PATCH", path, {"size_mm": 34})
    page = visit(f"{path}/report", timezone_id="Asia/Kolkata", locale="en-GB")
    expect(page.frame_locator("iframe").locator("body")).to_contain_text("Quixote")
    page.get_by_label("Leave out who the patient is").check()
    text = pdf_text()
    assert "34 mm" in text and "Quixote" not in text and "H26" not in text
    page.get_by_label("Version").select_option("1")
    text = pdf_text()
    assert "12 mm" in text and "34 mm" not in text and "Quixote" not in text
    follow(page, "History")
    expect(page.locator(".timeline")).to_contain_text(re.compile(r"\d:\d\d.{0,4} GMT\+5:30"))
    assert "Quixote" not in pdf_text()
    follow(page, "Report")
    expect(page.get_by_label("Leave out who the patient is")).to_be_checked()


def test_a_new_case_is_always_an_empty_form(visit):
    page = visit("/cases/new")
    page.get_by_label("Name").fill("The first")
    page.get_by_label("Pathologist's conclusion").select_option("malignant")
    follow(page, "Cases")
    press(page, "Discard and leave")
    follow(page, "New case")
    expect(page.get_by_label("Pathologist's conclusion")).to_have_value("")

    page.get_by_label("Pathologist's conclusion").select_option("malignant")
    asked = []
    page.on("dialog", lambda dialog: (asked.append(dialog.type), dialog.accept()))
    page.goto("/cases")
    follow(page, "New case")
    page.get_by_label("Name").fill("The second")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("The second")
    expect(page.locator("main")).not_to_contain_text("Malignant")
    assert asked == ["beforeunload"]


def test_an_unsaved_edit_is_marked_and_leaving_asks(visit, api, path):
    page = visit(path)
    follow(page, "Details")
    page.locator("[name=size_mm]").fill("55")
    page.reload()
    expect(page.locator(".field.unsaved input")).to_have_value("55")
    for leave in (lambda: follow(page, "Overview"), page.go_back):
        leave()
        expect(page.locator("dialog")).to_contain_text("Not saved: Invasive tumour size")
        press(page, "Cancel")
        expect(page).to_have_url(f"{path}/details")
        expect(page.locator("[name=size_mm]")).to_have_value("55")
    page.go_back()
    press(page, "Discard and leave")
    expect(page.locator(".assessment")).to_be_visible()
    page.go_forward()
    expect(page.locator("[name=size_mm]")).to_have_value("12")
    page.locator("[name=age]").fill("62")
    press(page, "Save")
    expect(page).to_have_url(path)
    assert [details(api, path)[name] for name in ("age", "size_mm")] == ["62", "12"]
    follow(page, "History")
    expect(page.locator(".timeline li").first).to_contain_text("61 years → 62 years")

    follow(page, "Details")
    page.locator("[name=age]").fill("63")
    press(page, "Delete the case")
    expect(page.locator("dialog")).to_contain_text(re.compile("Zoë Quixote.*H26-0412"))
    press(page, "Delete")
    expect(page.locator("h1")).to_have_text("Cases")


def test_every_clash_is_shown_and_no_newer_edit_is_overwritten_unseen(visit, api, path):
    page = visit(f"{path}/details")
    page.get_by_label("Pathologist's conclusion").select_option("benign")
    page.get_by_label("Notes").fill("Mine")
    page.locator("[name=size_mm]").fill("2,4 cm")
    api.ok("PATCH", path, {"conclusion": "malignant"})
    api.ok("PATCH", path, {"notes": "Theirs", "age": 70})
    press(page, "Save")
    clashes = page.locator("dialog tbody tr")
    expect(clashes).to_have_text([re.compile("Malignant.*Benign"), re.compile("Theirs.*Mine")])
    api.ok("PATCH", path, {"size_mm": 30})
    press(page, "Save mine over it")
    expect(clashes).to_have_text([re.compile("30 mm.*24 mm")])
    assert details(api, path)["conclusion"] == "malignant"
    press(page, "Keep theirs")
    expect(page).to_have_url(path)
    saved = [details(api, path)[name] for name in ("conclusion", "notes", "size_mm", "age")]
    assert saved == ["benign", "Mine", "30", "70"]


def test_typed_scores_lose_their_answer_when_the_server_is_gone(visit):
    page = visit("/cytology", may_be_cut_off=True)
    result = page.locator(".result")
    expect(result).to_contain_text("0 of 9")
    page.keyboard.type("1111-1111")
    expect(result.locator(".badge")).to_have_text("Benign")
    page.context.set_offline(True)
    page.get_by_role("radio", checked=True).first.focus()
    page.keyboard.type("878550762")
    expect(result.get_by_role("alert")).to_contain_text("does not answer")
    expect(result).not_to_contain_text("Benign")
    typed = page.locator(".scores :checked").evaluate_all("all => all.map((one) => +one.value)")
    assert typed == [8, 7, 8, 5, 5, 10, 7, 6, 2]
    page.context.set_offline(False)
    press(page, "Try again")
    expect(result.locator(".badge")).to_have_text("Malignant")


def test_a_calculator_shows_why_it_has_no_answer(visit):
    page = visit("/calculators/predict", may_be_cut_off=True)
    result = page.locator(".result")
    for name, value in {"age": "57", "size_mm": "20", "nodes": "1", "er": "positive"}.items():
        page.locator(f"[name={name}]").fill(value)
    page.locator("[name=grade]").select_option("2")
    expect(result.locator(".headline")).to_be_visible()
    page.context.set_offline(True)
    page.locator("[name=age]").fill("80")
    expect(result.get_by_role("alert")).to_contain_text("does not answer")
    expect(result.locator(".headline")).to_have_count(0)
    page.context.set_offline(False)
    page.get_by_text("More", exact=True).click()
    page.locator("[name=m]").select_option("M1")
    expect(result).to_contain_text("PREDICT is not for metastatic disease")
    page.locator("[name=m]").select_option("")
    page.locator("[name=n]").select_option("N3c")  # which implies a field that is still blank
    expect(result).to_contain_text(re.compile("No result.*beyond the axilla"))


def test_a_short_header_is_asked_about_and_the_names_are_kept(visit, api, path):
    content = csv_text(WBC.features, ROWS).encode()
    page = visit("/cytology/tables")
    drop(page, "short.csv", content)
    page.get_by_label("Columns", exact=True).fill("id,a")
    press(page, "Add")
    expect(page.locator("dialog")).to_contain_text("2 names were given for its 10 columns")
    page.get_by_label("Columns", exact=True).fill(NAMES)
    press(page, "Add")
    press(page, "Next")
    expect(page.get_by_text("A50", exact=True)).to_be_in_viewport()

    follow(page, "Clusters")
    page.get_by_label("Columns", exact=True).fill("Clump thickness, mitoses")
    press(page, "Cluster")
    expect(page.locator(".plot")).to_have_attribute("src", re.compile("mitoses"))
    follow(page, "Results")
    expect(page.locator("tbody tr")).to_have_count(50)

    page.goto(path)
    drop(page, "short.csv", csv_text(WBC.features, [["X", *ROWS[9][1:]]] * 5).encode())
    page.get_by_label("Columns", exact=True).fill(NAMES)
    press(page, "Add")
    expect(page.locator(".attachment")).to_contain_text("malignant")


def test_columns_that_were_named_later_are_remembered(visit, api):
    content = csv_text(["id", *"abcdefghi"], ROWS[:3]).encode()
    table = api.ok("POST", "/tables", content, name="letters.csv")
    page = visit(f"/cytology/tables/{table['id']}")
    page.get_by_label("Columns", exact=True).fill("wbc")
    press(page, "Try again")
    expect(page.locator("tbody tr")).to_have_count(3)
    follow(page, "Tables")
    follow(page, "letters.csv")
    expect(page.locator("tbody tr")).to_have_count(3)
    assert api.send("PATCH", f"/tables/{table['id']}", {"columns": "x,y"}).status == 422
    press(page, "Name the columns")
    expect(page.get_by_label("Columns", exact=True)).to_have_value("wbc")
    page.get_by_label("Columns", exact=True).fill("")
    press(page, "Save")
    expect(page.locator("main")).to_contain_text("are not known")


def test_back_returns_to_the_same_place_in_the_case_list(visit, api):
    for n in range(40):
        api.ok("POST", "/cases", {"name": f"Patient {n:02}"})
    page = visit("/cases")
    press(page, "Show more")
    for back in (page.go_back, page.locator(".back").click):
        follow(page, "Patient 02")
        expect(page.locator("h1")).to_have_text("Patient 02")
        back()
        expect(page.get_by_role("link", name="Patient 02")).to_be_in_viewport()


def test_long_names_and_the_top_bar_fit(visit, api):
    long = "Wolfeschlegelsteinhausen" * 4
    case = api.ok("POST", "/cases", {"name": long, "patient_id": long})["case"]["id"]
    content = csv_text(NAMES.split(","), [[long, *ROWS[0][1:]]]).encode()
    table = api.ok("POST", "/tables", content, name=f"{long}.csv")["id"]
    for page in (visit(**PHONE), visit(viewport={"width": 820, "height": 700})):
        for view in ("/cases", f"/cases/{case}", f"/cytology/tables/{table}", "/cytology/tables"):
            page.goto(view)
            expect(page.locator("main")).to_contain_text(long)
            spills = "all => all.filter((one) => one.scrollWidth > one.clientWidth).length"
            assert page.locator("html, .top nav, .scroll").evaluate_all(spills) == 0, view
