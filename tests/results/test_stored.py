"""What the shared provenance was first saved as must open in every later release."""

import shutil
from pathlib import Path

import lobule
from lobule.cases.reporting import render_report
from lobule.cases.store.jobs import StoredJobs
from lobule.cells.result import read_cells
from lobule.results.registry import analysis_named
from lobule.tumour.result import SlideResult

SAMPLE = Path(__file__).parents[1] / "stored" / "analyses-1.zip"


def test_each_analysis_a_case_and_a_job_open(tmp_path):
    shutil.unpack_archive(SAMPLE, tmp_path)
    for name in ("map", "cells", "tiles"):
        assert (
            analysis_named(name).result_type.layout.read(tmp_path / name).provenance.analysis
            == name
        )
    mapped = SlideResult.load(tmp_path / "map")
    assert mapped.tumour_area_mm2 == mapped.regions[0].area_mm2 and mapped.weak_area_mm2 == 0
    with lobule.open_cases(tmp_path / "store") as cases:
        case = cases.get(cases.list().cases[0].id)
        count = len(read_cells(tmp_path / "cells"))
        assert len(cases.cells(case, 1)) == count > 50
        assert f"{count} nuclei".encode() in render_report(cases, case, "html", signed=1)
    [job] = StoredJobs(tmp_path / "queue").list()
    assert (job.case_id, job.measures) == (case.id, ((1, "cells"),))
