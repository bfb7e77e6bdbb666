"""A specimen's tray of slides, and the cases that await a signature."""

from playwright.sync_api import expect

from tests.cases.kit import html_lines, section
from tests.web.page_kit import follow, press


def add(api, **details):
    return api.ok("POST", "/cases", details)["case"]["id"]


def attach(api, case, path, has_mass):
    content = section(path, has_mass).read_bytes()
    api.ok("POST", f"/cases/{case}/attachments", content, name=path.name)


def test_one_key_goes_through_the_tray_and_a_verdict_skips_no_slide(visit, api, tmp_path):
    case = add(api, name="A")
    for name, has_mass in {"A1.svs": False, "B1 node.svs": False, "A2.svs": True}.items():
        attach(api, case, tmp_path / name, has_mass)
    api.analyse(case)
    page = visit(f"/cases/{case}")
    names = page.locator(".tray .attachment")
    expect(names).to_contain_text(["A2.svs", "B1 node.svs", "A1.svs"])
    page.keyboard.press("j")
    press(page, "Reject region 1")
    expect(page.get_by_text("1 of 1 reviewed")).to_be_visible()
    for key, name in zip("jjk", ["B1 node.svs", "A1.svs", "B1 node.svs"], strict=True):
        page.keyboard.press(key)
        expect(page.locator("h1")).to_have_text(name)
    expect(page.locator(".stepper")).to_have_text("2 of 3")
    page.locator("a.back").click()
    expect(names.first).to_contain_text("B1 node.svs")


def test_a_signed_version_keeps_a_removed_slide_as_the_dialog_says(visit, api, tmp_path):
    def first_version():
        report = api.ok("GET", f"/cases/{case}/report", format="html", signed=1)
        return html_lines(report), report.count(b"<img")

    case = add(api, name="Signed", conclusion="malignant")
    add(api, name="Waiting")
    attach(api, case, tmp_path / "A1.svs", True)
    api.analyse(case)
    api.ok("POST", f"/cases/{case}/signatures", {})
    signed = first_version()
    page = visit("/cases")
    listed = page.locator("tbody a")
    expect(listed).to_have_text(["Waiting", "Signed"])
    page.get_by_label("Awaiting a signature").check()
    expect(listed).to_have_text(["Waiting"])

    page.goto(f"/cases/{case}")
    press(page, "Remove slide 1")
    expect(page.locator("dialog")).to_contain_text("signed version keeps its results, verdicts and")
    expect(page.locator("dialog")).not_to_contain_text("erased")
    press(page, "Remove")
    expect(page.locator(".standing")).to_contain_text("Changed since signing")
    assert first_version() == signed and signed[1] == 1
    follow(page, "Cases")
    page.get_by_label("Awaiting a signature").check()
    page.get_by_label("Search").fill("signed")
    expect(listed).to_have_text(["Signed"])
