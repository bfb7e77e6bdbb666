"""The same faults on local processes, and on a real scheduler with worker processes."""

import os
import signal
import subprocess
import sys

import psutil
import pytest

from benchmarks.bench_cohort import loopback_cluster
from lobule import LobuleError
from lobule.tumour.result import SlideResult
from tests.cohort.kit import FAULTS, contents, pictures, wait_for

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the faults are made with POSIX")


@pytest.fixture(scope="module", autouse=True)
def faulty_children():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(FAULTS)
        patch.setenv("PYTHONPATH", str(FAULTS), prepend=os.pathsep)
        yield


@pytest.fixture(scope="module")
def cluster(faulty_children):
    with loopback_cluster(2) as started:
        yield started


@pytest.fixture(params=["local", "dask"])
def where(request):
    if request.param == "local":
        return {"workers": 2}
    return {"scheduler": request.getfixturevalue("cluster").scheduler_address}


@pytest.fixture
def held_run(tmp_path, out, model):
    """Starts the command, and returns once two slides are saved and a third is under way."""
    slides, commands = pictures(tmp_path / "in", "a", "b", "gate"), []

    def start(where):
        options = [f"--{name}={value}" for name, value in where.items()]
        words = ["map", *slides, "--out", out, "--mpp=8", "--model", model, *options]
        script = "from lobule.cli.main import main; main()"
        commands.append(
            subprocess.Popen(
                [sys.executable, "-c", script, *words], stderr=subprocess.PIPE, process_group=0
            )
        )
        held = wait_for(lambda: next((tmp_path / "in").glob("held-*"), None))
        wait_for(lambda: (out / "a").exists() and (out / "b").exists())
        return commands[0], psutil.Process(int(held.name.removeprefix("held-")))

    yield start
    (tmp_path / "in" / "open").touch()
    for command in commands:
        with command:
            command.kill()


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_results_are_the_same_alone_locally_and_on_a_cluster(mapped, tmp_path, cluster):
    slides = pictures(tmp_path / "in", "a", "b", "x/a", "c")
    mapped(slides, out=tmp_path / "local", workers=2)
    mapped(slides, out=tmp_path / "dask", scheduler=cluster)
    assert contents(tmp_path / "local") == contents(tmp_path / "dask")
    mapped(slides[1], out=tmp_path / "alone")
    assert contents(tmp_path / "alone" / "b") == contents(tmp_path / "local" / "b")


def test_a_crash_or_a_failed_write_costs_one_slide(mapped, tmp_path, out, where):
    slides = pictures(tmp_path / "in", "a", "crash", "no-room", "b")
    outcomes = mapped(slides, **where).outcomes
    assert [each.failed for each in outcomes] == [False, True, True, False]
    assert "Segmentation fault" in outcomes[1].record["reason"]
    assert "too large" in outcomes[2].record["reason"]
    assert sorted(path.name for path in out.iterdir()) == ["a", "b", "cohort.html", "summary.csv"]


def test_a_hang_costs_one_slide(mapped, tmp_path, where):
    slides = pictures(tmp_path / "in", "hang", "a", "b")
    outcomes = mapped(slides, timeout=6, **where).outcomes
    assert [each.failed for each in outcomes] == [True, False, False]
    assert "no progress for 6 s" in outcomes[0].record["reason"]


def test_a_full_disk_stops_the_run_and_loses_nothing(mapped, tmp_path, out, where):
    slides = pictures(tmp_path / "in", "a", "b")
    mapped(slides[0])
    kept = contents(out)
    (out / "full").touch()
    with pytest.raises(LobuleError, match="No space left"):
        mapped(slides, **where)
    (out / "full").unlink()
    assert contents(out) == kept
    assert [each.skipped for each in mapped(slides, **where).outcomes] == [True, False]


def test_a_killed_worker_loses_nothing(held_run, tmp_path, out, where):
    command, reader = held_run(where)
    (reader.parent() if "scheduler" in where else reader).kill()
    wait_for(lambda: has_ended(reader))
    (tmp_path / "in" / "open").touch()
    assert command.wait(180) == 0
    decisions = [SlideResult.load(out / name).decision for name in ("a", "b", "gate")]
    assert decisions == ["suspicious", "not_suspicious", "suspicious"]


def test_a_killed_client_loses_nothing(held_run, mapped, tmp_path, out, where):
    command, reader = held_run(where)
    command.kill()
    if "workers" in where:
        wait_for(lambda: has_ended(reader))
    assert not (out / "gate").exists() and not (out / "summary.csv").exists()
    (tmp_path / "in" / "open").touch()
    a, b, gate = mapped(tmp_path / "in", **where).outcomes
    assert a.skipped and b.skipped and SlideResult.load(gate.folder).decision == "suspicious"


def test_ctrl_c_ends_the_workers_quietly(held_run):
    command, reader = held_run({"workers": 2})
    os.killpg(command.pid, signal.SIGINT)
    assert b"Traceback" not in command.communicate(timeout=180)[1]
    assert command.returncode == 130 and has_ended(reader)


def test_an_adaptive_cluster_that_has_no_worker_yet_gets_one(mapped, tmp_path):
    from distributed import LocalCluster

    quiet = {"dashboard_address": None, "host": "127.0.0.1", "processes": False, "protocol": "tcp"}
    with LocalCluster(n_workers=0, threads_per_worker=1, **quiet) as adaptive:
        adaptive.adapt(minimum=0, maximum=1, interval="100ms")
        [outcome] = mapped(pictures(tmp_path, "a"), scheduler=adaptive).outcomes
    assert outcome.record["decision"] == "suspicious"
