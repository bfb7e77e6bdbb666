"""The shipped networks still do what their card says, on labelled tissue."""

import csv

import numpy as np
import pytest
from PIL import Image
from sklearn.metrics import roc_auc_score

from benchmarks.outside_scores import dice, pasted_patient
from lobule import analyse_slide
from lobule.inference.model import SHIPPED_MODEL, load_model
from tests.slide_kit import save
from tests.tissue.pictures import from_centre


@pytest.fixture(scope="module")
def validation(shared):
    """Every whole patch of the validation patients, and whether it is tumour."""
    with (shared / "images/idc-splits.csv").open() as file:
        patients = [row["patient"] for row in csv.DictReader(file) if row["split"] == "val"]
    paths = [p for name in patients for p in sorted(shared.glob(f"images/idc/{name}/*/*.png"))]
    pairs = [(np.asarray(Image.open(p).convert("RGB")), p.parent.name == "1") for p in paths]
    return [
        np.array(each)
        for each in zip(*(p for p in pairs if p[0].shape == (50, 50, 3)), strict=True)
    ]


@pytest.mark.parametrize("precision", ["full", "auto"])
def test_the_first_look_keeps_its_accuracy_on_the_validation_patients(validation, precision):
    tiles, is_tumour = validation
    model = load_model().at_precision(precision)
    tumour = model.tumour_probability(model.predict(tiles))
    called = tumour >= model.card.threshold
    assert len(tiles) > 2900 and roc_auc_score(is_tumour, tumour) > 0.95
    assert called[is_tumour].mean() > 0.83 and called[~is_tumour].mean() < 0.12


def test_the_first_look_outlines_a_patient_that_it_never_met(shared):
    assert dice(shared / "images/idc/14082") > 0.87


@pytest.mark.parametrize("precision", ["full", "auto"])
def test_the_close_look_keeps_its_accuracy(shared, precision):
    """It learned from the UCSB fields, so they show only that it is intact. The others are new."""
    close = load_model().close_look.at_precision(precision)

    def tumour(pattern, mpp):
        tiles = []
        for path in sorted(shared.glob(pattern)):
            field = Image.open(path).convert("RGB")
            small = np.asarray(field.resize([round(side * mpp / 2) for side in field.size]))
            tiles.append(np.pad(small, ((0, 96), (0, 96), (0, 0)), "symmetric")[:96, :96])
        return close.tumour_probability(close.predict(np.array(tiles)))

    benign, malignant = (
        tumour(f"images/fields/ucsb/*/{k}/*", 0.4) for k in ("benign", "malignant")
    )
    unseen = tumour("images/cells/m2c/test/*.jpg", 0.5)
    for carcinoma, least in ((malignant, 0.95), (unseen, 0.9)):
        truth = [False] * len(benign) + [True] * len(carcinoma)
        assert roc_auc_score(truth, [*benign, *carcinoma]) > least


def test_both_looks_clear_benign_fields_and_flag_malignant_ones(shared):
    model, flagged = load_model(), {}
    for kind in ("benign", "malignant"):
        paths = sorted(shared.glob(f"images/fields/ucsb/*/{kind}/*"))[::2]
        results = [analyse_slide(path, mpp=0.4, model=model) for path in paths]
        assert {result.finds for result in results} == {"carcinoma"}
        assert sum("close" in result.looks for result in results) >= len(paths) - 1
        flagged[kind] = np.mean([result.decision == "suspicious" for result in results])
    assert flagged["benign"] < 0.2 and flagged["malignant"] > 0.75


@pytest.mark.parametrize(("fields", "mpp"), [("tnbc/*.jpg", 0.25), ("m2c/train/*.jpg", 0.5)])
def test_high_power_fields_get_an_answer_from_the_close_look(shared, fields, mpp):
    model, paths = load_model(), sorted(shared.glob(f"images/cells/{fields}"))[:40]
    looks = [analyse_slide(path, mpp=mpp, model=model).looks for path in paths]
    assert len(looks) == 40 and looks.count(("first", "close")) >= 36


@pytest.mark.parametrize(
    ("file", "scale", "tissue_mm2", "extent_mm"),
    [
        # A circle of 0.083 mm², less the soft rim of the field stop.
        ("eyepiece-60x.jpg", {"objective": 60, "field_number": 20}, 0.079, 0.33),
        ("fragments.jpg", {"mpp": 1.011}, 0.59, 0.25),
        ("microarray.jpg", {"mpp": 1.011}, 1.13, 0.6),
    ],
)
def test_small_pieces_of_carcinoma_are_found_and_measured(
    shared, file, scale, tissue_mm2, extent_mm
):
    """The looks learned from this biopsy, so this tests the shapes and not the diagnosis."""
    result = analyse_slide(shared / "faults" / file, **scale)
    assert result.decision == "suspicious"
    assert result.tissue_area_mm2 == pytest.approx(tissue_mm2, rel=0.06)
    assert result.largest_extent_mm == pytest.approx(extent_mm, rel=0.08)


def test_collagen_is_not_flagged(shared):
    result = analyse_slide(shared / "faults/collagen.jpg", mpp=1.011)
    assert (result.decision, result.regions) == ("not_suspicious", ())


def test_the_answer_for_a_piece_does_not_depend_on_its_surround(carcinoma, tmp_path):
    disc = (from_centre(carcinoma.shape) < 330)[..., None]
    pictures = [np.where(disc, carcinoma, np.uint8(around)) for around in (8, 228, 243, 255)]
    pictures.append(carcinoma[380:964, 380:964])
    scores = [analyse_slide(save(tmp_path / "a.bmp", one), mpp=0.5).score for one in pictures]
    assert min(scores) >= 0.5 and np.ptp(scores) < 0.15


def test_the_extent_holds_under_jpeg_and_a_shift(shared, tmp_path):
    slide = pasted_patient(shared / "images/idc/14082")[0]
    slide.save(tmp_path / "a.bmp")
    slide.save(tmp_path / "b.jpg", quality=75)
    slide.crop((3, 5, *slide.size)).save(tmp_path / "c.bmp")
    usual, *others = (analyse_slide(p, mpp=8).largest_extent_mm for p in sorted(tmp_path.iterdir()))
    assert others == pytest.approx([usual, usual], rel=0.05)


def test_pen_over_a_focus_is_never_cleared(shared):
    assert analyse_slide(shared / "faults/pen-over-tumour.png", mpp=8).decision != "not_suspicious"


def test_the_networks_weigh_under_25_megabytes():
    networks = list(SHIPPED_MODEL.parent.glob("*-look/model.*"))
    assert len(networks) == 4 and sum(path.stat().st_size for path in networks) < 25e6
