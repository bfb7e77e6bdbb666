"""The main path in Firefox. Playwright cannot drive a stock one, so Mozilla's Marionette does."""

import shutil

import pytest
from marionette_driver import Wait, errors
from marionette_driver.marionette import Marionette

from tests.cases.kit import needed, pdf_text, section
from tests.web.test_journeys import PAINTED

PATIENCE_S = 120


@pytest.fixture
def firefox(tmp_path):
    needed(path := shutil.which("firefox-esr") or shutil.which("firefox"), "Firefox")
    place = {"workspace": str(tmp_path), "gecko_log": str(tmp_path / "firefox.log")}
    browser = Marionette(bin=path, port=0, headless=True, **place)
    browser.start_session()
    browser.set_window_rect(width=1400, height=1000)
    yield browser
    browser.quit(in_app=False, clean=True)
    browser.cleanup()


def test_from_a_slide_to_a_signed_report(firefox, served, api, tmp_path):
    def until(condition):
        not_yet = errors.NoSuchElementException, errors.StaleElementException
        return Wait(firefox, PATIENCE_S, ignored_exceptions=not_yet).until(lambda _: condition())

    def find(selector):
        return until(lambda: firefox.find_element("css selector", selector))

    def shows(selector, words):
        until(lambda: words in find(selector).text)

    def click(name, within=""):
        named = f"[normalize-space() = '{name}' or @aria-label = '{name}']"
        path = f"{within}//*[self::a or self::button]{named}"
        until(lambda: firefox.find_element("xpath", path).click() or True)

    def type_key(key):
        firefox.actions.sequence("key", "keyboard").send_keys(key).perform()

    firefox.navigate(f"{served.origin}/cases/new?token={api.token}")
    find("[name=name]").send_keys("Zoë Quixote")
    click("Add the case")
    shows("h1", "Zoë Quixote")
    case = f"/cases/{firefox.get_url().rpartition('/')[2]}"
    find("[type=file]").send_keys(str(section(tmp_path / "A1.svs")))
    shows(".attachment", "By the model: suspicious")

    type_key("j")
    click("Accept region 1")
    shows(".regions", "1 of 1 reviewed")
    until(lambda: firefox.execute_script(f"return ({PAINTED})()", sandbox=None))
    until(lambda: find("img.leaflet-tile").get_property("naturalWidth"))
    type_key("d")
    pen = firefox.actions.sequence("pointer", "mouse", {"pointerType": "mouse"})
    pen.pointer_move(100, 100, origin=find(".leaflet-image-layer")).pointer_down()
    for step in ((90, 0), (0, 90), (-90, 0)):
        pen.pointer_move(*step, duration=100, origin="pointer")
    pen.pointer_up().perform()
    find(".region.drawn")

    find("a.back").click()
    click("Details")
    find("[name=conclusion] [value=malignant]").click()
    click("Save")
    click("Sign")
    click("Sign", within="//dialog")
    shows(".standing", "Signed by")
    text = pdf_text(api.ok("GET", f"{case}/report"))
    assert "Zoë Quixote" in text and "Malignant" in text
