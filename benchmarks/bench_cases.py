"""Calculators on 100,000 rows, and a store of 100,000 cases against one of 1,000.

A cohort is set against Polars reading the same CSV file and writing the table that Lobule wrote,
both inside one process and as whole commands. The stores hold staged cases with a prognosis, and
each timing opens the store and reads 200 different cases or pages, which a first run has brought
into the system's cache on both sides. MongoDB is included where scripts/install_mongod.sh has put
a server.
"""

import random
import shutil
import sys
from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.mongod import MONGOD, running_mongod
from benchmarks.timing import LOBULE, WORK, Row, command, costs, side_by_side
from lobule.cases.ids import new_id
from lobule.cases.service import open_cases
from lobule.clinical import calculate, calculate_table
from lobule.tables.writing import write_table

ROWS = 100_000
FOLDER = WORK / "cases"


def _cohorts() -> dict[str, pl.DataFrame]:
    rng = np.random.default_rng(0)
    pick = partial(rng.choice, size=ROWS)
    age = rng.uniform(35, 85, ROWS).round(1)
    tumour = {"size_mm": rng.uniform(1, 80, ROWS).round(1), "nodes": pick(12), "grade": pick(3) + 1}
    columns = {
        "stage": {
            "t": pick(["T1c", "T2", "T3"]),
            "n": pick(["N0", "N1a"]),
            "m": pick(["M0", "M1"]),
        },
        "grade": {f"{name}_score": pick(3) + 1 for name in ("tubule", "nuclear", "mitotic")},
        "npi": tumour,
        "gail": {
            "race": pick(11) + 1,
            "age_start": age,
            "age_end": age + 5,
            "n_biopsies": pick(3) + 1,
            "atypical_hyperplasia": pick([0, 1, 99]),
            "age_menarche": pick(6) + 10,
            "age_first_birth": pick([18, 24, 31, 98]),
            "n_relatives": pick(3),
        },
        "predict": {
            "age": age,
            **tumour,
            **{name: pick(["positive", "negative"]) for name in ("er", "pr", "her2", "ki67")},
            **{name: pick(2) for name in ("trastuzumab", "bisphosphonate", "radiotherapy")},
            "heart_dose_gy": pick(5),
            "detection": pick(3),
            "chemo_generation": pick([0, 2, 3]),
            "hormone_years": pick([0, 5, 10]),
        },
    }
    return {name: pl.DataFrame({"id": range(ROWS), **one}) for name, one in columns.items()}


def _cohort_rows(name: str, version: str | None, cohort: pl.DataFrame) -> Iterator[Row]:
    table, out = FOLDER / f"{name}.csv", FOLDER / "out.csv"
    cohort.write_csv(table)
    result = calculate_table(name, table, version)
    inputs = cohort.drop("id").row(ROWS - 1, named=True)
    for column, value in calculate(name, version, **inputs).values.items():
        got = result.frame[column][-1]
        assert got == value or abs(got - value) < 1e-9, column

    own = out.with_stem("calculated")  # Lobule replaces only what it wrote itself

    def ours() -> None:
        write_table(calculate_table(name, table, version).frame, own)

    def copying() -> None:
        pl.read_csv(table)
        result.frame.write_csv(out)

    work = f"{name} {version or ''}".strip() + ", 100,000 rows"
    mine, least = side_by_side(ours, copying)
    yield costs(f"{work}, library", mine, "Polars reading and writing", least)
    copy = f"import polars; polars.read_csv({str(table)!r}).write_csv({str(out)!r})"
    options = ["--table", table, "--out", own, *(["--version", version] if version else [])]
    jobs = command(LOBULE, "calculate", name, *options), command(sys.executable, "-c", copy)
    mine, least = side_by_side(*jobs, repeats=3, warm=False)
    yield costs(f"{work}, command", mine, "Polars copying the input", least)


def _filled(address: str | Path, count: int) -> list[tuple[str, str]]:
    """Each case's id, and its position in the list."""
    with open_cases(address, "benchmark") as cases:
        facts = {"age": 57, "size_mm": 23, "nodes": 2, "m": "M0", "grade": 2, "er": "positive"}
        first = cases.add(name="Patient", conclusion="malignant", **facts)
        added = first.changes[0]
        cases.store.insert(
            replace(
                first, id=new_id(), changes=(replace(added, time=added.time - timedelta(0, n)),)
            )
            for n in range(1, count)
        )
        pages = [cases.list(limit=1000)]
        while pages[-1].next:
            pages.append(cases.list(limit=1000, after=pages[-1].next))
    listed = [(one.id, one.position) for page in pages for one in page.cases]
    assert len(listed) == count
    return listed


def _store_rows(kind: str, large: str | Path, small: str | Path) -> Iterator[Row]:
    stores = {large: _filled(large, 100_000), small: _filled(small, 1000)}
    reads = {
        "open a case": lambda cases, case, _: cases.get(case),
        "list the first page": lambda cases, *_: cases.list(),
        "list a page at any depth": lambda cases, _, position: cases.list(after=position),
    }

    def run(read, address) -> None:
        with open_cases(address) as cases:
            for case, position in random.Random(0).sample(stores[address], 200):
                read(cases, case, position)

    def row(what: str, read) -> Row:
        many, few = side_by_side(*(partial(run, read, address) for address in stores))
        return costs(f"{kind}, of 100,000: {what}", many / 200, "of 1,000", few / 200)

    for what, read in reads.items():
        yield row(what, read)


def rows() -> Iterator[Row]:
    shutil.rmtree(FOLDER, ignore_errors=True)
    (FOLDER / "mongod").mkdir(parents=True)
    try:
        for name, cohort in _cohorts().items():
            for version in ("3.1", "2.2") if name == "predict" else (None,):
                yield from _cohort_rows(name, version, cohort)
        yield from _store_rows("SQLite", FOLDER / "large.db", FOLDER / "small.db")
        if MONGOD:
            with running_mongod(FOLDER / "mongod") as host:
                yield from _store_rows(
                    "MongoDB", f"mongodb://{host}/large", f"mongodb://{host}/small"
                )
    finally:
        shutil.rmtree(FOLDER)
