"""Specimens, offered values and signing, through the API and in a browser."""

import pytest
from playwright.sync_api import expect

from tests.cases.kit import immunostain, section
from tests.web.page_kit import drop, follow, press

CORE = {"name": "A", "age": 57, "specimen": "core", "side": "left", "conclusion": "malignant"}


def dialog(page):
    return page.get_by_role("dialog").last


@pytest.fixture
def signed(api):
    case = api.ok("POST", "/cases", CORE | {"er": "90%", "pr": "60%"})["case"]["id"]
    api.ok("POST", f"/cases/{case}/signatures", {})
    return case


def test_the_api_names_a_specimen_and_asks_which(api, signed):
    added = api.ok("POST", f"/cases/{signed}/specimens", {"specimen": "WLE"})
    assert added["reference"] == api.ok("GET", f"/cases/{signed}")["reference"] == f"{signed}-2"
    asked = api.send("PATCH", f"/cases/{signed}", {"grade": 2})
    assert (asked.status, asked.json()["code"]) == (422, "which_specimen")
    taken = api.ok("POST", f"/cases/{signed}-2/accepted", ["er", added["offers"][1]["offer"]])
    assert (taken["case"]["details"]["pr"], taken["offers"]) == ("60%", [])
    changed = api.send("PATCH", f"/cases/{signed}-1", {"grade": 2})
    assert (changed.json()["sign_off"], changed.headers["Lobule-Warning"]) == (
        "changed",
        "changes_signed",
    )
    assert api.send("POST", f"/cases/{signed}-1/signatures", {}).json()["field"] == "reason"
    assert api.send("DELETE", f"/cases/{signed}-2").status == 422
    assert len(api.ok("DELETE", f"/cases/{signed}/specimens/2")["specimens"]) == 1


def test_a_slide_in_the_queue_cannot_be_signed_over(api, tmp_path):
    paths = []
    for name in ("a.svs", "b.svs"):
        paths.append(f"/cases/{api.ok('POST', '/cases', CORE)['case']['id']}")
        api.ok("POST", f"{paths[-1]}/attachments", section(tmp_path / name).read_bytes(), name=name)
    for path in paths:
        api.ok("POST", f"{path}/analysis")
    reply = api.send("POST", f"{paths[-1]}/signatures", {})
    status, answer = reply.status, reply.json()
    # The queue may have been quicker than this test.
    assert answer["code"] == "busy" if status == 409 else answer["findings"]["1"]["is_analysed"]


def test_an_excision_follows_a_core(visit, signed, tmp_path):
    page = visit(f"/cases/{signed}")
    press(page, "Add a specimen")
    dialog(page).get_by_label("Specimen").select_option("wide-local-excision")
    dialog(page).get_by_label("Date taken").fill("03/04/2026")
    press(page, "Add")
    expect(dialog(page)).to_contain_text("may be 2026-03-04 or 2026-04-03")
    dialog(page).get_by_label("Date taken").fill("3 April 2026")
    press(page, "Add")
    expect(page.locator(".specimen[aria-current]")).to_contain_text("2. Wide local excision")
    press(page, "Take ER, PR from specimen 1")
    expect(page.locator(".assessment")).to_contain_text("ER, PR: from specimen 1, the left core")

    section(tmp_path / "cut" / "A1.svs")
    section(tmp_path / "cut" / "B1 node.svs")
    (tmp_path / "cut" / "notes.txt").write_text("Not a slide")
    with page.expect_file_chooser() as chooser:
        press(page, "Upload a folder")
    chooser.value.set_files(tmp_path / "cut")
    slides = page.locator(".attachment")
    expect(slides).to_contain_text(["By the model: suspicious", "no model knows lymph nodes"])
    press(page, "Label slide 1")
    dialog(page).get_by_label("Block").fill("A7")
    dialog(page).get_by_label("Role").select_option("tumour")
    press(page, "Save")
    expect(slides.first).to_contain_text("Slide 1 · block A7 · H&E · tumour")

    slides.first.get_by_role("link", name="View").click()
    press(page, "Accept region 1")
    expect(page.get_by_text("1 of 1 reviewed")).to_be_visible()
    page.locator("a.back").click()
    page.locator(".offer", has_text="Invasive tumour size").get_by_role("button").click()
    expect(page.locator(".synopsis")).to_contain_text("Invasive size")
    slides.first.get_by_role("link", name="View").click()
    press(page, "Reject region 1")
    expect(page.locator(".finding")).to_contain_text("The model itself said: suspicious")
    page.locator("a.back").click()
    expect(page.get_by_role("alert").filter(has_text="is out of date")).to_be_visible()
    press(page, "Keep it as my own")
    expect(page.get_by_text("is out of date")).to_have_count(0)

    slides.filter(has_text="B1 node").get_by_role("link", name="View").click()
    expect(page.locator(".panel")).to_contain_text("Read it by eye")
    page.locator("a.back").click()
    follow(page, "1. Left core biopsy")
    expect(page.locator(".standing")).to_contain_text("Signed by")
    expect(slides).to_have_count(0)


def test_an_immunostain_is_scored_shown_and_offered(visit, api, tmp_path):
    case = api.ok("POST", "/cases", CORE)["case"]["id"]
    page = visit(f"/cases/{case}")
    drop(page, "unnamed.svs", immunostain(tmp_path / "a.svs", 0.3).read_bytes())
    expect(page.locator(".assessment")).to_contain_text("looks like an immunostain: set its stain")
    press(page, "Label synthetic slide 1")
    dialog(page).get_by_label("Stain").select_option("ki67")
    press(page, "Save")
    page.locator(".offer", has_text="Ki-67").get_by_role("button").click()
    expect(page.locator(".assessment")).to_contain_text("Ki-67: counted by the model on")
    page.get_by_role("link", name="View", exact=True).click()
    expect(page.locator(".panel .ihc")).to_contain_text("Positive tumour nuclei")
    expect(page.locator(".panel")).not_to_contain_text("Heat map")
    expect(page.locator(".nuclei canvas").first).to_be_attached()


def test_a_folder_of_the_server_is_attached_whole_and_once(visit, api):
    page = visit(f"/cases/{api.ok('POST', '/cases', CORE)['case']['id']}")
    for attached in ("Attached 2 slides.", "Attached 0 slides."):
        press(page, "From the folder")
        press(page, "Attach this whole folder")
        expect(page.get_by_text(attached)).to_be_visible()
        expect(page.locator(".attachment")).to_have_count(2)


def test_the_form_asks_a_core_for_no_size_margins_or_nodes(visit, signed):
    page = visit(f"/cases/{signed}/details")
    expect(page.get_by_label("B category")).to_be_visible()
    headings = page.locator(".fold:not([hidden]) h2")
    expect(headings).to_have_text(["Specimen", "Grade", "Receptors", "Future risk"])
    expect(page.locator("label[for=field-grade]")).to_have_text("Provisional grade")
    page.locator("#field-specimen").select_option("mastectomy")
    expect(headings).to_contain_text(["Margins", "Stage", "After treatment", "Prognosis"])
    expect(page.get_by_label("B category")).to_be_hidden()


def test_a_signed_specimen_warns_first_and_its_amendment_needs_a_reason(
    visit, api, signed, tmp_path
):
    def conclude(conclusion):
        follow(page, "Details")
        page.get_by_label("Pathologist's conclusion").select_option(conclusion)
        press(page, "Save")

    page = visit(f"/cases/{signed}")
    drop(page, "a.svs", section(tmp_path / "a.svs").read_bytes())
    expect(dialog(page)).to_contain_text("changes the signed report")
    press(page, "Cancel")
    conclude("benign")
    press(page, "Cancel")
    expect(page.get_by_text("Nothing was changed.")).to_be_visible()
    assert api.ok("GET", f"/cases/{signed}")["sign_off"] == "signed"
    press(page, "Save")
    press(page, "Change it")
    expect(page.locator(".standing")).to_contain_text("Changed since signing")
    conclude("malignant")
    expect(page.locator(".standing")).to_contain_text("Signed by")

    conclude("benign")
    press(page, "Change it")
    press(page, "Sign the amendment")
    dialog(page).get_by_role("button", name="Sign the amendment").click()
    expect(dialog(page)).to_contain_text("An amendment needs")
    dialog(page).get_by_label("Reason").fill("Second opinion")
    dialog(page).get_by_role("button", name="Sign the amendment").click()
    expect(page.locator(".standing")).to_contain_text("Benign (was Malignant)")
    follow(page, "History")
    latest = page.locator(".timeline > li").first
    expect(latest).to_contain_text("Second opinion")
    expect(latest).to_contain_text("Malignant → Benign")
