from pathlib import Path

import pytest

from lobule.cohort.inputs import list_entries
from tests.cohort.kit import pictures, summary


def test_columns_carry_through_as_text_and_a_row_may_give_its_scale(run_map, tmp_path, out):
    pictures(tmp_path / "slides", "a", "b")
    manifest = tmp_path / "list.csv"
    manifest.write_text(
        "patient,path,mpp,decision\n007,slides/a.png,4,=1+1\n008,slides/b.png,,\n"
        "009,gone.svs,,x\n010,slides/a.png,4,again\n"
    )
    assert run_map(manifest, "--workers", 1).code == 1
    shown = ("patient", "folder", "tissue_area_mm2", "decision", "manifest_decision")
    assert [tuple(row[name] for name in shown) for row in summary(out)] == [
        ("007", "a", "0.16", "suspicious", "'=1+1"),
        ("008", "b", "0.6464", "not_suspicious", ""),
        ("009", "", "", "cannot_assess", "x"),
        ("010", "a", "0.16", "suspicious", "again"),
    ]
    ran = run_map(out / "summary.csv")
    assert ran.code == 2 and "is the input" in ran.err


@pytest.mark.parametrize(
    "content",
    [
        b"slide,file,mpp\nS1,x/a b.svs,0.5\nS2,c.svs,0.25\n",
        b"Our cohort\r\n\r\nslide;File Name;mpp\r\nS1;x\\a b.svs;0,5\r\n;;\r\nS2;c.svs;0,25\r\n",
        "slide\tscan\tmpp\nS1\tx/a b.svs\t0.5\nS2\tc.svs\t0.25\n".encode("utf-16"),
    ],
)
def test_a_manifest_reads_the_same_however_it_was_saved(tmp_path, content):
    (tmp_path / "m.CSV").write_bytes(content)
    entries, _ = list_entries([tmp_path / "m.CSV"])
    assert [(e.path.relative_to(tmp_path), e.mpp, e.columns["slide"]) for e in entries] == [
        (Path("x/a b.svs"), 0.5, "S1"),
        (Path("c.svs"), 0.25, "S2"),
    ]


@pytest.mark.parametrize("header", ["", "path\n"])
def test_a_plain_list_loses_no_slide(tmp_path, header):
    names = ["a 1.svs", "b 2.svs", "c 3.svs"]
    (tmp_path / "m.txt").write_text(header + "\n".join(names))
    entries, _ = list_entries([tmp_path / "m.txt"])
    assert [entry.path.name for entry in entries] == names


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("age,grade\n50,2\n", "name the column"),
        ("path,age\na.svs,50\n,60\nb.svs,70\n", "line 3"),
        ("path,mpp\na.svs,0.5\nb.svs,forty\n", "line 3"),
        ("path,mpp\na.svs,0.5\na.svs,0.25\n", "listed twice"),
        ("path,pixels per micron\na.svs,4\n", "in microns per pixel"),
        ("path\n" + "a.svs\n" * 100_001, "100,000"),
    ],
    ids=range(6),
)
def test_a_bad_manifest_is_one_line_before_any_work(run_map, tmp_path, out, content, cause):
    (tmp_path / "m.csv").write_text(content)
    ran = run_map(tmp_path / "m.csv")
    assert ran.code == 2 and ran.err.count("\n") == 1 and cause in ran.err and not out.exists()


@pytest.mark.parametrize(
    ("heading", "mpp"),
    [
        *((h, 0.5) for h in ("MPP (µm/px)", "microns per pixel", "um_per_px", "Resolution [um]")),
        *((h, 0.5) for h in ("mpp_x", "Scale (µm/pixel)", "pixel size", "slide_mpp")),
        *((h, 0.5) for h in ("openslide.mpp-x", "aperio.MPP", "base_mpp", "mpp value")),
        *(
            (h, None)
            for h in ("target_mpp", "resolution", "tumour size (mm)", "x", "thickness (µm)")
        ),
    ],
)
def test_a_scale_is_known_by_its_heading(tmp_path, heading, mpp):
    (tmp_path / "m.csv").write_text(f"path,{heading}\na.svs,0.5\n", encoding="utf-8")
    assert list_entries([tmp_path / "m.csv"])[0][0].mpp == mpp
