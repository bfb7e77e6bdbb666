import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from lobule.core.errors import InputError
from lobule.datasets.manifest import is_manifest
from lobule.datasets.splits import read_roles, split_patients
from lobule.training.patches import choose_geometry, find_pictures, load_patches
from tests.training.drawing import public_set, save, tissue

RANDOM = np.random.default_rng(0)


def pictures(folder, *names, side=16):
    for name in names:
        save(folder / name, tissue("0", side, side, RANDOM))
    return folder


def owners(source):
    return sorted((item.patient, item.label) for item in source.items)


def test_the_public_downloads_second_copy_is_left_out(tmp_path):
    once = find_pictures(public_set(tmp_path / "set", 2, 2))
    shutil.copytree(public_set(tmp_path / "copy", 2, 2), tmp_path / "set/IDC_regular_ps50_idx5")
    twice = find_pictures(tmp_path / "set")
    assert twice.items == once.items
    assert "8 second copies" in twice.notes[0]


@pytest.mark.parametrize(
    "names", [("ann/tumor/a.png", "bea/normal/b.PNG"), ("tumor/ann/a.png", "normal/bea/b.jpg")]
)
def test_patient_and_class_folders_nest_either_way(tmp_path, names):
    pictures(tmp_path, *names, ".hidden/0/c.png", "__MACOSX/0/d.png")
    assert owners(find_pictures(tmp_path)) == [("ann", "tumor"), ("bea", "normal")]


@pytest.mark.parametrize("names", [("0/a.png", "1/b.png"), ("train/0/a.png", "test/1/b.png")])
def test_pictures_without_patients_are_refused_until_declared_independent(tmp_path, names):
    with pytest.raises(InputError, match="--independent"):
        find_pictures(pictures(tmp_path, *names))
    assert len({item.patient for item in find_pictures(tmp_path, independent=True).items}) == 2


@pytest.mark.parametrize(
    "text",
    [
        "path,label,patient\nx/a.png,1,007\nx/b.png,0,P2\n",
        "path,Truth,patient\nx/a.png,1,007\nx/b.png,0,P2\n",
        "\ufeffOurs\r\n\r\nPatient ID;File;Class\r\n007;x\\a.png;1,0\r\n\r\np2;x\\b.png;0,0\r\n",
    ],
)
def test_a_manifest_reads_the_same_however_it_was_saved(tmp_path, text):
    (tmp_path / "list.csv").write_bytes(text.encode())
    assert is_manifest(tmp_path / "list.csv")
    source = find_pictures(tmp_path / "list.csv")
    assert [item.file for item in source.items] == ["x/a.png", "x/b.png"]
    assert owners(source) == [("007", "1"), ("P2", "0")]


MEASURED = "radius,texture,area,symmetry,concavity"


@pytest.mark.parametrize(
    ("header", "row", "on_disk", "expected"),
    [
        (f"image,{MEASURED},diagnosis", "a.png,1.5,2,3,4,5,M", True, False),
        ("image,radius,diagnosis", "a.png,1.5,M", False, False),
        ("image_path,age,x,y,label,patient", "a.png,61,1,51,1,7", True, True),
        ("path,label,patient", "a.png,1,7", False, True),
        ("radius,diagnosis,comment", "1.5,M,see a.png for it", True, False),
    ],
)
def test_measurements_that_name_their_pictures_stay_a_table(
    tmp_path, header, row, on_disk, expected
):
    pictures(tmp_path, *["a.png"] * on_disk)
    (tmp_path / "list.csv").write_text(f"{header}\n{row}\n{row}\n")
    assert is_manifest(tmp_path / "list.csv") == expected


@pytest.mark.parametrize(
    ("row", "cause"),
    [("b.png,NA,y", "no label"), ("b.png,0,?", "no patient"), ("./a.png,1,y", "listed twice")],
)
def test_a_gap_in_a_manifest_is_no_class_and_no_patient(tmp_path, row, cause):
    (tmp_path / "list.csv").write_text(f"path,label,patient\na.png,1,x\n{row}\n")
    with pytest.raises(InputError, match=cause):
        find_pictures(tmp_path / "list.csv")


def test_a_patient_is_one_patient_however_spelt(tmp_path):
    folder = pictures(
        tmp_path / "set", "tumor/P2/a.png", "normal/p2/b.png", "tumor/007/c.png", "tumor/x/d.png"
    )
    (tmp_path / "splits.csv").write_text("patient,split\n7,test\nP2,test\n")
    source = find_pictures(folder).only(read_roles(tmp_path / "splits.csv"), "test")
    assert owners(source) == [("007", "tumor"), ("p2", "normal"), ("p2", "tumor")]
    assert source.notes == ("1 patient(s) in no split were left out, such as x.",)


def test_a_patients_slides_stay_together_through_subfolders(tmp_path):
    for name in ("all/ann/block 1/a", "all/ann/block 2/b", "all/bea/block 1/c"):
        pictures(tmp_path, f"{name}.tif")
        (tmp_path / f"{name}.geojson").touch()
    assert [item.patient for item in find_pictures(tmp_path).items] == ["ann", "ann", "bea"]


def test_earlier_results_inside_the_folder_are_not_data(tmp_path):
    pictures(tmp_path, "0/a.png", "1/b.png", "scores/roc.png", "maps/a/overlay.png")
    for name in ("scores/predictions.csv", "scores/scores.json", "maps/a/result.json"):
        (tmp_path / name).touch()
    (tmp_path / "maps/a/regions.geojson").touch()
    assert [item.file for item in find_pictures(tmp_path, True).items] == ["0/a.png", "1/b.png"]


def test_public_patches_out_of_their_class_folders_keep_their_labels(tmp_path):
    pictures(tmp_path, "flat/7_idx5_x1_y1_class1.png", "by patient/8/8_idx5_x1_y1_class0.png")
    pictures(tmp_path, "relabelled/fat/9_idx5_x1_y1_class0.png")
    found = [
        owners(find_pictures(tmp_path / name)) for name in ("flat", "by patient", "relabelled")
    ]
    assert found == [[("7", "1")], [("8", "0")], [("9", "fat")]]


def test_a_picture_listed_under_two_labels_is_refused(tmp_path):
    (tmp_path / "list.csv").write_text("path,label,patient\na.png,1,x\na.png,0,x\n")
    with pytest.raises(InputError, match=r"line 3: a\.png is listed twice"):
        find_pictures(tmp_path / "list.csv")


def test_a_corrupt_picture_is_named_and_skipped_and_an_edge_patch_kept(tmp_path):
    folder = public_set(tmp_path / "set", 2, 3)
    (folder / "100/0/100_idx5_x1_y1_class0.png").write_bytes(b"\x89PNG broken")
    save(folder / "100/1/100_idx5_x9_y9_class1.png", tissue("1", 32, 3, RANDOM))
    source = find_pictures(folder)
    with load_patches(source, choose_geometry(source, None), tmp_path) as patches:
        assert patches.tiles.take(np.arange(len(patches.labels))).shape == (12, 32, 32, 3)
    assert [note.split(":")[0] for note in patches.notes] == [
        "Skipped 100/0/100_idx5_x1_y1_class0.png"
    ]


def test_pictures_are_brought_to_the_models_scale_or_the_scale_is_asked_for(tmp_path):
    source = find_pictures(pictures(tmp_path, "p/0/a.png", side=200))
    with pytest.raises(InputError, match="--mpp"):
        choose_geometry(source, None, 50, 8)
    with pytest.raises(InputError, match="less than half"):
        choose_geometry(source, 0.5, 50, 8)
    with load_patches(source, choose_geometry(source, 4, 50, 8), tmp_path) as patches:
        assert patches.pictures.tolist() == [0, 0, 0, 0]


def test_a_scale_that_the_pictures_state_is_not_overruled_by_their_size(tmp_path):
    (tmp_path / "p/0").mkdir(parents=True)
    Image.new("RGB", (50, 50), "pink").save(tmp_path / "p/0/a.png", dpi=(6350, 6350))
    geometry = choose_geometry(find_pictures(tmp_path), None, 50, 8)
    assert (geometry.picture_mpp, geometry.notes) == (None, ())
    assert choose_geometry(find_pictures(tmp_path), None).mpp == 4


def tiles_per_picture(manifest, mpp):
    source = find_pictures(manifest)
    with load_patches(source, choose_geometry(source, mpp, 16, 8), manifest.parent) as patches:
        return np.bincount(patches.pictures).tolist(), patches


@pytest.mark.parametrize(
    "heading", ["mpp", "mpp (µm/px)", "Microns per pixel", "um_per_px", "Pixel size [μm]"]
)
def test_each_picture_of_a_manifest_has_its_own_scale_and_source(tmp_path, heading):
    pictures(tmp_path, "a.png", "b.png", "c.png", side=64)
    rows = "a.png,0,p,2,north\nb.png,1,q,4,south\nc.png,1,r,,north\n"
    (tmp_path / "m.csv").write_text(f"path,label,patient,{heading},source\n{rows}")
    counts, patches = tiles_per_picture(tmp_path / "m.csv", 8)
    assert counts == [1, 4, 16]
    assert patches.source_names == ("north", "south")
    assert np.bincount(patches.sources).tolist() == [17, 4]
    with pytest.raises(InputError, match="--mpp"):
        tiles_per_picture(tmp_path / "m.csv", None)


@pytest.mark.parametrize(
    ("rows", "counts", "read_at"), [("a.png,0,p\nb.png,1,q", [1, 16], 2), ("a.png,0,p", [16], 8)]
)
def test_a_runs_scale_replaces_a_stated_one_only_if_no_file_needs_it(
    tmp_path, rows, counts, read_at
):
    Image.new("RGB", (64, 64), "pink").save(tmp_path / "a.png", dpi=(12700, 12700))
    pictures(tmp_path, "b.png", side=64)
    (tmp_path / "m.csv").write_text(f"path,label,patient\n{rows}\n")
    found, patches = tiles_per_picture(tmp_path / "m.csv", 8)
    assert found == counts
    assert f"a.png states 2 µm per pixel, not 8, and was read at {read_at}." in patches.notes[0]


def test_renamed_patches_in_the_public_layout_are_at_its_scale_and_it_is_said(tmp_path):
    geometry = choose_geometry(find_pictures(pictures(tmp_path, "p/0/a.png", side=50)), None)
    assert geometry.mpp == 8 and "--mpp" in geometry.notes[0]


@pytest.mark.parametrize(
    "asked", [(8, 0, None), (8, -5, None), (8, None, 0), (8, None, np.nan), (100, None, 0.05)]
)
def test_impossible_tiles_and_scales_are_refused(tmp_path, asked):
    with pytest.raises(InputError):
        choose_geometry(find_pictures(pictures(tmp_path, "p/0/a.png")), *asked)


def test_with_many_classes_every_part_still_has_tumour(tmp_path):
    names = [f"p{n}/{label}/a.png" for n in range(9) for label in ("fat", "stroma")]
    source = find_pictures(pictures(tmp_path, *names, *(f"p{n}/tumor/a.png" for n in range(4))))
    with load_patches(source, choose_geometry(source, 8), tmp_path) as loaded:
        for seed in range(10):
            parts = vars(
                split_patients(loaded.labels, loaded.patients, seed=seed, sides=loaded.labels == 2)
            ).values()
            assert all(2 in loaded.labels[part] for part in parts)


@pytest.fixture(scope="module")
def patches(tmp_path_factory):
    folder = tmp_path_factory.mktemp("split")
    source = find_pictures(public_set(folder, 9, 2, 8))
    with load_patches(source, choose_geometry(source, None), folder) as loaded:
        yield loaded


@given(seed=st.integers(0, 2**32))
def test_no_patient_is_in_two_parts_and_none_is_lost(patches, seed):
    parts = vars(split_patients(patches.labels, patches.patients, seed=seed)).values()
    assert sorted(np.concatenate(list(parts))) == list(range(len(patches.labels)))
    assert sum(len(set(patches.patients[part])) for part in parts) == 9
    assert all(set(patches.labels[part]) == {0, 1} for part in parts)


def test_the_public_splits_keep_the_complete_patient_out(shared):
    roles = read_roles(shared / "images/idc-splits.csv")
    source = find_pictures(shared / "images/idc").only(roles, "train", "validation")
    patients = {item.patient for item in source.items}
    assert len(patients) == 82 + 29 + 91
    assert "14082" not in patients
