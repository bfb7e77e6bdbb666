"""The viewer, the queue and the uploads in a real Chromium."""

import json
import re
import shutil
import signal
import socket

import numpy as np
import pytest
from playwright.sync_api import expect

from benchmarks.served import Client, serving
from lobule import open_cases
from lobule.core.spreadsheet import csv_text
from lobule.cytology.columns.wisconsin import WBC
from tests import slide_kit
from tests.slides.test_scanner_formats import write_mrxs
from tests.tissue.pictures import blurred
from tests.web.page_kit import at, downloaded, drop, follow, press
from tests.web.test_analyses import hanging, upload

SOFT_PX = 3.75
TABLET = {"viewport": {"width": 1180, "height": 820}, "has_touch": True, "is_mobile": True}
INKED = """([selector, side]) => [...document.querySelectorAll(selector)].reduce((sum, tile) => {
    const { data } = tile.getContext("2d").getImageData(0, 0, tile.width, tile.height);
    const { left, width } = tile.getBoundingClientRect();
    const slide = document.querySelector(".leaflet-image-layer").getBoundingClientRect();
    for (let at = 3; at < data.length; at += 4) {
        const x = left + ((at >> 2) % tile.width) * width / tile.width;
        sum += data[at] > 0 && (x - slide.left - slide.width / 2) * side > 0;
    }
    return sum;
}, 0)"""


def mapped(api, path, mpp=None):
    query = {"name": path.name} | ({"mpp": mpp} if mpp else {})
    case = api.ok("POST", "/slides", path.read_bytes(), **query)["case"]
    api.analyse(case)
    return f"/cases/{case}/slides/1"


def files(*pairs):
    return [{"name": name, "mimeType": "", "buffer": content} for name, content in pairs]


def test_regions_come_strongest_first_and_what_was_not_examined_is_hatched(visit, api, tmp_path):
    rgb = np.tile(slide_kit.scene(), (1, 3, 1))
    rgb[100:250, 600:700] = slide_kit.stroma(100, 150)
    rgb[100:250, 700:800] = rgb[100:250, 700:800] * 0.8  # smaller, and darker
    rgb[:, 1000:] = blurred(rgb[:, 1000:], 6)
    page = visit(slide := mapped(api, slide_kit.save(tmp_path / "a.png", rgb), 8))
    expect(page.locator(".region .number")).to_have_text(["2", "1"])
    expect(page.locator(".close-up img").first).to_have_js_property("naturalWidth", 192)
    page.keyboard.press("n")
    expect(page).to_have_url(re.compile("region=2"))
    assert "blurred" in api.ok("GET", f"{slide}/review")["unseen"]
    page.goto(slide)
    expect(page.locator(".finding")).to_contain_text("blurred")
    page.keyboard.press("h")
    expect(page.locator(".hatch")).to_have_css("opacity", "1")
    assert (
        page.evaluate(INKED, [".hatch canvas", 1])
        > 5000
        > page.evaluate(INKED, [".hatch canvas", -1])
    )


def test_another_tabs_scale_reaches_this_one_and_its_verdict_is_refused(visit, api, lab):
    page = visit(slide := mapped(api, lab / "outside.png", 8), may_be_cut_off=True)
    area = page.locator(".region .area").inner_text()
    page.route("**/api/activity*", lambda route: route.abort())  # so that it hears nothing
    api.ok("PUT", f"{slide}/scale", {"mpp": 4})
    api.analyse(slide.split("/")[2])
    page.get_by_label("Accept region 1").click()
    expect(page.locator(".toast")).to_contain_text("microns per pixel")
    expect(page.locator(".region .area")).to_have_text(area)  # not new areas under the old scale
    page.unroute_all()
    expect(page.locator(".panel header")).to_contain_text("4 µm per pixel")
    expect(page.locator(".region .area")).not_to_have_text(area)
    expect(page.locator(".scale-bar")).to_have_text("200 µm")
    page.keyboard.press("n")
    page.keyboard.press("a")
    expect(page.locator(".regions")).to_contain_text("1 of 1 reviewed")

    api.ok("PATCH", f"{slide}/review", {"threshold": 0.6, "verdicts": {1: "accept"}})
    expect(page.get_by_label("Threshold")).to_have_value("0.6")
    press(page, "4 µm per pixel")
    press(page, "Analyse")
    expect(page.locator("dialog")).to_have_count(0)
    assert api.ok("GET", f"{slide}/review")["regions"][0]["verdict"] == "accept"
    api.ok("PUT", f"{slide}/scale", {"mpp": 8})
    expect(page.locator(".panel header")).to_contain_text("8 µm per pixel")


def test_a_tried_threshold_is_never_stored_or_ignored_without_a_word(visit, api, lab):
    page = visit(slide := mapped(api, lab / "outside.png", 8))
    page.get_by_label("Threshold").fill("0.6")
    expect(page.locator(".panel")).to_contain_text("Not kept yet")
    page.get_by_label("Accept region 1").click()
    expect(page.locator("dialog")).to_contain_text("only trying 0.6")
    press(page, "Cancel")
    assert api.ok("GET", f"{slide}/review")["kept_threshold"] == 0.5
    press(page, "Keep")
    expect(page.get_by_label("Threshold")).to_be_focused()
    page.get_by_label("Accept region 1").click()
    expect(page.locator(".regions")).to_contain_text("1 of 1 reviewed")
    page.get_by_label("Threshold").fill("0.4")
    press(page, "Export verdicts as GeoJSON")
    assert downloaded(page, "Export at 0.6").suggested_filename == "outside.geojson"
    expect(page.get_by_label("Threshold")).to_have_value("0.6")


def test_by_touch_a_slide_of_several_files_is_moved_measured_and_drawn_on(
    visit, api, lab, tmp_path
):
    write_mrxs(tmp_path / "several.mrxs")
    with open_cases(lab / "store") as cases:
        case = cases.add_with(tmp_path / "several.mrxs", {"name": "A"}, link=True).id
    api.analyse(case)
    page = visit(slide := f"/cases/{case}/slides/1", **TABLET)
    expect(page.locator("img.leaflet-tile-loaded").first).to_be_visible()
    expect(page.locator(".region")).to_have_count(1)
    fingers = page.context.new_cdp_session(page)

    def stroke(*moments):
        for kind, points in zip(["touchStart", *["touchMove"] * 99], moments, strict=False):
            touches = [{"x": x, "y": y, "id": n} for n, (x, y) in enumerate(points)]
            fingers.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": touches})
        page.wait_for_timeout(300)  # or it is a fling, and the browser spends the next tap on it
        fingers.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    page.get_by_label("Ruler (M)").tap()
    for share in (0.25, 0.75):
        page.touchscreen.tap(*at(page, share, 0.9))
    expect(page.locator(".distance")).to_have_text(re.compile(r"^(2|2\.0\d|1\.99) mm"))

    page.get_by_label("Draw a missed region").tap()
    stroke(*([at(page, *place)] for place in ((0.65, 0.2), (0.9, 0.2), (0.9, 0.7), (0.65, 0.7))))
    expect(page.locator(".region.drawn")).to_have_count(1)
    drawn = api.ok("GET", f"{slide}/review")["regions"][-1]
    assert drawn["area_mm2"] == pytest.approx(1 * 1.6, rel=0.03)
    assert min(x for x, _ in drawn["rings"][0]) == pytest.approx(200 + 650, abs=4)
    export = json.loads(downloaded(page, "Export verdicts as GeoJSON").path().read_text())
    assert export["features"][-1]["properties"]["classification"]["name"] == "Tumor"
    page.get_by_label("Erase region 2").tap()
    page.get_by_role("button", name="Erase", exact=True).tap()
    expect(page.locator(".region")).to_have_count(1)

    before, (x, y) = page.locator(".scale-bar").inner_text(), at(page, 0.5, 0.5)
    stroke(*([(x - gap, y), (x + gap, y)] for gap in (30, 60, 120, 240)))
    expect(page.locator(".scale-bar")).not_to_have_text(before)


def test_a_photographs_scale_by_a_drawn_length_is_kept_for_the_next(visit, api, lab):
    content = (lab / "outside.png").read_bytes()
    page = visit("/slides")
    drop(page, "first.png", content)
    press(page, "Objective")
    page.get_by_label("Objective").fill("4x")
    page.get_by_label("Field number").fill("20")
    press(page, "Analyse")
    expect(page.locator("dialog")).to_contain_text("no eyepiece's circle")
    press(page, "Known length")
    press(page, "Draw it")
    expect(page.locator(".measuring")).to_be_visible()
    for share in (0.25, 0.75):
        page.mouse.click(*at(page, share, 0.5))
    page.get_by_label("Length of the line").fill("2 mm")
    page.get_by_label("Keep it for this microscope").fill("<b>Bench 4x")
    press(page, "Analyse")
    expect(page.locator(".region")).to_have_count(1)
    [kept] = api.ok("GET", "/microscopes")
    assert kept["scale"]["mpp"] == pytest.approx(8, rel=0.01)

    follow(page, "Slides")
    drop(page, "second.png", content)
    press(page, "<b>Bench 4x")
    expect(page.locator(".region")).to_have_count(1)
    page.get_by_title("Change the scale").click()
    page.get_by_label("Forget <b>Bench 4x").click()
    press(page, "Forget")
    press(page, "Field width")
    page.get_by_label("Width of the field").fill("2,5 mm")
    press(page, "Analyse")
    expect(page.locator(".panel header")).to_contain_text("5 µm per pixel")
    assert api.ok("GET", "/microscopes") == []


def test_cells_are_outlined_and_counted_for_the_selected_region(
    visit, api, lab, carcinoma, tmp_path
):
    picture = slide_kit.save(tmp_path / "a.png", carcinoma[:896, :896])
    page = visit(slide := mapped(api, picture, 0.5))
    press(page, "Count the cells")
    expect(page.locator(".cells .counts")).to_contain_text("Epithelial")
    expect(page.locator(".nuclei .leaflet-tile-loaded").last).to_be_visible()
    assert page.evaluate(INKED, [".nuclei canvas", 1]) > 5000
    with open_cases(lab / "store") as cases:
        cells = cases.cells(slide.split("/")[2], 1)
    first = api.ok("GET", f"{slide}/cells/10/1_0.json")["epithelial"][0]
    middle = np.reshape(first, (-1, 2)).mean(axis=0) + np.array([512, 0])
    assert np.hypot(*(cells.centres[cells.classes == 1] - middle).T).min() < 2
    assert api.send("GET", f"{slide}/cells/3/0_0.json").status == 422

    page.keyboard.press("d")
    for place in ((0.02, 0.2), (0.5, 0.2), (0.5, 0.98), (0.02, 0.98), (0.02, 0.2)):
        page.mouse.click(*at(page, *place))
    counts = page.locator(".region.drawn .counts dd:not(.muted)")
    expect(counts).to_have_count(3)
    inside = ((cells.centres > (18, 179)) & (cells.centres < (448, 878))).all(axis=1).sum()
    assert sum(map(int, counts.all_inner_texts())) == pytest.approx(inside, rel=0.03)
    press(page, "Update")
    expect(page.locator(".cells")).to_contain_text("Within tumour")


def test_what_is_too_soft_for_nuclei_but_was_mapped_is_hatched(visit, api, carcinoma, tmp_path):
    rgb = carcinoma[:896, :896].copy()
    rgb[:, 512:] = blurred(rgb[:, 512:], SOFT_PX)
    slide = mapped(api, slide_kit.save(tmp_path / "a.png", rgb), 0.5)
    assert api.ok("GET", f"{slide}/map")["unseen"] == []
    page = visit(slide)
    press(page, "Count the cells")
    expect(page.locator(".cells")).to_contain_text("is blurred")
    expect(page.locator(".nuclei .leaflet-tile-loaded").last).to_be_visible()
    sharp, soft = (api.ok("GET", f"{slide}/cells/10/{column}_0.json") for column in (0, 1))
    assert not [square for square in sharp["unseen"] if square[0] < 512]
    hatched = sum((right - x) * (bottom - y) for x, y, right, bottom in soft["unseen"] if y < 512)
    assert hatched > 0.8 * 384 * 512
    # The whole picture is one tile, at half its size. Outlines would ink a tenth of this.
    assert page.evaluate(INKED, [".nuclei canvas", 1]) > 0.8 * 192 * 448


def test_erasing_spares_a_region_that_took_its_number_meanwhile(visit, api, lab):
    slide = mapped(api, lab / "outside.png", 8)
    for left in (10, 100):
        api.ok("PATCH", f"{slide}/review", {"draw": [(left, 10), (left + 50, 10), (left, 60)]})
    page = visit(slide)
    page.get_by_label("Erase region 2").click()
    expect(page.locator("dialog")).to_contain_text("Erase region 2?")
    theirs = api.ok("PATCH", f"{slide}/review", {"verdicts": {2: "reject"}})["regions"]
    expect(page.locator(".region.drawn")).to_have_count(1)
    press(page, "Erase")
    expect(page.locator(".toast")).to_contain_text("not recorded")
    assert api.ok("GET", f"{slide}/review")["regions"] == theirs
    assert [(one["id"], one["verdict"]) for one in theirs] == [(1, None), (2, "drawn")]


def test_uploads_go_on_in_any_view_and_each_is_accounted_for(visit, api, lab):
    whole = (lab / "slides/two masses.scn").read_bytes()
    page, held = visit("/slides"), []
    page.route("**/api/slides?name=a.scn", lambda route: held.append(route))
    dropped = {"a.scn": whole, "cut.scn": whole[:9000], "notes.txt": b"Hello", "b.scn": whole}
    page.set_input_files("[type=file]", files(*dropped.items(), ("never.scn", whole)))
    follow(page, "Calculators")
    page.locator("#uploads .working", has_text="never.scn").get_by_role("button").click()
    expect(page.locator("#uploads .working")).to_have_count(4)
    held.pop().continue_()
    expect(page.locator("#uploads .notice")).to_contain_text(["cut.scn", "no slide or picture"])
    expect(page.locator("#uploads .working")).to_have_count(0)
    follow(page, "Slides")
    expect(page.locator(".slide-card strong")).to_have_text(["b.scn", "a.scn"])
    expect(page.locator(".slide-card .badge")).to_have_text(["Suspicious"] * 2)

    page.route(
        "**/api/slides?name=c.scn",
        lambda route: route.fulfill(body="Internal Server Error", headers={"Lobule-Status": "500"}),
    )
    drop(page, "c.scn", whole)
    expect(page.locator("#uploads .notice").last).to_contain_text("does not answer")


def test_a_question_about_a_table_is_never_asked_over_another_patient(visit, api):
    anna, beth = (
        api.ok("POST", "/cases", {"name": name})["case"]["id"] for name in ("Anna", "Beth")
    )
    table = csv_text(["id", *WBC.features], [["ANNA", *[1] * 9], ["BETH", *[9] * 9]]).encode()
    page, held = visit(f"/cases/{anna}"), []
    drop(page, "all.csv", table)
    expect(page.locator("dialog h2")).to_have_text("Anna: Whose rows?")
    page.keyboard.press("Escape")
    page.route("**/attachments?*", lambda route: held.append(route))
    drop(page, "all.csv", table)
    for name in ("Cases", "Beth", "Report"):
        follow(page, name)
    held.pop().continue_()
    expect(page.locator("#uploads .notice")).to_contain_text("all.csv, for Anna")
    expect(page.locator("dialog")).to_have_count(0)
    api.ok("PATCH", f"/cases/{beth}", {"conclusion": "malignant"})
    expect(page.frame_locator("iframe").locator("body")).to_contain_text("Malignant")


@pytest.mark.parametrize("path", ["/slides?name=a.png", "/tables?name=a.csv"])
def test_an_upload_that_is_cancelled_after_its_last_byte_is_not_kept(lab, options, tmp_path, path):
    content = (lab / "outside.png").read_bytes() if "png" in path else b"a,b\n" + b"1,2\n" * 9999
    with serving(*options, "--store", tmp_path) as served:
        api, (host, port) = Client(served.address), served.origin[7:].split(":")
        head = f"POST /api{path}&token={api.token} HTTP/1.1\r\nHost: {host}\r\n"
        with socket.create_connection((host, port)) as sender:
            sender.sendall(f"{head}Content-Length: {len(content)}\r\n\r\n".encode() + content)
            api.ok("GET", "/cases")  # by now it has the body, and is loading what reads it
        api.ok("POST", path.partition("?")[0], content, name=f"kept{path[-4:]}")
        served.stop()
    with open_cases(tmp_path) as cases:
        assert len(cases.list().cases) + len(cases.tables.list()) == 1


def test_the_list_is_live_and_a_restart_is_shown_and_survived(visit, lab, options, tmp_path):
    with serving(*options, "--store", tmp_path) as served:
        api, port = Client(served.address), served.origin.rpartition(":")[2]
        with open_cases(tmp_path) as cases:
            for number in range(24):
                cases.add_with(lab / "outside.png", {"name": f"{number}"}, link=True)
        stuck, waiting, cancelled = (upload(api, lab, f"{name}.png") for name in "abc")
        with hanging(api, tmp_path, stuck):
            for case in (waiting, cancelled):
                api.ok("POST", f"/cases/{case}/analysis")
            page = visit("/slides", server=served, may_be_cut_off=True)
            page.locator(".queue .working").last.get_by_role("button").click()
            badges = page.locator(".slide-card .badge")
            expect(badges).to_contain_text(["Not analysed", "Waiting", "Being analysed"])
            expect(page.locator("#busy")).to_have_text("2")
            press(page, "Show more")
            expect(badges).to_have_count(27)
            served.process.send_signal(signal.SIGKILL)
            expect(page.locator("#server")).to_contain_text("not running")
            expect(page.locator(".queue")).to_contain_text("Paused")

    with serving(*options, "--store", tmp_path, "--port", port) as again:
        expect(page.locator("#server")).to_contain_text("started anew")
        page.context.new_page().goto(again.address)
        expect(badges).to_contain_text(["Not analysed", "Suspicious", "Suspicious"])
        expect(page.locator("#server")).to_be_hidden()
        (old := page.context.new_page()).goto(served.address)
        expect(old.locator("h1")).to_have_text("Your workbench")
        follow(page, "Cases")
        expect(page.locator("tbody tr")).to_have_count(25)


def test_thumbnails_that_wait_leave_connections_for_the_rest(visit, lab, options, tmp_path):
    with open_cases(tmp_path) as cases:
        for number in range(8):
            cases.add_with(lab / "outside.png", {"name": f"{number}"}, link=True)
    with serving(*options, "--store", tmp_path) as served:
        page, held = visit("/cases", server=served, may_be_cut_off=True), []
        page.route("**/slides/1", lambda route: held.append(route))
        follow(page, "Slides")
        page.locator(".slide-card").last.hover()
        page.wait_for_timeout(1000)
        assert len(held) == 2
        page.unroute_all()
        expect(page.locator(".thumbnail img")).to_have_count(8)


def test_a_moved_slide_is_pointed_to_and_keeps_its_verdicts(visit, api, lab):
    folder = lab / "slides" / "2026"
    shutil.copy(lab / "slides/two masses.scn", folder / "a.scn")
    case = api.ok("POST", "/folder/open", {"path": "2026/a.scn"})["case"]
    api.analyse(case)
    api.ok("PATCH", f"/cases/{case}/slides/1/review", {"verdicts": {1: "reject"}})
    moved = (folder / "a.scn").rename(lab / "slides/a.scn")
    try:
        assert api.ok("POST", "/folder/open", {"path": "a.scn"})["case"] == case
        moved = moved.rename(lab / "slides/renamed.scn")
        page = visit(f"/cases/{case}/slides/1")
        press(page, "Find it in the folder")
        page.get_by_role("button", name="renamed.scn").click()
        expect(page.locator(".regions")).to_contain_text("1 of 2 reviewed")
        content = moved.read_bytes()
    finally:
        moved.unlink()
    page.reload()
    drop(page, "again.scn", content)
    expect(page.locator(".regions")).to_contain_text("1 of 2 reviewed")


def test_the_heat_map_stops_at_the_edge_of_the_tissue(visit, api, tmp_path):
    rgb = np.full((400, 500, 3), slide_kit.GLASS, np.uint8)
    rgb[50:350, 100:267] = slide_kit.mass(167, 300) * 0.75  # 17 pixels into a square of 25
    page = visit(mapped(api, slide_kit.save(tmp_path / "a.png", rgb), 8))
    page.wait_for_function(f"() => ({INKED})(['.heat canvas', 1]) > 0")
    left, right = (page.evaluate(INKED, [".heat canvas", side]) for side in (-1, 1))
    assert 150 * right / left == pytest.approx(17, abs=3)
