"""The workbench, as a real `lobule serve` on loopback with a client in another process.

Tiles are 512 pixels a side at the same JPEG quality, from screenfuls at the five finest levels of
the biopsy around its carcinoma, or else of a drawn slide. Each round views a part that no cache
holds. Ours are timed over HTTP; DeepZoomGenerator's in the client's own process, with no server at
all. The ten clients each ask for a tile that nobody has seen, wait a tenth of a second and ask
again, first on an idle server and then while it analyses the large slide over and over. The last
rows time each feature at a usual size and at ten times that.
"""

import io
import itertools
import random
import statistics
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import openslide
from openslide.deepzoom import DeepZoomGenerator
from PIL import Image

from benchmarks.pyramid import BIOPSY, big_slide, carcinoma_as_shares, served_biopsy
from benchmarks.served import Client, serving
from benchmarks.timing import WORK, Row, costs, duration, faster, side_by_side
from lobule import classify
from lobule.core.spreadsheet import csv_text
from lobule.cytology.columns.wisconsin import WBC
from lobule.demo.tour import DEMO_DETAILS
from lobule.web.examples import EXAMPLE_SCORES
from lobule.web.viewer.tiles import QUALITY, TILE_PX

CLIENTS, BROWSING_S, PAUSE_S = 10, 8, 0.1
ROUNDS = 5


def rows() -> Iterator[Row]:
    large, small = served_biopsy() if BIOPSY else big_slide(), big_slide(25_280, 18_976)
    with (
        tempfile.TemporaryDirectory() as store,
        serving("--folder", WORK, "--store", store) as served,
    ):
        api = Client(served.address)
        cases = [
            api.ok("POST", "/folder/open", {"path": path.relative_to(WORK).as_posix()})["case"]
            for path in (small, large)
        ]
        yield _classification_row(api)
        yield from _tile_rows(api, cases[1], large)
        yield from _feature_rows(api, cases)
        yield _browsing_row(served.address, cases[1], large)


def _classification_row(api: Client) -> Row:
    answer = api.ok("POST", "/classify", EXAMPLE_SCORES)
    assert answer["probability"] == classify(EXAMPLE_SCORES)[0].probability
    draw = random.Random(0)
    aspirates = iter([{n: draw.randint(1, 10) for n in WBC.features} for _ in range(2001)])
    ours, empty = side_by_side(
        lambda: api.ok("POST", "/classify", next(aspirates)),
        lambda: api.ok("GET", "/ping"),
        repeats=2000,
    )
    return costs("API: classify one aspirate", ours, "an empty request", empty)


def _deep_zoom(path: Path) -> DeepZoomGenerator:
    return DeepZoomGenerator(openslide.OpenSlide(path), TILE_PX, overlap=0, limit_bounds=True)


def _tile(api: Client, case: str, level: int, column: int, row: int) -> bytes:
    return api.ok("GET", f"/cases/{case}/slides/1/tiles/{level}/{column}_{row}.jpg")


def _tile_rows(api: Client, case: str, path: Path) -> Iterator[Row]:
    peer, middle = _deep_zoom(path), carcinoma_as_shares() if BIOPSY else 0.5

    def theirs(level: int, column: int, row: int) -> bytes:
        jpeg = io.BytesIO()
        peer.get_tile(level, (column, row)).save(jpeg, "JPEG", quality=QUALITY)
        return jpeg.getvalue()

    def around_middle(level: int, x: int, y: int) -> tuple[int, int, int]:
        counts = np.array(peer.level_tiles[level])
        return level, *(np.add((counts * middle).astype(int), (x, y)) % counts).tolist()

    def screenfuls(levels: range, turn: int) -> list[tuple[int, int, int]]:
        places = itertools.product(levels, (0, 1), (-1, 0, 1))
        return [around_middle(level, 2 * turn - 5 + x, y) for level, x, y in places]

    def compare(levels: range, *fetchers) -> list[float]:
        def job(fetch):
            turns = iter(range(ROUNDS))
            return lambda: [fetch(*place) for place in screenfuls(levels, next(turns))]

        seconds = side_by_side(*map(job, fetchers), repeats=ROUNDS, warm=False)
        return [one / len(screenfuls(levels, 0)) for one in seconds]

    def ours(*place: int) -> bytes:
        return _tile(api, case, *place)

    top, name = peer.level_count - 1, "DeepZoomGenerator"
    place = around_middle(top, 0, 2)
    pair = [np.asarray(Image.open(io.BytesIO(get(*place))), float) for get in (ours, theirs)]
    assert np.abs(pair[0] - pair[1]).mean() < 1
    for work, levels in (
        ("a tile at full resolution", range(top, top + 1)),
        ("a tile, zoomed out 2 to 16 times", range(top - 4, top)),
    ):
        mine, other = compare(levels, ours, theirs)
        yield faster(f"viewer: {work}", mine, name, other)


def _browsing_row(address: str, case: str, path: Path) -> Row:
    peer = _deep_zoom(path)
    places = [
        (level, *place)
        for level in range(peer.level_count - 3, peer.level_count)
        for place in np.ndindex(peer.level_tiles[level])
    ]
    random.Random(0).shuffle(places)

    def browse(_: int) -> list[float]:
        api, waits, end = Client(address), [], time.monotonic() + BROWSING_S
        while time.monotonic() < end:
            start = time.perf_counter()
            _tile(api, case, *places.pop())  # any error ends the benchmark
            waits.append(time.perf_counter() - start)
            time.sleep(random.uniform(0, 2 * PAUSE_S))
        return waits

    def slow_end(while_analysing: bool) -> float:
        api = Client(address)
        with ThreadPoolExecutor(CLIENTS) as pool:
            clients = [pool.submit(browse, n) for n in range(CLIENTS)]
            while while_analysing and not all(client.done() for client in clients):
                api.analyse(case, again=True)
        return statistics.quantiles([w for one in clients for w in one.result()], n=20)[-1]

    idle, busy = slow_end(False), slow_end(True)
    work = f"viewer: {CLIENTS} clients during an analysis, 95th percentile"
    return costs(work, busy, "idle", idle)


def _feature_rows(api: Client, cases: list[str]) -> Iterator[Row]:
    def scaled(work: str, sizes: tuple[str, str], small, large, repeats: int = 3) -> Row:
        few, many = side_by_side(small, large, repeats=repeats)
        return costs(f"API: {work}, {sizes[1]}", many, sizes[0], few)

    def table(count: int):
        scores = np.random.default_rng(count).integers(1, 11, (count, len(WBC.features))).tolist()
        content = csv_text(WBC.features, scores).encode()
        assert len(api.ok("POST", "/classify/table", content)["cases"]) == count
        return lambda: api.ok("POST", "/classify/table", content, format="csv")

    def report(slides: int):
        case = api.ok("POST", "/cases", DEMO_DETAILS)["case"]["id"]
        content = big_slide(25_280, 18_976).read_bytes()
        for number in range(1, slides + 1):  # a case refuses the very same file twice
            api.ok("POST", f"/cases/{case}/attachments", content + b"x" * number, name="a.svs")
        api.analyse(case)
        return lambda: api.ok("GET", f"/cases/{case}/report")

    maps = (lambda case=case: api.analyse(case, again=True) for case in cases)
    yield scaled("map a slide", ("a drawn one", "the large one"), *maps)
    yield scaled("classify a table", ("10,000 rows", "100,000 rows"), table(10_000), table(100_000))
    yield scaled("a PDF report", ("1 slide", "10 slides"), report(1), report(10))
    facts = {name: DEMO_DETAILS[name] for name in ("age", "size_mm", "nodes", "grade", "er")}
    [seconds] = side_by_side(lambda: api.ok("POST", "/calculators/predict", facts), repeats=200)
    yield Row("API: PREDICT for one patient", duration(seconds))
