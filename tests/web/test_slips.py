"""A slip of the fingers, a lost reply or a second tab costs no data, and gives no wrong answer."""

import io
import json
import re
import subprocess

import polars as pl
import pytest
import xlsxwriter
from playwright.sync_api import expect

from lobule import classify
from lobule.core.spreadsheet import csv_text
from lobule.cytology.columns.wisconsin import WBC
from lobule.web.examples import EXAMPLE_SCORES
from tests.slide_kit import save, stroma
from tests.web.page_kit import downloaded, drop, follow, press

ROWS = [[f"A{n}", *[1 + n % 10] * 8, 1 + n % 3] for n in range(20)]


def test_a_row_of_scores_is_read_as_it_is_meant_or_gets_no_answer(visit):
    meant = [10, 1, 1, 1, 2, 10, 5, 4, 1]
    [call] = classify(dict(zip(WBC.features, meant, strict=True)))
    page = visit("/cytology")
    result, chosen = page.locator(".result"), page.locator(".scores :checked")
    expect(result).to_contain_text("0 of 9")
    for text, refusal in {
        "10 1 1 1 2 10 5 4 1": None,
        "10 1 1 1 2 10 5 4 1 3": "That is 10 scores",
        "10,1,1,1,2,10,5,4,1": None,
        "10 1 1 12 10 5 4 1": "“12” is not a score",
        "10111210541": None,
        "111110111": "8 of 9 typed",
        "011120541": None,
    }.items():
        page.locator("h1").click()
        page.keyboard.type(text)
        expect(result).to_contain_text(refusal or f"{call.probability:.1%}")
        expect(result.locator(".badge")).to_have_count(0 if refusal else 1)
        assert refusal or chosen.evaluate_all("all => all.map((one) => +one.value)") == meant


def test_keeping_theirs_keeps_the_other_half_of_what_i_typed(visit, api):
    path = f"/cases/{api.ok('POST', '/cases', {'name': 'A', 'nodes': 1})['case']['id']}"
    page = visit(f"{path}/details")
    page.locator("[name=nodes]").fill("2/14")
    api.ok("PATCH", path, {"nodes_examined": 20})
    press(page, "Save")
    press(page, "Keep theirs")
    expect(page.locator(".synopsis")).to_contain_text("2 of 20 positive")
    refused = api.send("PATCH", path, {"nodes": 3}, revision=1).json()
    assert refused["code"] == "changed" and "revision" not in refused["detail"]


def test_pressing_again_after_a_lost_reply_adds_nothing_twice(visit, api):
    def press_and_lose_the_reply(name, address):
        page.route(re.compile(address), lambda route: (route.fetch(), route.abort()), times=1)
        press(page, name)
        expect(page.locator("form").last).to_contain_text("does not answer")

    page = visit("/cases/new", may_be_cut_off=True)
    page.get_by_label("Name").fill("Jane Ro")
    page.get_by_label("Notes").fill("A mistake")
    press_and_lose_the_reply("Add the case", r"/api/cases\?")
    page.get_by_label("Name").fill("Jane Roe")
    page.get_by_label("Notes").fill("")
    press(page, "Add the case")

    press(page, "Add a specimen")
    press_and_lose_the_reply("Add", "/specimens")
    press(page, "Add")
    expect(page.locator(".specimen[aria-current]")).to_contain_text("2. ")
    press(page, "Enter cytology scores")
    page.get_by_label("Type or paste").fill("8 7 8 5 5 10 7 6")
    press(page, "Attach")
    expect(page.locator("dialog")).to_contain_text("8 of 9 typed")
    page.get_by_label("Type or paste").fill("8 7 8 5 5 10 7 6 2")
    press_and_lose_the_reply("Attach", "/scores")
    press(page, "Attach")
    expect(page.locator("dialog")).to_have_count(0)
    [case] = api.ok("GET", "/cases")["cases"]
    assert (case["specimens"], case["attachments"]) == (2, 1)
    assert api.ok("GET", f"/cases/{case['id']}-1")["case"]["details"] == {"name": "Jane Roe"}


def test_a_sheet_is_chosen_from_a_list_and_the_accepted_error_is_kept_and_stated(visit):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content) as book:
        for name, rows in {"2025": ROWS[:3], "Dr O'Neil, 2026": ROWS}.items():
            sheet = book.add_worksheet(name)
            for place, row in enumerate([["id", *WBC.features], *rows]):
                sheet.write_row(place, 0, row)
    page = visit("/cytology/tables")
    drop(page, "fna.xlsx", content.getvalue())
    page.get_by_label("Sheet", exact=True).select_option("Dr O'Neil, 2026")
    press(page, "Add")
    expect(page.locator("tbody tr")).to_have_count(20)
    choice = page.get_by_label("Accepted error")
    expect(choice.locator(":checked")).to_have_text("Use the model's own thresholds")
    assert "model-thresholds" in downloaded(page, "CSV").suggested_filename

    choice.select_option("0.05")
    expect(page.locator("main")).to_contain_text("of 5%, and malignant over 95%")
    follow(page, "Tables")
    follow(page, "fna.xlsx")
    expect(choice).to_have_value("0.05")
    file = downloaded(page, "CSV")
    results = pl.read_csv(file.path())
    expected = classify(csv_text(["id", *WBC.features], ROWS).encode(), accept_error=0.05)
    assert results["decision"].to_list() == [call.decision for call in expected]
    assert set(results["accept_error"]) == {0.05} and "error-5" in file.suggested_filename


def test_the_calculators_share_a_patient_until_they_are_opened_anew(visit):
    page = visit("/calculators/npi")
    page.locator("[name=size_mm]").fill("24")
    page.locator("[name=nodes]").fill("1")
    follow(page, "Gail")
    page.locator("[name=age]").fill("50")
    follow(page, "PREDICT")
    for name, value in {"size_mm": "24", "nodes": "1", "age": "50"}.items():
        expect(page.locator(f"[name={name}]")).to_have_value(value)
    follow(page, "Calculators")
    expect(page.locator("[name=size_mm]")).to_have_value("")


def test_the_example_of_the_api_tab_runs_as_it_is_pasted(visit):
    example = visit("/docs").locator("pre").inner_text()
    ran = subprocess.run(["sh", "-c", example], capture_output=True, env={"PATH": "/usr/bin:/bin"})
    assert json.loads(ran.stdout)["probability"] == classify(EXAMPLE_SCORES)[0].probability


def test_a_message_names_the_users_file_and_not_the_stores_copy(visit, api, tmp_path):
    content = save(tmp_path / "a.png", stroma(300, 300)).read_bytes()
    case = api.ok("POST", "/slides", content, name="Roe field.png")["case"]
    refused = api.send(
        "PUT", f"/cases/{case}/slides/1/scale", {"objective": 40, "field_number": 22}
    )
    assert "Roe field.png" in refused.json()["detail"]
    api.analyse(case)
    page = visit(f"/cases/{case}")
    expect(page.locator(".attachment")).to_contain_text("Roe field.png")
    assert "picture.png" not in page.content() + refused.json()["detail"]
    assert "picture.png" not in api.ok("GET", f"/cases/{case}/report", format="html").decode()


@pytest.mark.parametrize("columns", ["mitoses,clump_thickness", ",".join(WBC.features[:-1])])
def test_a_choice_of_too_few_columns_names_those_that_it_leaves_out(api, columns):
    content = csv_text(["id", *WBC.features], ROWS).encode()
    detail = api.send("POST", "/classify/table", content, columns=columns).json()["detail"]
    named = set(re.findall(r"\w+", detail)) & set(WBC.features)
    assert named == set(WBC.features) - set(columns.split(","))
