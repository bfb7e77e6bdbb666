import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lobule.core.errors import InputError
from lobule.training.labels import tumour_classes
from lobule.training.patches import choose_geometry, load_patches
from lobule.training.sources import find_source, is_manifest
from lobule.training.splitting import only, read_roles, split_patients
from tests.training.drawing import public_set, save, tissue

RANDOM = np.random.default_rng(0)


def pictures(folder, *names, side=16):
    for name in names:
        save(folder / name, tissue("0", side, side, RANDOM))
    return folder


def owners(source):
    return sorted((item.patient, item.label) for item in source.items)


def test_the_public_downloads_second_copy_is_left_out(tmp_path):
    once = find_source(public_set(tmp_path / "set", 2, 2))
    shutil.copytree(public_set(tmp_path / "copy", 2, 2), tmp_path / "set/IDC_regular_ps50_idx5")
    twice = find_source(tmp_path / "set")
    assert twice.items == once.items
    assert "8 second copies" in twice.notes[0]


@pytest.mark.parametrize(
    "names", [("ann/tumor/a.png", "bea/normal/b.PNG"), ("tumor/ann/a.png", "normal/bea/b.jpg")]
)
def test_patient_and_class_folders_nest_either_way(tmp_path, names):
    pictures(tmp_path, *names, ".hidden/0/c.png", "__MACOSX/0/d.png")
    assert owners(find_source(tmp_path)) == [("ann", "tumor"), ("bea", "normal")]


@pytest.mark.parametrize("names", [("0/a.png", "1/b.png"), ("train/0/a.png", "test/1/b.png")])
def test_pictures_without_patients_are_refused_until_declared_independent(tmp_path, names):
    with pytest.raises(InputError, match="--independent"):
        find_source(pictures(tmp_path, *names))
    assert len({item.patient for item in find_source(tmp_path, independent=True).items}) == 2


@pytest.mark.parametrize(
    "text",
    [
        "path,label,patient\nx/a.png,1,007\nx/b.png,0,P2\n",
        "\ufeffOurs\r\n\r\nPatient ID;File;Class\r\n007;x\\a.png;1,0\r\n\r\np2;x\\b.png;0,0\r\n",
    ],
)
def test_a_manifest_reads_the_same_however_it_was_saved(tmp_path, text):
    (tmp_path / "list.csv").write_bytes(text.encode())
    assert is_manifest(tmp_path / "list.csv")
    source = find_source(tmp_path / "list.csv")
    assert [item.file for item in source.items] == ["x/a.png", "x/b.png"]
    assert owners(source) == [("007", "1"), ("P2", "0")]


def test_a_picture_listed_under_two_labels_is_refused(tmp_path):
    (tmp_path / "list.csv").write_text("path,label,patient\na.png,1,x\na.png,0,x\n")
    with pytest.raises(InputError, match=r"line 3: a\.png is listed twice"):
        find_source(tmp_path / "list.csv")


@pytest.mark.parametrize("classes", [("1", "2"), ("0", "1", "2"), ("a", "b")])
def test_the_tumour_class_is_never_guessed(classes):
    with pytest.raises(InputError, match="--tumour"):
        tumour_classes(classes)
    assert tumour_classes(classes, [classes[1].upper()]) == (classes[1],)


def test_a_corrupt_picture_is_named_and_skipped_and_an_edge_patch_kept(tmp_path):
    folder = public_set(tmp_path / "set", 2, 3)
    (folder / "100/0/100_idx5_x1_y1_class0.png").write_bytes(b"\x89PNG broken")
    save(folder / "100/1/100_idx5_x9_y9_class1.png", tissue("1", 32, 3, RANDOM))
    source = find_source(folder)
    with load_patches(source, choose_geometry(source, None), tmp_path) as patches:
        assert patches.tiles.take(np.arange(len(patches.labels))).shape == (12, 32, 32, 3)
    assert [note.split(":")[0] for note in patches.notes] == [
        "Skipped 100/0/100_idx5_x1_y1_class0.png"
    ]


def test_pictures_are_brought_to_the_models_scale_or_the_scale_is_asked_for(tmp_path):
    source = find_source(pictures(tmp_path, "p/0/a.png", side=200))
    with pytest.raises(InputError, match="--mpp"):
        choose_geometry(source, None, 50, 8)
    with pytest.raises(InputError, match="less than half"):
        choose_geometry(source, 0.5, 50, 8)
    with load_patches(source, choose_geometry(source, 4, 50, 8), tmp_path) as patches:
        assert patches.pictures.tolist() == [0, 0, 0, 0]


@pytest.fixture(scope="module")
def patches(tmp_path_factory):
    folder = tmp_path_factory.mktemp("split")
    source = find_source(public_set(folder, 9, 2, 8))
    with load_patches(source, choose_geometry(source, None), folder) as loaded:
        yield loaded


@given(seed=st.integers(0, 2**32))
def test_no_patient_is_in_two_parts_and_none_is_lost(patches, seed):
    parts = vars(split_patients(patches, None, seed)).values()
    assert sorted(np.concatenate(list(parts))) == list(range(len(patches.labels)))
    assert sum(len(set(patches.patients[part])) for part in parts) == 9
    assert all(set(patches.labels[part]) == {0, 1} for part in parts)


def test_the_public_splits_keep_the_complete_patient_out(shared):
    roles = read_roles(shared / "images/idc-splits.csv")
    source = only(find_source(shared / "images/idc"), roles, "train", "validation")
    patients = {item.patient for item in source.items}
    assert len(patients) == 82 + 29 + 91
    assert "14082" not in patients
