"""Learning on the page, switching models, and a learned model's classes in the viewer."""

import re
import signal

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from benchmarks.served import Client, serving
from lobule import open_cases
from lobule.learning.from_cases import diagnosed_slides, write_manifest
from tests.cases.kit import section
from tests.learning.kit import MPP, field, pictures
from tests.slide_kit import save
from tests.validation.kit import read_rows, write_rows
from tests.web.page_kit import follow, press
from tests.web.test_viewer import INKED, mapped

# This laboratory's diagnoses are not the shipped model's, so there is something to gain.
TEXTURES = {"benign": "mass", "invasive": "lobules", "normal": "stroma"}


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    folder = pictures(tmp_path_factory.mktemp("archive") / "slides", TEXTURES, each=6)
    rows = [
        {"file": path.stem, "Seen as": path.parent.name, "patient": path.stem}
        for path in folder.glob("*/*.png")
    ]
    write_rows(folder / "diagnoses.csv", rows)
    return folder


@pytest.fixture(scope="module")
def served(archive):
    with serving("--folder", archive, "--store", archive.parent / "store") as running:
        yield running


@pytest.fixture(scope="module")
def mosaic(archive):
    rgb = field("stroma", 5, 1344)
    rgb[448:, 896:], rgb[:448, :448] = field("lobules", 6, 896)[:, :448], field("mass", 7)
    return save(archive.parent / "mosaic.png", rgb)


def in_use(api):
    return next(one["key"] for one in api.ok("GET", "/models") if one["is_in_use"])


def concluded(api, path, conclusion):
    slide = api.ok("POST", "/slides", path.read_bytes(), name=path.name, mpp=MPP)
    api.ok("PATCH", f"/cases/{slide['case']}", {"conclusion": conclusion})
    return slide["case"]


def test_a_model_is_learned_compared_used_and_put_aside(visit, api, mosaic, carcinoma, tmp_path):
    signed = concluded(api, save(tmp_path / "old.png", field("mass", 1)), "atypical")
    api.analyse(signed)
    api.ok("POST", f"/cases/{signed}/signatures", {})
    report = api.ok("GET", f"/cases/{signed}/report", format="html")

    page = visit("/")
    follow(page, "Learn from my cases")
    expect(page.get_by_role("button", name="Learn from these cases")).to_be_disabled()
    press(page, "Choose a table or folder")
    page.get_by_role("button", name="diagnoses.csv").click()
    expect(page.get_by_label("Column of the diagnoses")).to_have_value("")
    page.get_by_label("Column of the diagnoses").select_option("Seen as")
    expect(page.get_by_label("invasive is tumour")).to_be_checked()
    press(page, "Learn from these slides")
    expect(page.get_by_role("alert").filter(has_text="Nothing was learned")).to_contain_text(
        "scale"
    )
    page.get_by_label("Microns per pixel").fill("2,0")
    press(page, "Learn from these slides")
    expect(page.locator("#learning")).to_have_text("1")
    first = page.locator(".model").first
    expect(first).to_contain_text("Recommended: ", timeout=600_000)
    expect(first).to_contain_text("Against the shipped model")
    assert in_use(api) == "shipped"
    press(page, "Use this model")
    press(page, "Switch")
    expect(first.locator(".badge")).to_have_text("In use")
    name = in_use(api)
    follow(page, "Curves, errors and telling tiles")
    expect(page.frame_locator("iframe").locator("body")).to_contain_text("The most telling tiles")
    api.analyse(signed)
    assert api.ok("GET", f"/cases/{signed}/report", format="html") == report

    page.goto(slide := mapped(api, mosaic, MPP))
    expect(page.locator(".class-legend td:first-child")).to_have_text(
        ["Benign", "Invasive", "Normal"]
    )
    expect(page.locator(".region .predicted").first).to_have_text("Invasive")
    expect(page.locator(".panel")).to_contain_text(f"Model: {name}")
    page.wait_for_function(f"() => ({INKED})(['.classes canvas', -1]) > 5000")
    press(page, "Heat map")
    expect(page.locator(".classes")).to_have_css("opacity", "0")
    shown = api.ok("GET", f"{slide.partition('/slides')[0]}/report", format="html").decode()
    assert "most probable class: invasive" in shown and "1: invasive" in shown

    real = np.asarray(Image.fromarray(carcinoma).reduce(4))
    page.goto(unfamiliar := mapped(api, save(tmp_path / "real.png", real), MPP))
    expect(page.locator(".finding")).to_contain_text("unlike anything that this model learned")
    expect(page.get_by_label("Threshold")).to_have_count(0)

    for at in range(8):
        texture, conclusion = (("mass", "benign"), ("lobules", "malignant"))[at % 2]
        concluded(api, save(tmp_path / f"{at}.png", field(texture, (9, at))), conclusion)
    page.goto("/learn")
    press(page, "Learn from these cases")
    expect(page.locator(".model")).to_have_count(3, timeout=600_000)
    expect(first).to_contain_text("Against the model in use")
    expect(first).to_contain_text("Not recommended: ")
    expect(first.get_by_role("button").first).to_have_text("Use it anyway")
    assert in_use(api) == name and api.send("DELETE", f"/models/{name}").status == 422
    evidence = api.ok("GET", f"/models/{api.ok('GET', '/models')[0]['key']}/page").decode()
    assert re.search(r"\w{5}-\w{5} picture 1\.png", evidence)

    page.get_by_label("The shipped model").get_by_role("button").click()
    press(page, "Switch")
    expect(page.locator(".model").last.locator(".badge")).to_have_text("In use")
    page.get_by_label(f"Delete {name}").click()
    press(page, "Delete")
    expect(page.locator(".model")).to_have_count(2)
    page.goto(slide)
    expect(page.locator(".class-legend")).to_be_visible()
    page.goto(unfamiliar)
    press(page, "Map it with the model in use")
    press(page, "Map it")
    expect(page.get_by_label("Threshold")).to_be_visible()


def test_a_learning_outlasts_the_server_and_may_only_tell_classes_apart(
    visit, archive, mosaic, tmp_path
):
    settings = "--folder", archive, "--store", tmp_path
    with serving(*settings) as served:
        api = Client(served.address)
        api.ok("POST", "/learning", {"path": "", "mpp": MPP})
        assert api.send("POST", "/learning", {"path": ""}).status == 409
        api.ok("DELETE", "/learning")
        assert not (tmp_path / "cases.db-models/work").exists()
        api.ok("POST", "/learning", {"path": "", "mpp": MPP})
        served.process.send_signal(signal.SIGKILL)
    with serving(*settings) as served:
        api, page = Client(served.address), visit("/learn", server=served, may_be_cut_off=True)
        expect(page.locator(".model").first).to_contain_text("Not recommended", timeout=600_000)
        press(page, "Use it anyway")
        expect(page.locator("dialog")).to_contain_text("will not be searched for tumour")
        press(page, "Switch")
        expect(page.locator(".model").first.locator(".badge")).to_have_text("In use")
        page.goto(slide := mapped(api, mosaic, MPP))
        expect(page.locator(".finding")).to_contain_text("does not look for tumour")
        expect(page.locator(".class-legend tbody tr")).to_have_count(3)
        expect(page.locator(".region .predicted")).to_contain_text(["Normal", "Invasive"])
        expect(page.get_by_label("Draw a missed region")).to_have_count(0)
        page.keyboard.press("n")
        expect(page.locator(".region[aria-current]")).to_contain_text("Normal")
        page.locator("a.back").click()
        expect(page.locator(".assessment")).to_contain_text("was not searched for tumour")
        case = slide.partition("/slides")[0]
        assert api.ok("GET", f"{case}/report").startswith(b"%PDF")
        assert (
            b"Probability of the class" in api.send("GET", f"{case}/report", format="fhir").content
        )
    assert not (tmp_path / "cases.db-models/work").exists()
    with open_cases(tmp_path) as cases:
        case = cases.assess(cases.add_with(mosaic, {"name": "A"}, mpp=MPP))
        assert case.attachment(1).finding.model == cases.models.chosen()


def test_no_row_of_a_table_leads_out_of_the_slide_folder(api, archive, mosaic):
    write_rows(archive / "out.csv", [{"file": "../mosaic.png", "label": "benign"}])
    reply = api.send("POST", "/learning", {"path": "out.csv"})
    assert reply.status == 422 and "outside the slide folder" in reply.json()["detail"]


def test_a_slide_of_a_cancer_is_learned_from_only_if_it_is_known_to_show_it(lab, tmp_path):
    with open_cases(tmp_path / "store") as cases:
        cancer, benign = (cases.add(name="A", conclusion=one) for one in ("malignant", "benign"))
        for at, role in enumerate((None, None, "tumour", "node")):
            cases.attach(cancer, section(tmp_path / f"cancer-{at}.svs"), role=role)
        for at in range(2):
            cases.attach(benign, section(tmp_path / f"benign-{at}.svs"), link=True)
        for case in (cancer, benign):
            cases.assess(case.id, model=lab / "model")
            cases.review(case.id, 1, {1: "accept"})
        slides, left_out = diagnosed_slides(cases)
        taken = {(one.label, one.attachment.number) for one in slides}
        assert taken == {("carcinoma", 1), ("carcinoma", 3), ("benign", 2)}
        assert list(left_out.values()) == [1, 1]
        manifest, _ = write_manifest(cases, slides, tmp_path / "work", lambda *_: None)
    rows = read_rows(manifest)
    assert len({row["patient"] for row in rows}) == 2
    [outlined] = (row["annotations"] for row in rows if row["annotations"])
    assert '"Tumor"' in (tmp_path / outlined).read_text()
