"""The pen loses nothing, and a kept microscope gives no wrong scale."""

import json

import numpy as np
import pytest
import shapely
from playwright.sync_api import expect

from tests import slide_kit
from tests.cases.kit import immunostain
from tests.web.page_kit import at, press, stroke
from tests.web.test_viewer import mapped

SQUARE = ((0.6, 0.2), (0.9, 0.2), (0.9, 0.6), (0.6, 0.6))


def drawn_shares(api, slide):
    """The share of the picture that each drawn region encloses."""
    regions = api.ok("GET", f"{slide}/review")["regions"]
    drawn = (one["rings"][0] for one in regions if one["verdict"] == "drawn")
    return [shapely.Polygon(ring).area / (500 * 400) for ring in drawn]


def test_an_outline_outlasts_a_failed_save_a_crossing_and_a_slip(visit, api, lab):
    page = visit(slide := mapped(api, lab / "outside.png", 8), may_be_cut_off=True)
    expect(page.locator(".region")).to_have_count(1)
    page.route("**/review", lambda route: route.abort())
    page.keyboard.press("d")
    stroke(page, *SQUARE)
    expect(page.locator(".pen-help")).to_contain_text("Your outline is still here")
    page.unroute_all()
    page.reload()
    expect(page.locator(".pen-help")).to_be_visible()
    page.route("**/review", lambda route: (route.fetch(), route.abort()), times=1)  # a lost reply
    press(page, "Done")
    expect(page.locator(".region.drawn")).to_have_count(1)
    press(page, "Done")
    expect(page.locator(".pen-help")).to_have_count(0)
    assert drawn_shares(api, slide) == [pytest.approx(0.12, rel=0.03)]

    page.keyboard.press("d")
    stroke(page, (0.1, 0.7), (0.5, 0.9), (0.5, 0.7), (0.1, 0.9), (0.1, 0.72))
    expect(page.locator(".region.drawn")).to_have_count(2)
    assert drawn_shares(api, slide)[1] == pytest.approx(0.04, rel=0.15)  # both lobes

    page.keyboard.press("d")
    for across, down in ((0.1, 0.1), (0.4, 0.1), (0.4, 0.5)):
        stroke(page, (across, down), (across + 0.025, down))
    page.mouse.click(*at(page, 0.3, 0.3))
    page.keyboard.press("Backspace")
    for place in ((0.1, 0.5), (0.1, 0.1)):
        page.mouse.click(*at(page, *place))
    expect(page.locator(".region.drawn")).to_have_count(3)
    assert drawn_shares(api, slide)[2] == pytest.approx(0.12, rel=0.03)


def test_a_region_keeps_its_cells_when_it_is_drawn_around(visit, api, carcinoma, tmp_path):
    slide = mapped(api, slide_kit.save(tmp_path / "a.png", carcinoma[:896, :896]), 0.5)
    api.ok("PATCH", f"{slide}/review", {"draw": [(200, 200), (700, 200), (700, 700), (200, 700)]})
    page = visit(slide)
    press(page, "Count the cells")
    page.locator(".region.drawn .jump").click()
    counts = page.locator(".region .counts dd:not(.muted)")
    expect(counts).to_have_count(3)
    inner, before = page.locator(".region.drawn .number").inner_text(), counts.all_inner_texts()
    page.goto(slide)
    page.get_by_label("Draw a missed region").click()
    stroke(page, (0.1, 0.12), (0.9, 0.12), (0.9, 0.9), (0.1, 0.9))
    press(page, "Update")
    expect(page.locator(".cells")).to_contain_text("Within tumour")
    press(page, f"Go to region {inner}")
    expect(counts).to_have_text(before)
    [one] = api.ok("GET", slide.partition("/slides")[0])["case"]["attachments"]
    *_, within, around = (sum(r["counts"].values()) for r in one["measures"]["cells"]["regions"])
    assert around > within == sum(map(int, before)) > 50


def test_a_refusal_stays_and_its_scale_is_not_asked_for_again(visit, api, tmp_path):
    slide = mapped(api, immunostain(tmp_path / "a.svs", 0.3))
    page = visit(slide)
    expect(page.locator(".finding")).to_contain_text("Cannot assess")
    expect(page.get_by_label("Draw a missed region")).to_have_count(0)
    refused = api.send("PATCH", f"{slide}/review", {"draw": [(0, 0), (900, 0), (900, 900)]})
    assert (refused.status, refused.json()["code"]) == (422, "not_examined")
    assert api.ok("GET", f"{slide}/review")["signal"] == "cannot_assess"

    green = slide_kit.scene()[..., [1, 0, 2]]
    page.goto(mapped(api, slide_kit.save(tmp_path / "green.png", green)))
    expect(page.locator(".panel")).to_contain_text("Cannot assess")
    expect(page.locator("dialog")).to_have_count(0)
    press(page, "Give its scale, and try again")
    expect(page.locator("dialog")).to_be_visible()


def test_a_microscope_is_not_misused_replaced_or_forgotten_unasked(visit, api, lab, tmp_path):
    def kept():
        return [one["scale"]["field_width"] for one in api.ok("GET", "/microscopes")]

    rgb = slide_kit.stroma(500, 400).copy()
    rgb[np.hypot(*np.ogrid[-200:200, -250:250]) > 177] = 5
    round_view = mapped(api, slide_kit.save(tmp_path / "round.png", rgb))
    api.ok("PUT", f"{round_view}/scale", {"field_width": "3 mm", "microscope": "Bench"})
    api.ok("PUT", f"{round_view}/scale", {"kept": "bench"})
    assert api.ok("GET", round_view)["mpp"][0] == pytest.approx(3000 / 354, rel=0.03)

    page = visit(slide := mapped(api, lab / "outside.png"))
    press(page, "Bench")
    expect(page.locator("dialog").last).to_contain_text("kept for the circle of a round view")
    press(page, "Cancel")
    assert api.ok("GET", slide)["mpp"] is None
    page.get_by_label("Forget Bench").click()
    press(page, "Cancel")
    press(page, "Field width")
    page.get_by_label("Width of the field").fill("4 mm")
    page.get_by_label("Keep it for this microscope").fill("bench")
    press(page, "Analyse")
    expect(page.locator("dialog").last).to_contain_text("with a field of 3 mm")
    press(page, "Cancel")
    assert kept() == ["3 mm"]
    press(page, "Analyse")
    press(page, "Replace")
    expect(page.locator(".panel header")).to_contain_text("8 µm per pixel")
    assert kept() == ["4 mm"]
    upright = mapped(api, slide_kit.save(tmp_path / "b.png", np.rot90(slide_kit.scene())))
    assert api.send("PUT", f"{upright}/scale", {"kept": "bench"}).json()["code"] == "other_field"
    api.ok("DELETE", "/microscopes", name="bench")


def test_a_microscope_of_version_1_is_asked_about_once(visit, api, lab):
    old = {"name": "Old", "scale": {"field_width": "4 mm"}, "longer_side_px": 500}
    stored = json.dumps({"format_version": 1, "microscopes": [old]})
    (lab / "store" / "cases.db-microscopes.json").write_text(stored)
    page = visit(slide := mapped(api, lab / "outside.png"))
    press(page, "Old")
    press(page, "Yes, it is 4 mm wide")
    expect(page.locator(".panel header")).to_contain_text("8 µm per pixel")
    api.ok("PUT", f"{slide}/scale", {"kept": "Old"})
    api.ok("DELETE", "/microscopes", name="Old")
