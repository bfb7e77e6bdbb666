import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from lobule import analyse_slide
from lobule.cohort.page import page_text
from tests.cohort.kit import pictures
from tests.slide_kit import mass, save


def test_an_answer_that_hangs_on_the_threshold_is_doubtful(tmp_path, model):
    result = analyse_slide(*pictures(tmp_path, "a"), mpp=8, model=model)
    assert result.doubt is None
    result.map.values[:] = 0.55
    assert result.at_threshold(0.51).doubt == "the answer changes at a threshold of 0.61"
    assert result.at_threshold(0.6).doubt == "the answer changes at a threshold of 0.5"
    assert result.at_threshold(0.7).doubt is None


def test_a_doubtful_slide_comes_early_and_still_counts_under_its_answer(mapped, tmp_path):
    [sure] = mapped(pictures(tmp_path, "a")).outcomes
    page = page_text([sure, replace(sure, doubt="a reason")], {})
    assert re.findall('<tr class="(.*?)"', page) == ["doubtful suspicious", "suspicious"]
    assert "Doubtful <b>1<" in page and "Suspicious <b>2<" in page and "a reason" in page


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_the_page_puts_trouble_first_and_sorts_in_a_browser(mapped, tmp_path):
    pictures(tmp_path, "small", "clear")
    save(tmp_path / "large #1.png", mass(400, 400))
    save(tmp_path / "blank.png", np.full((100, 100, 3), 245, np.uint8))
    names = ["clear.png", "small.png", "large #1.png", "blank.png", "gone.png"]
    rows = [f"{name},<b>x</b>,H26-0412-0007,invasive_ductal_carcinoma\n" for name in names]
    (tmp_path / "m.csv").write_text("".join(["path,<i>,accession,original_diagnosis\n", *rows]))
    cohort = mapped(tmp_path / "m.csv", workers=1)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        faults = []
        page.on("console", faults.append)
        page.on("pageerror", faults.append)
        page.goto(cohort.page.as_uri())
        shown = page.locator("tbody tr:visible bdi").all_inner_texts
        assert shown() == ["gone.png", "blank.png", "large #1.png", "small.png", "clear.png"]
        for width in (1100, 1300):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.locator("td b, th i").count() == 0
        page.get_by_role("button", name="Flagged").click()
        assert shown()[:3] == ["clear.png", "small.png", "large #1.png"]
        page.get_by_role("button", name="Flagged").click()
        assert shown()[:3] == ["large #1.png", "small.png", "clear.png"]
        page.locator("label.suspicious").click()
        page.get_by_label("Search").fill("LARGE")
        assert shown() == ["large #1.png"] and not faults
        page.wait_for_function(
            "[...document.querySelectorAll('tr:not([hidden]) img')].every(i => i.naturalWidth)"
        )
        page.locator("tr:visible img").first.click()
        page.wait_for_function("document.contentType === 'image/png'")
