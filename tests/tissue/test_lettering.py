import numpy as np
import pytest
from PIL import Image

from lobule import analyse_slide, find_cells, open_slide
from lobule.tissue.lettering import find_lettering
from lobule.tissue.tissue import find_tissue
from tests.lettering_kit import lettered
from tests.slide_kit import GLASS, save, stroma

STYLES = [
    ("black", None),
    ("white", None),
    ("red", None),
    ("yellow", None),
    ("lime", None),
    ("blue", None),
    ("magenta", None),
    ("black", "white"),
    ("white", "black"),
    ("white", "purple"),
]


def found_in(path):
    with open_slide(path) as slide:
        return find_lettering(slide)


@pytest.mark.parametrize(("colour", "box"), STYLES)
@pytest.mark.parametrize("suffix", [".png", ".jpg"])
def test_a_caption_and_its_bar_are_found_over_tissue(tmp_path, carcinoma, colour, box, suffix):
    rgb, drawn = lettered(carcinoma, colour, box, bar="ticks" if box else "solid")
    found = found_in(save(tmp_path / f"a{suffix}", rgb, quality=90, compress_level=1))
    assert found[drawn].mean() > 0.98 and found.mean() < 0.02


def test_a_panels_letter_is_found(tmp_path, carcinoma):
    rgb, drawn = lettered(carcinoma, "black", size=90, at=(0.02, 0.02), text="A", bar=None)
    assert found_in(save(tmp_path / "a.jpg", rgb))[drawn].all()


def test_real_tissue_has_none(shared):
    for folder in ("fields/ucsb", "cells/m2c/train", "cells/tnbc"):
        paths = [path for path in (shared / "images" / folder).rglob("*g") if path.is_file()]
        paths = sorted(path for path in paths if "mask" not in path.name)
        assert paths and not [path for path in paths[::2] if found_in(path) is not None]


@pytest.mark.parametrize(("colour", "box"), [("magenta", None), ("white", "purple")])
@pytest.mark.parametrize("mpp", [1, 4])
def test_lettering_on_glass_is_no_tissue(tmp_path, colour, box, mpp):
    glass = np.full((900, 1200, 3), GLASS, np.uint8)
    path = save(tmp_path / "a.jpg", lettered(glass, colour, box, 60, (0.3, 0.5))[0])
    with open_slide(path, mpp) as slide:
        dots = find_tissue(slide, 2).dots
    assert not dots.tissue.any() and not dots.ink.any()


@pytest.mark.parametrize(
    ("colour", "box"), [("black", None), ("blue", None), ("white", None), ("white", "black")]
)
def test_lettering_holds_no_nuclei(tmp_path, carcinoma, colour, box):
    field = carcinoma[:600, :600]
    rgb, drawn = lettered(field, colour, box, 26, (0.1, 0.4), "S24-0086 100 µm", font="Sans-Bold")
    plain, marked = (
        find_cells(save(tmp_path / "a.png", each), mpp=0.5).cells.centres.astype(int).T
        for each in (field, rgb)
    )
    assert not drawn[marked[1], marked[0]].any()
    assert 0.85 < len(marked[0]) / len(plain[0]) <= 1


@pytest.mark.parametrize("box", [None, "white", "black"])
def test_a_scale_bar_leaves_the_decision_alone(tmp_path, carcinoma, box):
    rgb = lettered(carcinoma, "red", box)[0]
    plain, marked = (
        analyse_slide(save(tmp_path / "a.bmp", each), mpp=0.5) for each in (carcinoma, rgb)
    )
    assert marked.decision == plain.decision != "cannot_assess"


def test_a_whole_slide_is_not_searched(tmp_path):
    rgb = lettered(np.full((300, 9000, 3), GLASS, np.uint8), "black", at=(0.1, 0.1))[0]
    Image.fromarray(rgb).save(tmp_path / "a.bmp")
    assert found_in(tmp_path / "a.bmp") is None


def test_a_box_that_could_hide_a_focus_counts_as_ink(tmp_path):
    rgb = lettered(stroma(1000, 800), "white", "black", 30, (0.4, 0.4))[0]
    with open_slide(save(tmp_path / "a.png", rgb), 8) as slide:
        dots = find_tissue(slide, 2).dots
    assert dots.ink.sum() * 0.032**2 == pytest.approx(1.44 * 0.61, rel=0.3)
