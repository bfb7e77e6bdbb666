"""An analysis from another package reaches the queue and the viewer."""

import os

from playwright.sync_api import expect

from benchmarks.served import Client, serving
from tests.results.kit import install_toy, spotted
from tests.slide_kit import darkness_model
from tests.web.page_kit import press


def test_the_viewer_offers_it_and_shows_its_objects(visit, tmp_path):
    paths = [*install_toy(tmp_path / "site"), *filter(None, [os.environ.get("PYTHONPATH")])]
    options = "--store", tmp_path / "store", "--model", darkness_model(tmp_path / "model", mpp=2)
    with serving(*options, env={"PYTHONPATH": os.pathsep.join(paths)}) as served:
        api, content = Client(served.address), spotted(tmp_path / "a.png").read_bytes()
        case = api.ok("POST", "/slides", content, name="a.png", mpp=2)["case"]
        api.analyse(case)
        page = visit(slide := f"/cases/{case}/slides/1", server=served, may_be_cut_off=True)
        press(page, "Count the spots")
        expect(page.locator(".spots")).to_contain_text("Share of large spots: 12.5%")
        expect(page.locator(".spots .counts")).to_contain_text("Small21")
        expect(page.locator(".nuclei .leaflet-tile-loaded").last).to_be_visible()
        assert len(api.ok("GET", f"{slide}/spots/9/0_0.json")["large"]) == 3
        assert api.send("GET", f"{slide}/stripes").status == 404
        assert api.send("POST", f"{slide}/tiles").status == 404
        page.close()
