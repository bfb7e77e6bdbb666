import pytest

from lobule import InputError, evaluate_results
from lobule.datasets.manifest import LABEL_NAMES, is_manifest, read_manifest
from tests.validation.kit import slide, write_rows


def manifest(folder, text, *slides):
    for name in slides:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    (folder / "m.csv").write_text(text)
    return folder / "m.csv"


@pytest.mark.parametrize(
    "text",
    [
        "case_id,slide_id,label\np1,test_001,Tumor\np2,TEST_002.x,Normal\n",
        "test_001,Tumor,IDC,Macro\ntest_002.x,Normal,DCIS,None\n",
        "Macro,IDC,Tumor,test_001\nNone,DCIS,Normal,test_002.x\n",
        "images/test_001.tif,Tumor\nimages/test_002.x.ome.tiff,Normal\n",
        "Our study\n\n1;images\\test_001;Tumor\n2;images\\test_002.x;Normal\n",
        "Scan,Diagnosis\ntest_001,Tumor\ntest_002.x,Normal\n",
    ],
)
def test_a_studys_table_needs_no_header_and_no_suffixes(tmp_path, text):
    slides = ["images/test_001.tif", "images/test_002.x.ome.tiff"]
    path = manifest(tmp_path, text, *slides, "images/test_001.xml", "images/old/test_001.png")
    found = read_manifest(path)
    assert is_manifest(path) and found.files == slides
    assert found.column(*LABEL_NAMES) == ["Tumor", "Normal"]


def test_a_first_row_whose_slide_is_missing_is_still_no_header(tmp_path):
    path = manifest(tmp_path, "gone,Tumor\na,Normal\nb,Tumor\n", "a.svs", "b.svs")
    assert read_manifest(path).files == ["gone", "a.svs", "b.svs"]


def test_a_heading_that_is_also_a_label_stays_a_heading_above_file_names(tmp_path):
    path = manifest(tmp_path, "scan,tumor\na.svs,tumor\nb.svs,normal\n")
    assert read_manifest(path).files == ["a.svs", "b.svs"]


def test_of_two_columns_of_codes_neither_is_taken_for_the_labels(tmp_path):
    assert read_manifest(manifest(tmp_path, "a.svs,1\nb.svs,0\n")).column("label") == ["1", "0"]
    found = read_manifest(manifest(tmp_path, "a.svs,1,0\nb.svs,0,0\n"))
    assert found.files == ["a.svs", "b.svs"] and found.column("label") == [None, None]


def test_a_name_that_two_slides_have_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"line 2: HE may be a/HE\.svs or b/HE\.svs"):
        read_manifest(manifest(tmp_path, "slide_id\nHE\n", "a/HE.svs", "b/HE.svs"))


def test_a_folder_stays_a_folder_unless_it_holds_a_mirax_slides_pixels(tmp_path):
    path = manifest(tmp_path, "patient,path\n7,p7\n8,p8\n", "p7/7.svs", "p8/8.svs")
    assert read_manifest(path).files == ["p7", "p8"]
    path = manifest(tmp_path, "slide\na\n", "a.mrxs", "a/Slidedat.ini")
    assert read_manifest(path).files == ["a.mrxs"]


@pytest.mark.parametrize("first", ["", "test_000,Normal,DCIS,None\n"])
def test_the_truth_as_camelyon_publishes_it(tmp_path, first):
    rows = [slide(f"test_00{n}", 0.7, "") for n in (1, 2, 3)]
    summary = write_rows(tmp_path / "summary.csv", rows)
    (tmp_path / "reference.csv").write_text(
        f"{first}test_001,Tumor,IDC,Macro\ntest_002,Tumor,ILC,Micro\ntest_003,Normal,DCIS,None\n"
    )
    found = evaluate_results(summary, truth=tmp_path / "reference.csv")
    assert found.slides.truth.tolist() == [True, True, False]
    assert "its column 2 was taken for the labels" in str(found.notes)
