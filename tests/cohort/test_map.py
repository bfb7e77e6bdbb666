import json
import subprocess
import sys

import pytest

from lobule.cli.progress_log import progress_log
from tests.cohort.kit import decision, summary
from tests.slide_kit import mass, save, stroma


def test_a_bad_file_costs_only_itself(run_map, tmp_path, out):
    save(tmp_path / "in" / "=b.png", mass(100, 100))
    (tmp_path / "in" / "+a.svs").write_text("not a slide")
    ran = run_map(tmp_path / "in", "--json")
    assert ran.code == 1 and ran.err.count("lobule: ") == 1 and "a.svs" in ran.err
    assert ["error" in record for record in json.loads(ran.out)] == [True, False]
    rows = [(row["file"], row["decision"], row["tumour_area_mm2"]) for row in summary(out)]
    assert rows == [("'+a.svs", "cannot_assess", ""), ("'=b.png", "suspicious", "0.64")]
    names = {file.name for file in (out / "=b").iterdir()}
    assert {"overlay.png", "tiles.csv", "regions.geojson", "result.json"} < names


def test_slides_of_one_name_never_collide_within_or_between_runs(run_map, tmp_path, out):
    first = save(tmp_path / "x" / "a.png", mass(100, 100))
    second = save(tmp_path / "y" / "a.png", stroma(100, 100))
    assert run_map(first).code == run_map(second).code == 0
    folders = sorted(path for path in out.iterdir() if path.is_dir())
    assert [decision(folder) for folder in folders] == ["suspicious", "not_suspicious"]
    assert run_map(second, first).code == 0
    assert [row["folder"] for row in summary(out)] == [folders[1].name, "a"]


def test_a_file_that_has_gone_bad_loses_no_result(run_map, tmp_path, out):
    path = save(tmp_path / "a.png", mass(100, 100))
    run_map(path)
    path.write_bytes(path.read_bytes()[:500])
    ran = run_map(path)
    assert ran.code == 2 and ran.err.count("\n") == 1 and "truncated" in ran.err
    assert decision(out / "a") == summary(out)[0]["decision"] == "suspicious"


@pytest.mark.parametrize(
    "words",
    [
        *(("--threshold", 1), ("--overlap", 1), ("--views", 3), ("--mpp", 0), ("--mask", "no")),
        *(("--workers", 0), ("--timeout", "nan"), ("--scheduler", ""), ("--scheduler", "a://b")),
    ],
)
def test_a_bad_option_is_one_line_before_any_work(run_map, tmp_path, out, words):
    ran = run_map(save(tmp_path / "a.png", mass(50, 50)), *words)
    assert ran.code == 2 and ran.err.count("\n") == 1 and not out.exists()


def test_map_loads_no_library_that_it_does_not_need(tmp_path, out):
    words = ["map", str(save(tmp_path / "a.png", mass(99, 99))), "--mpp", "8", "--out", str(out)]
    report = "import atexit, sys; atexit.register(lambda: print(*sys.modules))"
    script = f"{report}; from lobule.cli.main import main; main({words!r})"
    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    heavy = {b"matplotlib", b"polars", b"numba", b"torch", b"tifffile", b"onnx"}
    heavy |= {b"dask", b"jinja2", b"lobule.core.worker", b"openslide", b"lobule.clinical"}
    assert b"onnxruntime" in ran.stdout.split() and not heavy & set(ran.stdout.split())


def test_a_log_gets_the_time_left_now_and_then(capsys):
    log = progress_log(iter(range(0, 1000, 10)).__next__)
    for done in range(8):
        log("Mapping slides", done, 100)
    assert capsys.readouterr().err.splitlines() == [
        "Mapping slides: 3 of 100, about 0:16:10 left",
        "Mapping slides: 6 of 100, about 0:15:40 left",
    ]
