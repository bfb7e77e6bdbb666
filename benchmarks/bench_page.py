"""Reviewing a slide of real tissue in headless Chromium, which shares the cores with the server.

Each step is timed from the click or key until the page shows its result, on a part of the biopsy
and on all of it. Steps that can be repeated give their median.
"""

import itertools
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

from benchmarks.pyramid import BIOPSY, NO_BIOPSY, SCANNER_MPP, excerpt, served_biopsy
from benchmarks.served import Client, serving
from benchmarks.timing import WORK, Row, costs

REPEATS = 7
_SETTLED = """() => [...document.querySelectorAll(".leaflet-tile")].every((tile) =>
    tile.classList.contains("leaflet-tile-loaded"))"""
_WATCH_FRAMES = """() => {
    window.frameTimes = [];
    const note = (time) => (frameTimes.push(time), requestAnimationFrame(note));
    requestAnimationFrame(note);
}"""


def rows() -> Iterator[Row]:
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not (BIOPSY and chromium):
        yield Row("page", "not run: it needs chromium on PATH" if BIOPSY else NO_BIOPSY)
        return
    slides = [excerpt(4, SCANNER_MPP), served_biopsy()]
    with (
        tempfile.TemporaryDirectory() as store,
        serving("--folder", WORK, "--store", store) as served,
        sync_playwright() as playwright,
    ):
        page = playwright.chromium.launch(executable_path=chromium).new_page(
            viewport={"width": 1440, "height": 900}, base_url=served.origin
        )
        page.set_default_timeout(3_600_000)
        page.goto(served.address)
        api = Client(served.address)
        (few, small), (many, large) = (_review(page, api, slide) for slide in slides)
    for step in small:
        yield costs(f"page, {many:,} nuclei: {step}", large[step], f"{few:,} nuclei", small[step])


def _review(page: Page, api: Client, slide: Path) -> tuple[int, dict[str, float]]:
    """The slide's number of nuclei, and each step's seconds."""
    case = api.ok("POST", "/folder/open", {"path": slide.relative_to(WORK).as_posix()})["case"]
    path = f"/cases/{case}/slides/1"
    api.analyse(case)

    def until(script: str) -> None:
        page.wait_for_function(f"() => {script}")

    def shown(selector: str, count: int = 1) -> None:
        until(f"document.querySelectorAll('{selector}').length >= {count}")

    def opened() -> None:
        page.goto(path)
        until("document.querySelector('.close-up img')?.naturalWidth")
        page.wait_for_function(_SETTLED)

    def press(name: str, then: str) -> Callable[[], None]:
        return lambda: (page.get_by_role("button", name=name).click(), shown(then))

    def with_cells() -> None:
        opened()
        shown(".cells .counts")

    turns = itertools.count(1)

    def accept() -> None:
        is_on = next(turns) % 2
        page.keyboard.press("a")
        until(f"document.querySelectorAll('.region.accept').length === {is_on}")

    drawn = itertools.count(1)

    def draw() -> None:
        left = 400 + 20 * (number := next(drawn))
        page.keyboard.press("d")
        page.mouse.move(left, 400)
        page.mouse.down()
        for place in ((left + 90, 400), (left + 90, 490), (left, 490)):
            page.mouse.move(*place)
        page.mouse.up()
        shown(".region.drawn", number)
        shown(".region.drawn[aria-current] .counts")

    def zoom_in() -> None:
        press("Zoom in to outlines", ".nuclei .leaflet-tile-loaded")()
        page.wait_for_function(_SETTLED)

    def drag() -> None:
        page.mouse.move(900, 450)
        page.mouse.down()
        page.mouse.move(100, 450, steps=20)
        page.mouse.up()
        page.wait_for_function(_SETTLED)

    steps = {"open the slide, with its regions' close-ups": _median(opened)}
    steps["count the cells"] = _median(press("Count the cells", ".cells .counts"), 1)
    steps["open it with its cells"] = _median(with_cells)
    steps["draw a region, and see its counts"] = _median(draw)
    steps["update the figures within tumour"] = _median(
        lambda: (
            page.get_by_role("button", name="Update").click(),
            until("document.querySelector('.cells').innerText.includes('Within tumour')"),
        ),
        1,
    )
    page.get_by_label("Go to region 1", exact=True).click()
    steps["accept a region"] = _median(accept)
    page.keyboard.press("0")
    page.wait_for_timeout(1000)
    steps["zoom in to outlines"] = _median(zoom_in, 1)
    page.get_by_role("button", name="Zoom out").click()
    page.wait_for_timeout(1000)
    page.evaluate(_WATCH_FRAMES)
    for _ in range(3):
        drag()
    frames = [(b - a) / 1000 for a, b in itertools.pairwise(page.evaluate("frameTimes"))]
    steps["a frame while dragging outlines, median"] = statistics.median(frames)
    steps["a frame while dragging outlines, longest"] = max(frames)
    return int(api.ok("GET", f"{path}/cells")["figures"]["cells"]), steps


def _median(step: Callable[[], object], repeats: int = REPEATS) -> float:
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        step()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds)
