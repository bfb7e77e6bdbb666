import os
import re
import shutil

import numpy as np
import pytest

from benchmarks.served import Client, serving
from tests import slide_kit


@pytest.fixture(scope="session")
def lab(tmp_path_factory):
    """A slide folder, a model whose answers are known, and a slide that lies outside the folder."""
    root = tmp_path_factory.mktemp("lab")
    rgb = np.tile(slide_kit.scene(), (1, 2, 1))
    rgb[100:250, 700:800] = slide_kit.stroma(100, 150)  # the second mass is half the first
    (root / "slides" / "2026").mkdir(parents=True)
    slide_kit.write_scn(root / "slides" / "two masses.scn", rgb, 8, offset=(300, 200))
    slide_kit.save(root / "slides" / "2026" / "field.png", slide_kit.scene())
    slide_kit.save(root / "outside.png", slide_kit.scene())
    slide_kit.darkness_model(root / "model")
    return root


@pytest.fixture(scope="session")
def options(lab):
    return "--folder", lab / "slides", "--model", lab / "model"


@pytest.fixture(scope="session")
def served(lab, options):
    with serving(*options, "--store", lab / "store") as running:
        yield running


@pytest.fixture
def api(served):
    """A client of the shared server, which is left empty for the next test."""
    client = Client(served.address)
    yield client
    client = Client(served.address)
    for case in client.ok("GET", "/cases", limit=1000)["cases"]:
        client.ok("DELETE", f"/cases/{case['id']}")
    for table in client.ok("GET", "/tables"):
        client.ok("DELETE", f"/tables/{table['id']}")


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop("there is no chromium on PATH, so the page is not tested")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=120_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser, served, api):
    """Opens a page. A console error, or a request to anywhere else, fails the test.

    `server` stands in for the shared one. With `may_be_cut_off`, requests may go unanswered,
    or meet a server with another token.
    """
    faults, contexts = [], []

    def open_page(path="/", token=True, server=served, may_be_cut_off=False, **device):
        def watch(request):
            if not request.url.startswith((f"{server.origin}/", "data:", "blob:")):
                faults.append(request.url)

        def listen(line):
            if line.type == "error" and not (
                may_be_cut_off and re.search("net::ERR_|401", line.text)
            ):
                faults.append(line.text)

        contexts.append(context := browser.new_context(base_url=server.origin, **device))
        context.set_default_timeout(120_000)
        context.on("request", watch)
        context.on("weberror", lambda error: faults.append(error.error.stack))
        context.on("console", listen)
        page = context.new_page()
        page.goto(f"{path}?token={Client(server.address).token}" if token else path)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []
