"""Draw docs/images/workbench.png from the demo: `python -m scripts.workbench_screenshot`."""

import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks.served import serving

PICTURE = Path(__file__).parents[1] / "docs" / "images" / "workbench.png"

with (
    tempfile.TemporaryDirectory() as store,
    serving("--store", store) as served,
    sync_playwright() as playwright,
):
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": 1400, "height": 860})
    page.set_default_timeout(300_000)
    page.goto(served.address)
    page.get_by_role("button", name="Try the demo").click()
    page.wait_for_selector(".region")
    page.mouse.move(0, 0)
    page.wait_for_timeout(2000)  # the last tiles fade in
    page.screenshot(path=PICTURE)
