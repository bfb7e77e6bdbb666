import numpy as np
import pytest
from PIL import Image

from lobule.tissue.focus import focus_of
from tests.tissue.pictures import blurred


@pytest.fixture(scope="module")
def fields(shared):
    """Real tissue at 1 µm, from the laboratory with the palest."""
    paths = sorted((shared / "images/cells/tnbc").glob("*.jpg"))[::3]
    return [Image.open(path).reduce(4) for path in paths]


def sharp(pictures, mpp):
    return focus_of(np.stack([each.reduce(mpp) for each in pictures]), mpp).is_sharp


@pytest.mark.parametrize("mpp", [1, 2])
def test_real_tissue_is_in_focus_and_not_once_blurred(fields, mpp):
    assert sharp(fields, mpp).all()
    assert not sharp([Image.fromarray(blurred(np.asarray(each), 3)) for each in fields], mpp).any()


@pytest.mark.parametrize("how", [Image.NEAREST, Image.BILINEAR, Image.BICUBIC, Image.LANCZOS])
def test_enlarging_gives_no_focus(fields, how):
    assert not sharp([each.reduce(4).resize(each.size, how) for each in fields], 2).any()


def test_glass_shows_nothing_and_no_tiles_give_no_answers():
    glass = np.random.default_rng(0).normal(240, 1, (3, 100, 100, 3)).astype(np.uint8)
    assert not focus_of(glass, 2).is_sharp.any()
    assert focus_of(glass[:0], 2).is_sharp.shape == (0,)
