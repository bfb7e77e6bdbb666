"""Made-up material for a first look at the workbench."""

import numpy as np

from lobule.cases.case import Case
from lobule.cases.service import Cases
from lobule.cases.store.kept_tables import KeptTable, KeptTables
from lobule.cases.store.locks import scratch_folder
from lobule.core.spreadsheet import csv_text
from lobule.cytology.columns.wisconsin import WBC
from lobule.demo.tour import DEMO_DETAILS, demo_slide

EXAMPLE_SCORES = dict(zip(WBC.features, (8, 7, 8, 5, 5, 10, 7, 6, 2), strict=True))
_TABLE_NAME = "Made-up aspirates.csv"
_ROWS = 60


def example_case(cases: Cases) -> Case:
    """A made-up patient with the phantom slide and an aspirate. It is made once."""
    for summary in cases.list(DEMO_DETAILS["name"]).cases:
        case = cases.get(summary.id)
        if any(one.synthetic for one in case.attachments):
            return case
    with scratch_folder() as scratch:
        slide = demo_slide(scratch)
        case = cases.add_with(slide, DEMO_DETAILS)
    return cases.attach(case, EXAMPLE_SCORES, name="made-up scores.csv")


def example_table(tables: KeptTables) -> KeptTable:
    """Random scores in two loose groups, with a gap and a typing mistake. It is made once."""
    for table in tables.list():
        if table.name == _TABLE_NAME:
            return table
    random = np.random.default_rng(0)
    centres = random.choice([1.4, 3.2, 6.5], (_ROWS, 1), p=[0.55, 0.1, 0.35])
    scores = np.rint(random.normal(centres, 0.3 * centres + 0.4, (_ROWS, len(WBC.features))))
    rows = [[f"Example {n + 1}", *row] for n, row in enumerate(scores.clip(1, 10).astype(int))]
    rows[2][6], rows[4][1] = "?", 55
    with tables.arriving() as path:
        path.write_bytes(csv_text(["id", *WBC.features], rows).encode())
        return tables.keep(path, _TABLE_NAME)
