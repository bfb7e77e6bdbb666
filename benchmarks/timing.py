"""Side-by-side timing, and the rows that every benchmark returns."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

WORK = Path(os.environ.get("LOBULE_BENCHMARK_FOLDER", Path(__file__).parent / "work"))
LOBULE = str(Path(sys.executable).with_name("lobule"))


@dataclass(frozen=True)
class Row:
    work: str
    lobule: str
    against: str = ""
    ratio: str = ""
    target: str = ""


def side_by_side(*jobs: Callable[[], object], repeats: int = 5, warm: bool = True) -> list[float]:
    """Each job's median seconds. They take turns, so that a busy spell slows all alike."""
    if warm:
        for job in jobs:
            job()
    seconds: list[list[float]] = [[] for _ in jobs]
    for _ in range(repeats):
        for job, times in zip(jobs, seconds, strict=True):
            start = time.perf_counter()
            job()
            times.append(time.perf_counter() - start)
    return [statistics.median(times) for times in seconds]


def command(*words: object, env: Mapping[str, str] | None = None) -> Callable[[], object]:
    return lambda: subprocess.run(
        [str(word) for word in words], check=True, capture_output=True, env=os.environ | (env or {})
    )


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"


def faster(work: str, ours: float, peer: str, theirs: float, target: str = "") -> Row:
    return Row(
        work, duration(ours), f"{peer}, {duration(theirs)}", f"{theirs / ours:.1f}x faster", target
    )


def costs(work: str, ours: float, floor: str, theirs: float, target: str = "") -> Row:
    return Row(
        work, duration(ours), f"{floor}, {duration(theirs)}", f"costs {ours / theirs:.2f}x", target
    )


def print_rows(rows: Iterable[Row]) -> None:
    def line(cells: Sequence[str]) -> None:
        print(f"| {' | '.join(cells)} |", flush=True)

    line(["work", "Lobule", "against", "ratio", "target"])
    line(["---"] * 5)
    for row in rows:
        line([row.work, row.lobule, row.against, row.ratio, row.target])
