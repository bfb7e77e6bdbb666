import shutil

import numpy as np
import pytest

from lobule import evaluate_patches
from lobule.datasets.splits import read_roles
from lobule.training.fingerprints import of_tiles
from tests.slide_kit import mass, save


def is_pointed_out(folder, **options):
    return "trained or calibrated" in str(
        evaluate_patches(folder, independent=True, **options).notes
    )


@pytest.mark.parametrize("role", ["train", "validation", "test"])
def test_the_shipped_model_knows_the_public_patients_who_made_it(shared, tmp_path, role):
    roles = read_roles(shared / "images/idc-splits.csv")
    patient = next(name for name in roles if roles[name] == role)
    (tmp_path / "renamed/0").mkdir(parents=True)
    shutil.copy(max(shared.glob(f"images/idc/{patient}/0/*")), tmp_path / "renamed/0/a.png")
    save(tmp_path / f"unseen/{patient}_idx5_x1_y1_class1.png", mass(50, 50))
    assert is_pointed_out(tmp_path / "renamed") == (role != "test")
    assert is_pointed_out(tmp_path / "unseen") == (role != "test")


def test_a_field_that_trained_only_the_close_look_is_known_at_any_scale(shared, tmp_path):
    for part in ("train", "test"):
        (tmp_path / part / "tumor").mkdir(parents=True)
        shutil.copy(max(shared.glob(f"images/cells/m2c/{part}/*.jpg")), tmp_path / part / "tumor")
        assert is_pointed_out(tmp_path / part, mpp=0.55) == (part == "train")


def test_a_blank_patch_is_nobodys():
    assert not of_tiles(np.full((1, 50, 50, 3), (240, 238, 242), np.uint8))
    assert of_tiles(mass(50, 50)[None])
