"""Every documented function that takes a file says that it is missing, as a `LobuleError`."""

import pytest
from PIL import Image

import lobule
from lobule.clinical import calculate_table
from lobule.core.errors import MissingFileError
from lobule.cytology.columns.wisconsin import WBC

CALLS = {
    "open_slide": lambda at: lobule.open_slide(at / "gone.svs"),
    "analyse_slide": lambda at: lobule.analyse_slide(at / "gone.svs"),
    "analyse_slide, mask": lambda at: lobule.analyse_slide(
        at / "a.png", mpp=8, mask=at / "gone.png"
    ),
    "analyse_slide, model": lambda at: lobule.analyse_slide(at / "a.png", model=at / "gone.onnx"),
    "map_slides, manifest": lambda at: lobule.map_slides([at / "gone.csv"], at / "out"),
    "train": lambda at: lobule.train(at / "gone", at / "out"),
    "evaluate_patches": lambda at: lobule.evaluate_patches(at / "gone"),
    "evaluate_patches, splits": lambda at: lobule.evaluate_patches(
        at / "patches", splits=at / "gone.csv"
    ),
    "read_table": lambda at: lobule.read_table(at / "gone.csv"),
    "classify": lambda at: lobule.classify(at / "gone.csv"),
    "classify, model": lambda at: lobule.classify(dict.fromkeys(WBC.features, 1), at / "gone.json"),
    "fit": lambda at: lobule.fit(at / "gone.csv"),
    "cluster": lambda at: lobule.cluster(at / "gone.csv"),
    "evaluate_table": lambda at: lobule.evaluate_table(at / "gone.csv"),
    "reproduce": lambda at: lobule.reproduce("apc", at / "gone.csv"),
    "reproduce, weights": lambda at: lobule.reproduce("densenet", at, weights=at / "gone"),
    "calculate_table": lambda at: calculate_table("stage", at / "gone.csv"),
    "Cases.attach": lambda at: with_cases(lambda c: c.attach(c.add(name="A"), at / "gone.svs")),
    "Cases.attach, table": lambda at: with_cases(
        lambda c: c.attach(c.add(name="A"), at / "gone.csv")
    ),
    "Cases.import_": lambda at: with_cases(lambda c: c.import_(at / "gone.zip")),
}


def with_cases(action):
    with lobule.open_cases() as cases:
        action(cases)


@pytest.mark.parametrize("call", CALLS)
def test_a_missing_file_is_named(tmp_path, call):
    for name in ("a.png", "patches/p1/0/a.png", "patches/p1/1/b.png"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (64, 64), "pink").save(tmp_path / name)
    with pytest.raises(MissingFileError, match="gone"):
        CALLS[call](tmp_path)
