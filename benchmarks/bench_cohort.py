"""`lobule map` on many slides, as whole commands: start-up, saving and the cohort page included.

Throughput is on 32 copies of a synthetic 40x pyramid. Two separate one-worker commands, each on
half of them, show what this machine's second core can give at best. The cost per slide is on
small pictures, which all have one name: there the cohort's own work counts the most. The Dask
cluster is on loopback and already running. Every run writes to an empty folder.
"""

import csv
import shutil
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from distributed import LocalCluster

from benchmarks.pyramid import big_slide
from benchmarks.timing import LOBULE, WORK, Row, command, costs, faster, side_by_side
from lobule import open_slide

SLIDES = 32


def loopback_cluster(workers: int) -> LocalCluster:
    return LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        silence_logs=60,
    )


def copies(file: Path, count: int, folder: Path) -> Path:
    for number in range(count):
        (folder / str(number)).mkdir(parents=True)
        (folder / str(number) / file.name).hardlink_to(file)
    return folder


def mapping(slides: Path, out: Path, *options: object) -> Callable[[], None]:
    def run() -> None:
        shutil.rmtree(out, ignore_errors=True)
        command(LOBULE, "map", slides, "--out", out, *options)()

    return run


def throughput(slide: Path, work: Path, cluster: str) -> Iterator[Row]:
    halves = [copies(slide, SLIDES // 2, work / "slides" / half) for half in "ab"]

    def apart() -> None:
        with ThreadPoolExecutor() as pool:
            runs = [pool.submit(mapping(h, work / h.name, "--workers", 1)) for h in halves]
        for run in runs:
            run.result()

    ways = {"one": ("--workers", 1), "two": ("--workers", 2), "dask": ("--scheduler", cluster)}
    jobs = [mapping(work / "slides", work / name, *options) for name, options in ways.items()]
    one, two, dask, best = side_by_side(*jobs, apart, repeats=1, warm=False)
    [summary] = {(work / name / "summary.csv").read_text("utf-8") for name in ways}
    assert all(row["tumour_area_mm2"] for row in csv.DictReader(summary.splitlines()))
    alone = "one single-threaded worker"
    yield faster(f"map {SLIDES} slides, two local workers", two, alone, one)
    yield faster(f"map {SLIDES} slides, two Dask workers", dask, alone, one)
    yield faster(f"map {SLIDES} slides, two separate commands", best, alone, one)


def cost_per_slide(slide: Path, work: Path, cluster: str) -> Iterator[Row]:
    with open_slide(slide) as opened:
        opened.display((9_000, 8_000, 1600, 1600), (50, 50)).save(patch := work / "patch.png")
    few, many = copies(patch, 100, work / "few"), copies(patch, 1000, work / "many")
    for name, options in {"local": ("--workers", 2), "Dask": ("--scheduler", cluster)}.items():
        jobs = (mapping(folder, work / "out", "--mpp", 8, *options) for folder in (few, many))
        hundred, thousand = side_by_side(*jobs, repeats=1, warm=False)
        each = f"each of 1,000 pictures, two {name} workers"
        yield costs(each, thousand / 1000, "each of 100", hundred / 100)


def rows() -> Iterator[Row]:
    slide = big_slide(25_280, 18_976)
    with tempfile.TemporaryDirectory(dir=WORK) as work, loopback_cluster(2) as cluster:
        yield from throughput(slide, Path(work), cluster.scheduler_address)
        yield from cost_per_slide(slide, Path(work), cluster.scheduler_address)
