"""Side-by-side timing, and the rows that every benchmark returns."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

WORK = Path(os.environ.get("LOBULE_BENCHMARK_FOLDER", Path(__file__).parent / "work")).absolute()
LOBULE = str(Path(sys.executable).with_name("lobule"))
# A process starts with its parent's peak memory, so a small one has to stand between.
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
done = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL)
seconds, used = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
peak_mb = used.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
print(seconds, peak_mb, used.ru_utime + used.ru_stime)
sys.exit(done.returncode)
"""


@dataclass(frozen=True)
class Row:
    work: str
    lobule: str
    against: str = ""
    ratio: str = ""


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_mb: float
    """The resident size of its largest process."""
    cpu_seconds: float


def setting(name: str, default: object) -> str:
    return os.environ.get(f"LOBULE_BENCHMARK_{name}", str(default))


def chosen(name: str, choices: Sequence[str]) -> list[str]:
    """Those of `choices` that a setting lists, with commas; by default, all."""
    asked = setting(name, ",".join(choices)).lower().split(",")
    if unknown := set(asked) - {choice.lower() for choice in choices}:
        sys.exit(f"LOBULE_BENCHMARK_{name} takes {', '.join(choices)}, not {unknown.pop()}")
    return [choice for choice in choices if choice.lower() in asked]


def measure(*words: object, env: Mapping[str, str] | None = None) -> Run:
    """One run of a whole command, which may keep its compiled modules, as an install does."""
    settings = os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | dict(env or {})
    wrapped = [sys.executable, "-c", _MEASURE, *map(str, words)]
    done = subprocess.run(wrapped, capture_output=True, text=True, env=settings)
    if done.returncode:
        sys.exit(f"{' '.join(wrapped[3:])} failed:\n{done.stderr}")
    return Run(*map(float, done.stdout.split()))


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
    if seconds >= 900:
        return f"{seconds / 60:.0f} min"
    return f"{seconds:.3g} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"


def faster(work: str, ours: float, peer: str, theirs: float) -> Row:
    ratio = f"{theirs / ours:.1f}x faster" if ours <= theirs else f"{ours / theirs:.1f}x slower"
    return Row(work, duration(ours), f"{peer}, {duration(theirs)}", ratio)


def costs(work: str, ours: float, other: str, theirs: float) -> Row:
    return Row(work, duration(ours), f"{other}, {duration(theirs)}", f"costs {ours / theirs:.2f}x")


def print_rows(rows: Iterable[Row]) -> None:
    def line(cells: Sequence[str]) -> None:
        print(f"| {' | '.join(cells)} |", flush=True)

    line(["work", "Lobule", "against", "ratio"])
    line(["---"] * 4)
    for row in rows:
        line([row.work, row.lobule, row.against, row.ratio])
