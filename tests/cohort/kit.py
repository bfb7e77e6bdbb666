import csv
import json
import time
from pathlib import Path

from tests.slide_kit import mass, save, stroma

FAULTS = Path(__file__).with_name("faults")


def pictures(folder, *names):
    """Every other one is suspicious, and no two are alike."""
    return [
        save(folder / f"{name}.png", (stroma if n % 2 else mass)(100, 100 + n))
        for n, name in enumerate(names)
    ]


def summary(out):
    with (out / "summary.csv").open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def decision(folder):
    return json.loads((folder / "result.json").read_text(encoding="utf-8"))["decision"]


def contents(out):
    return {file.relative_to(out): file.read_bytes() for file in out.rglob("*") if file.is_file()}


def wait_for(condition):
    deadline = time.monotonic() + 180
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found
