"""Analyses that hang, crash or lose their server. A pipe stands in for a decoder that hangs."""

import os
import signal
import threading
import time
from contextlib import closing, contextmanager

import psutil
import pytest

from benchmarks.served import Client, serving
from lobule import InputError, open_cases
from lobule.cases.case import now
from lobule.cases.store.address import place_beside
from lobule.cases.store.jobs import Job, StoredJobs
from lobule.core.reasons import because
from lobule.core.worker import Worker
from lobule.web.queue.job_queue import JobQueue
from lobule.web.viewer.decoders import Decoders

pytestmark = pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="it needs a named pipe")


def upload(api, lab, name="Zebedee.png"):
    return api.ok("POST", "/slides", (lab / "outside.png").read_bytes(), name=name, mpp=8)["case"]


@contextmanager
def hanging(api, store, case):
    [copy] = store.glob(f"*/{case}/**/*.png")
    content = copy.read_bytes()
    copy.unlink()
    os.mkfifo(copy)
    api.ok("POST", f"/cases/{case}/analysis")
    api.wait(case, until=lambda now: now["message"] == "Picture 1")
    yield
    copy.unlink()
    copy.write_bytes(content)


def workers_of(served, niceness):
    children = psutil.Process(served.process.pid).children()
    return [child for child in children if f"serve({niceness}," in " ".join(child.cmdline())]


def worker_of(served):
    [worker] = workers_of(served, 10)
    return worker


def test_a_hang_can_be_cancelled_and_so_can_what_waits_behind_it(api, lab):
    first, second = upload(api, lab), upload(api, lab)
    with hanging(api, lab / "store", first):
        assert api.ok("POST", f"/cases/{second}/analysis")["state"] == "waiting"
        assert api.ok("GET", f"/cases/{second}/slides/1/tiles/9/0_0.jpg").startswith(b"\xff\xd8")
        for case in (second, first):
            assert api.ok("DELETE", f"/cases/{case}/analysis")["state"] == "cancelled"
    api.analyse(first)
    assert api.ok("GET", f"/cases/{second}")["case"]["attachments"][0]["finding"] is None


def test_a_crash_costs_that_analysis_alone(api, lab, served):
    first, second = upload(api, lab), upload(api, lab)
    with hanging(api, lab / "store", first):
        api.ok("POST", f"/cases/{second}/analysis")
        worker = worker_of(served)
        assert worker.nice() > psutil.Process(served.process.pid).nice() or worker.nice() == 19
        worker.send_signal(signal.SIGKILL)
        assert "crashed" in api.wait(first)["message"]
    assert api.wait(second)["state"] == "finished"


def test_a_decoder_that_dies_or_crashes_does_not_stop_the_server(api, lab, served):
    slide = f"/cases/{upload(api, lab)}/slides/1"
    api.ok("GET", f"{slide}/tiles/9/0_0.jpg")
    assert ".png" not in str(psutil.Process(served.process.pid).open_files())
    decoders = workers_of(served, 0)
    assert decoders
    for decoder in decoders:
        decoder.send_signal(signal.SIGSEGV)
    assert api.ok("GET", f"{slide}/tiles/8/0_0.jpg").startswith(b"\xff\xd8")
    with closing(Decoders()) as own:
        with pytest.raises(InputError, match="probably damaged"):
            own.submit(signal.raise_signal, signal.SIGKILL).result()
        assert own.submit(abs, -2).result() == 2


def test_a_scale_that_is_corrected_during_an_analysis_is_analysed(api, lab):
    first, case = upload(api, lab), upload(api, lab)
    with hanging(api, lab / "store", first):
        api.ok("POST", f"/cases/{case}/analysis")
        queue = api.ok("GET", "/activity")["queue"]
        assert [(one["title"], one["analysis"]["state"]) for one in queue] == [
            ("Zebedee", "running"),
            ("Zebedee", "waiting"),
        ]
        api.ok("DELETE", f"/cases/{first}/analysis")
    api.wait(case, until=lambda now: now["state"] != "waiting")
    api.ok("PUT", f"/cases/{case}/slides/1/scale", {"mpp": 4})
    api.ok("POST", f"/cases/{case}/analysis")
    api.wait(case)
    assert (
        api.ok("GET", f"/cases/{case}")["case"]["attachments"][0]["finding"]["settings"]["mpp"] == 4
    )


def wait_for_the_end(analyses, case):
    while analyses.status(case).is_active:
        time.sleep(0.01)


def test_what_is_asked_during_a_run_is_done_after_it(monkeypatch):
    seen, may_end = [], threading.Event()

    def held(_, task, request, **__):
        seen.append(request.job.measures)
        assert may_end.wait(60)

    monkeypatch.setattr(Worker, "call", held)
    with open_cases() as cases, closing(JobQueue(cases.store, None, lambda: None)) as analyses:
        analyses.start(case := cases.add(name="A"))
        while not seen:
            time.sleep(0.01)
        for number in (1, 2):
            assert analyses.start(case, measures=((number, "cells"),)).state == "running"
        may_end.set()
        wait_for_the_end(analyses, case)
    assert seen == [(), ((1, "cells"), (2, "cells"))]


def test_a_restart_keeps_verdicts_and_the_queue(lab, options, tmp_path):
    with serving(*options, "--store", tmp_path) as served:
        api = Client(served.address)
        reviewed, stopped, waiting = (upload(api, lab) for _ in range(3))
        api.analyse(reviewed)
        api.ok("PATCH", f"/cases/{reviewed}/slides/1/review", {"verdicts": {1: "accept"}})
        table = api.ok("POST", "/tables", b"a,b\n1,2\n3,4\n", name="Zebedee.csv")
        with hanging(api, tmp_path, stopped):
            api.ok("POST", f"/cases/{waiting}/analysis")
            served.process.kill()
            log = "".join(served.process.communicate(timeout=60))  # ends when the worker has too

    with serving(*options, "--store", tmp_path) as served:
        old_token, api = api.token, Client(served.address)
        assert api.raw("GET", f"/api/ping?token={old_token}").status == 401
        assert [api.wait(case)["state"] for case in (stopped, waiting)] == ["finished"] * 2
        assert {line["signal"] for line in api.ok("GET", "/slides")} == {"suspicious"}
        assert not list(tmp_path.glob("*-queue/*"))
        assert api.ok("GET", f"/cases/{reviewed}/slides/1/review")["regions"][0]["verdict"]
        assert api.ok("GET", "/tables") == [table]
        assert api.send("POST", "/slides", b"II*\0Zebedee" * 9, name="Zebedee.tif").status == 422
        api.ok("GET", "/cases", search="Zebedee")
        log += served.stop()
        assert served.process.returncode == 0
    assert all(line.startswith("The workbench is at") for line in log.splitlines())


def test_a_failure_names_a_setting_by_its_label(monkeypatch):
    monkeypatch.setattr(Worker, "call", lambda *_, **__: because("no_scale", "give {@mpp}"))
    with open_cases() as cases, closing(JobQueue(cases.store, None, lambda: None)) as analyses:
        analyses.start(case := cases.add(name="A"))
        wait_for_the_end(analyses, case)
        assert analyses.status(case).message == "give Microns per pixel"


def test_a_deleted_case_leaves_no_failed_row(monkeypatch):
    monkeypatch.setattr(Worker, "call", lambda *_, **__: because("damaged", "it is damaged"))
    with open_cases() as cases, closing(JobQueue(cases.store, None, lambda: None)) as analyses:
        analyses.start(case := cases.add(name="A"))
        wait_for_the_end(analyses, case)
        assert [(row.title, row.analysis.state) for row in analyses.queued()] == [("A", "failed")]
        cases.delete(case)
        assert analyses.queued() == []


def test_a_case_that_was_deleted_while_the_server_was_off_leaves_the_queue():
    with open_cases() as cases, closing(JobQueue(cases.store, None, lambda: None)) as analyses:
        orders = StoredJobs(place_beside(cases.store, "queue"))
        orders.keep(Job("AAAAA-AAAAA", now(), store=cases.store.where))
        orders.keep(another_stores := Job("BBBBB-BBBBB", now(), store="mongodb://localhost/b"))
        analyses.resume()
        assert (orders.list(), analyses.queued()) == ([another_stores], [])
