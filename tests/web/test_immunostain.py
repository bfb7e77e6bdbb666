"""Reviewing an immunostain in a browser. The figures are checked against its stored nuclei."""

import numpy as np
import pytest
from playwright.sync_api import expect

from lobule import open_cases
from tests.ihc.test_ihc import drawn
from tests.slide_kit import save
from tests.web.page_kit import press, stroke
from tests.web.test_viewer import INKED

SIDE = 2048
CORE = {"name": "A", "specimen": "core", "conclusion": "malignant"}


@pytest.fixture
def case(api, tmp_path):
    """Its left half has few positive nuclei, and its right half many."""
    rgb = np.tile(np.hstack([drawn(0.05)[0], drawn(0.8)[0]]), (2, 1, 1))
    case, content = (
        api.ok("POST", "/cases", CORE)["case"]["id"],
        save(tmp_path / "a.jpg", rgb, quality=95).read_bytes(),
    )
    api.ok("POST", f"/cases/{case}/attachments", content, name="A1 Ki67.jpg", mpp=0.5)
    api.analyse(case)
    return case


def test_the_index_follows_outlines_and_the_limit_and_is_accepted(visit, api, lab, case):
    slide = f"/cases/{case}/slides/1"
    with open_cases(lab / "store") as cases:
        nuclei = cases.detections(case, 1, "ihc")
    nuclei, usual = nuclei[nuclei.is_counted], api.ok("GET", f"{slide}/score")["kept_limit"]
    (x, y), dab = nuclei.centres.T / SIDE, nuclei.measured("dab")

    def index_shown():
        return float(page.locator(".index output").inner_text().rstrip("%"))

    def index_of(chosen, limit=usual):
        return pytest.approx(100 * (dab[chosen] >= limit).mean(), abs=0.6)

    def picture():
        report = api.ok("GET", f"/cases/{case}/report", format="html").decode()
        return report.partition("data:image/jpeg")[2].partition('"')[0]

    page = visit(slide, may_be_cut_off=True)
    assert index_shown() == index_of(x >= 0)
    expect(page.locator(".hot-spot")).to_contain_text("Hot spot")
    assert api.ok("GET", f"{slide}/score")["hot_spot"]["x"] > SIDE / 2
    page.wait_for_function(f"() => ({INKED})(['.nuclei canvas', -1]) > 5000")
    press(page, "Accept into the case")
    expect(page.locator(".ihc")).to_contain_text("The case records Ki-67 as")
    before = picture()

    press(page, "Count only an area")
    stroke(page, (0.25, 0.15), (0.98, 0.15), (0.98, 0.98), (0.25, 0.98))
    expect(page.locator(".area")).to_have_text(["Area 1: counted"])
    counted = (abs(x - 0.615) < 0.365) & (abs(y - 0.565) < 0.415)
    assert index_shown() == index_of(counted)
    press(page, "Leave an area out")
    stroke(page, (0.1, 0.12), (0.5, 0.12), (0.5, 0.99), (0.1, 0.99))
    expect(page.locator(".area")).to_have_text(["Area 1: counted", "Area 2: left out"])
    counted &= x > 0.5
    assert index_shown() == index_of(counted)
    page.wait_for_function(f"() => ({INKED})(['.nuclei canvas', -1]) < 2000")
    assert api.ok("GET", f"/cases/{case}")["outdated"].keys() == {"ki67"}

    limit, held = round(float(np.quantile(dab[counted], 0.35)), 2), []
    page.route("**/score?*", lambda route: held.append(route))  # the index needs no answer
    page.get_by_label("Positive from").fill(f"{limit:g}")
    assert index_shown() == index_of(counted, limit)
    assert api.ok("GET", f"{slide}/score")["kept_limit"] == usual
    percent = index_shown()
    press(page, "Keep the limit, and accept into the case")
    expect(page.locator(".ihc")).to_contain_text(
        f"The case records Ki-67 as positive, {percent:g}%"
    )
    report = api.ok("GET", f"/cases/{case}/report", format="html").decode()
    assert "drew 1 area to count and 1 area to leave out" in report
    assert "set the limit of positivity" in report and picture() not in ("", before)
    api.analyse(case, again=True)
    assert len(api.ok("GET", f"{slide}/score")["outlines"]) == 2

    page.get_by_label("Erase area 1").click()
    press(page, "Erase")
    expect(page.locator(".area")).to_have_text(["Area 1: left out"])
    assert index_shown() == index_of((x > 0.5) | (x < 0.1) | (y < 0.12) | (y > 0.99), limit)
    stale = api.send("PATCH", f"{slide}/score", {"erase": 1, "revision": 1})
    assert stale.status == 409 and api.send("GET", f"{slide}/score", positive_from=9).status == 422
    api.ok("PATCH", f"{slide}/score", {"count": [(1500, 900), (1540, 900), (1540, 940)]})
    expect(page.locator(".ihc")).to_contain_text("Too few tumour nuclei")
    expect(page.get_by_role("button", name="Accept into the case")).to_have_count(0)
