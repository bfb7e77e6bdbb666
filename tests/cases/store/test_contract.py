"""What both stores promise."""

import json
import random
import sqlite3
import subprocess
import sys
import time
import zipfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from lobule.cases.case import ConflictError, NotFoundError
from lobule.cases.service import open_cases
from lobule.cases.store.base import StoreError
from lobule.cases.store.microscopes import KnownScale
from lobule.core.errors import InputError
from lobule.slides.opening import open_slide


@pytest.fixture
def picture(tmp_path):
    path = tmp_path / "Quixote left.bmp"
    Image.fromarray(np.random.default_rng(0).integers(0, 255, (64, 64, 3), np.uint8)).save(path)
    return path


def everything_in(cases, address):
    """Every byte that the store holds, found without its own code."""
    if not address.startswith("mongodb"):
        files = sorted(path for path in Path(address).parent.rglob("*") if path.is_file())
        return b"".join(bytes(path) + path.read_bytes() for path in files)
    import bson

    db = cases.store._db
    return b"".join(
        bson.encode(one) for name in sorted(db.list_collection_names()) for one in db[name].find()
    )


def test_a_case_and_its_history_come_back_whole(cases):
    case = cases.add(name="Zoë 王秀英", age="57", symptoms="a '$where' lump\n{\"$ne\": 1}")
    case = cases.update(case, age=58, symptoms="")
    assert cases.get(case.id.lower()) == case
    assert case.details == {"name": "Zoë 王秀英", "age": "58"}
    assert [(c.author, c.action) for c in case.changes] == [("ada", "added"), ("ada", "updated")]
    assert case.changes[1].edits["age"] == ("57", "58")
    assert cases.update(case, age=58) == case


def test_a_stale_writer_is_refused_but_other_fields_merge(cases):
    seen = cases.add(name="A")
    cases.update(seen, age=40)
    with pytest.raises(ConflictError, match="ada changed --age"):
        cases.update(seen, age=50, notes="lost?")
    assert cases.update(seen, notes="kept").details == {"name": "A", "age": "40", "notes": "kept"}
    assert not cases.store.replace(seen, seen.revision)


def test_search_and_paging(cases):
    names = ["Müller", "MULLER-Li", "100% (.*)", "o'Brien", "王秀英", "Ng", "Roe"]
    ids = [cases.add(name=name).id for name in names]

    def found(search):
        return [one.name for one in cases.list(search).cases]

    assert found("müLLer") == ["MULLER-Li", "Müller"]
    assert found("muller-li MULLER") == ["MULLER-Li"]
    assert found("%") == found(".*") == ["100% (.*)"]
    assert (found("'"), found("秀"), found("_"), found(ids[5])) == (
        ["o'Brien"],
        ["王秀英"],
        [],
        ["Ng"],
    )
    first = cases.list(limit=4)
    assert cases.list(limit=4, page=2) == cases.list(limit=4, after=first.next)
    cases.add(name="A newcomer does not shift the next page")
    second = cases.list(limit=4, after=first.next)
    assert [one.id for one in first.cases + second.cases] == ids[::-1]
    assert second.next is None


def test_search_finds_what_people_type(cases, picture):
    tumour = {"size_mm": 23, "nodes": 2, "m": "M0"}
    cases.add(name="Yıldız", notes="Second opinion", **tumour)
    cases.add(name="O’Brien", t="ypT4b", n="ypN0", m="M0")
    cases.attach(cases.add(name="Łucja", conclusion="benign", notes="Not suspicious"), picture)
    for search, names in {
        "YILDIZ": ["Yıldız"],
        "O'Brien": ["O’Brien"],
        "lucja": ["Łucja"],
        "opinion": ["Yıldız"],
        "quixote": ["Łucja"],
        "IIB": ["Yıldız"],
        "stage III": ["O’Brien"],
        "suspicious": ["O’Brien", "Yıldız"],
        "nothing suspicious": ["Łucja"],
    }.items():
        assert [one.name for one in cases.list(search).cases] == names, search
    assert cases.list("ypIIIB").cases[0].stage == "ypIIIB"


KILLED_ATTACH = """
import os, sys
from lobule.cases.service import open_cases
from lobule.cases.store.locks import scratch_folder

address, case, picture = sys.argv[1:]
cases = open_cases(address)

def wait(*_):
    print("copied", flush=True)
    sys.stdin.readline()

cases.store.replace = cases.store.insert = wait
with scratch_folder() as scratch, cases.tables.arriving() as table:
    for path in (scratch / "upload", table):
        path.write_bytes(b"Dulcinea")
    cases.attach(case, picture) if case else cases.add_with(picture, {"name": "New"})
"""


@pytest.mark.parametrize("is_new", [False, True])
def test_the_next_opening_clears_what_a_kill_left(
    cases, address, picture, tmp_path, monkeypatch, is_new
):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    monkeypatch.setattr("tempfile.tempdir", None)
    case, pixels = cases.add(name="A"), picture.read_bytes()[-200:]

    def leftovers():
        open_cases(address).store.close()
        return [
            pixels in everything_in(cases, address),
            any(scratch.iterdir()),
            any(cases.tables._folder.iterdir()),
        ]

    command = [sys.executable, "-c", KILLED_ATTACH, address, "" if is_new else case.id, picture]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as attaching:
        attaching.stdout.readline()
        under_way = leftovers()
        attaching.kill()
    assert (under_way, leftovers()) == ([True] * 3, [False] * 3)
    assert [one.id for one in cases.list().cases] == [case.id]


def test_kept_tables_travel_with_a_whole_export(cases, tmp_path):
    with open_cases(tmp_path / "home.db") as home:
        with home.tables.arriving() as path:
            path.write_text("id,a,b\nx,1,2\ny,3,4\n")
            table = home.tables.keep(path, "mine.csv")
        home.export(tmp_path / "out.zip")
    assert cases.import_(tmp_path / "out.zip").tables == [table.id]
    assert cases.import_(tmp_path / "out.zip").tables == []
    assert (cases.tables.list(), len(cases.tables.read(table.id))) == ((table,), 2)


def test_microscopes_travel_with_a_whole_export_and_replace_none(cases, tmp_path):
    with open_cases(tmp_path / "home.db") as home:
        for name in ("Bench", "Phone"):
            home.microscopes.keep(name, KnownScale(mpp=0.5), 800)
        home.export(tmp_path / "one.zip", [home.add(name="A")])
        home.export(tmp_path / "all.zip")
    cases.microscopes.keep("bench", KnownScale(mpp=2), 800)
    assert cases.import_(tmp_path / "one.zip").microscopes == []
    assert cases.import_(tmp_path / "all.zip").microscopes == ["Phone"]
    kept = [(one.name, one.scale.mpp, one.longer_side_px) for one in cases.microscopes.list()]
    assert kept == [("bench", 2, 800), ("Phone", 0.5, 800)]


@pytest.mark.parametrize("fault", [(b'"Bench"', b'" "'), (b"0.5", b"-3"), (b"0.5", b"null")])
def test_an_export_with_an_impossible_microscope_brings_nothing(tmp_path, fault):
    with open_cases(tmp_path / "home.db") as home:
        home.microscopes.keep("Bench", KnownScale(mpp=0.5), 800)
        home.add(name="A")
        home.export(tmp_path / "all.zip")
    with (
        zipfile.ZipFile(tmp_path / "all.zip") as old,
        zipfile.ZipFile(tmp_path / "b.zip", "w") as new,
    ):
        for name in old.namelist():
            new.writestr(
                name, old.read(name).replace(*fault) if "micro" in name else old.read(name)
            )
    with open_cases(tmp_path / "away.db") as away:
        with pytest.raises(InputError):
            away.import_(tmp_path / "b.zip")
        assert (away.list().cases, away.microscopes.list()) == ((), ())


def test_a_command_that_reads_makes_no_store_and_spares_the_backup(address, lobule, tmp_path):
    backup = tmp_path / "backup.zip"
    case = lobule("case", "add", "--name", "A").out.strip()
    assert lobule("case", "export", "--out", backup).code == 0
    before = backup.read_bytes()
    for command in (
        ("case", "export", "--out", backup),
        ("case", "list"),
        ("case", "show", case),
        ("report", case),
    ):
        result = lobule(*command, "--store", address)
        assert (result.code, "no store" in result.err) == (2, True)
    open_cases(address).store.close()
    assert lobule("case", "export", "--out", backup, "--store", address).code == 2
    assert backup.read_bytes() == before
    assert lobule("case", "export", "--out", backup).code == 0
    backup.write_bytes(b"somebody else's")
    assert lobule("case", "export", "--out", backup).code == 2


def test_a_file_larger_than_a_mongodb_document(cases, tmp_path):
    large = tmp_path / "large.bmp"
    Image.effect_noise((2500, 2400), 60).convert("RGB").save(large)
    content = large.read_bytes()
    assert len(content) > 16 << 20
    case = cases.attach(cases.add(name="A"), large)
    large.unlink()
    with cases.local_path(case, 1) as path:
        assert path.read_bytes() == content


def test_a_slide_of_several_files(cases, shared):
    folder = shared / "images" / "formats"
    case = cases.attach(cases.add(name="A"), folder / "boxes_1.dcm")
    with cases.local_path(case, 1) as path, open_slide(path) as slide:
        copies = {file.name: file.read_bytes() for file in slide.files}
    assert copies == {name: (folder / name).read_bytes() for name in ("boxes_0.dcm", "boxes_1.dcm")}


def test_a_cancelled_or_detached_copy_leaves_nothing(cases, address, picture):
    def cancel(*_):
        raise KeyboardInterrupt

    case = cases.add(name="A")
    with pytest.raises(KeyboardInterrupt):
        cases.attach(case, picture, progress=cancel)
    assert cases.detach(cases.attach(case, picture), 1).attachments == ()
    assert picture.read_bytes()[-200:] not in everything_in(cases, address)


def test_delete_leaves_no_trace(cases, address, picture):
    case = cases.attach(cases.add(name="Dulcinea", notes="Toboso " * 2000), picture)
    others = [cases.add(name=f"Other {n}") for n in range(15)]
    cases.update(case, name="Aldonza", notes="")
    kept = cases.attach(others[0], picture.rename(picture.with_name("other.bmp")), link=True)
    traces = [b"Dulcinea", b"aldonza", b"Toboso", b"Quixote", case.id.encode()]
    traces.append(picture.with_name("other.bmp").read_bytes()[-200:])
    assert all(trace in everything_in(cases, address) for trace in traces)
    cases.delete(case)
    assert not any(trace in everything_in(cases, address) for trace in traces)
    with pytest.raises(NotFoundError):
        cases.get(case)
    assert len(cases.list().cases) == 15
    assert cases.delete(kept) == (picture.with_name("other.bmp"),)
    assert picture.with_name("other.bmp").exists()


def test_a_deletion_that_was_cut_off_is_finished_on_opening(cases, address, picture):
    case = cases.attach(cases.add(name="Dulcinea"), picture)
    cases.store._mark_for_erasure(case.id)
    with open_cases(address):
        assert case.id.encode() not in everything_in(cases, address)


def test_export_and_import_lose_nothing(cases, picture, tmp_path):
    with open_cases(tmp_path / "home.db") as home, open_cases(tmp_path / "back.db") as back:
        plain = home.add(name="B", conclusion="benign", age=50)
        case = home.add(name="A", conclusion="malignant", size_mm=23, nodes=0, m="M0")
        case = home.attach(case, picture)
        linked = home.attach(home.add(name="C"), picture, link=True)
        assert home.export(tmp_path / "out.zip") == 3
        assert len(cases.import_(tmp_path / "out.zip").added) == 3
        cases.export(tmp_path / "back.zip")
        back.import_(tmp_path / "back.zip")
        assert (back.get(case), back.get(plain), back.list()) == (case, plain, home.list())
        content = picture.read_bytes()
        picture.unlink()
        for one in (case, linked):
            with back.local_path(one, 1) as path:
                assert path.read_bytes() == content
        with pytest.warns(UserWarning, match="moved or changed"):
            assert home.export(tmp_path / "partial.zip") == 3
        with open_cases(tmp_path / "third.db") as third:
            third.import_(tmp_path / "partial.zip")
            assert (third.get(case), third.get(linked).attachments[0].lost) == (case, True)
            with pytest.raises(InputError, match="relink it"), third.local_path(linked, 1):
                pass


def test_import_never_overwrites_a_change(cases, tmp_path):
    archive = tmp_path / "out.zip"
    with open_cases(tmp_path / "home.db") as home:
        ahead, behind, both = (home.add(name=name).id for name in "ABC")
        home.export(archive)
        cases.import_(archive)
        for store, changed in ((home, ahead), (cases, behind), (home, both), (cases, both)):
            store.update(changed, notes=store.store.where)
        home.export(archive)
        result = cases.import_(archive)
        assert (result.updated, result.unchanged, result.conflicts) == ([ahead], [behind], [both])
        assert cases.get(ahead) == home.get(ahead)
        assert cases.get(both).details["notes"] == cases.store.where


@pytest.mark.parametrize("fault", ["newer", "newer case", "outside", "file missing", "not a zip"])
def test_a_bad_archive_changes_nothing(fault, picture, tmp_path):
    good, bad = tmp_path / "good.zip", tmp_path / "bad.zip"
    with open_cases(tmp_path / "home.db") as home:
        home.attach(home.add(name="A"), picture)
        home.add(name="B")
        home.export(good)
    with zipfile.ZipFile(good) as source, zipfile.ZipFile(bad, "w") as copy:
        for name in source.namelist():
            content = source.read(name)
            if (fault, name[:6]) in (("newer", "lobule"), ("newer case", "cases/")):
                content = json.dumps(json.loads(content) | {"format_version": 99}).encode()
            if fault == "outside":
                name = name.replace("picture.bmp", "../../x.bmp")
                content = content.replace(b"picture.bmp", b"../../x.bmp")
            if not (fault == "file missing" and name.startswith("files/")):
                copy.writestr(name, content)
    with open_cases(tmp_path / "other.db") as other:
        with pytest.raises(InputError, match="newer" if "newer" in fault else "damaged"):
            other.import_(picture if fault == "not a zip" else bad)
        assert other.list().cases == ()


def test_a_newer_store_is_refused_untouched(cases, address):
    cases.add(name="A")
    if address.startswith("mongodb"):
        cases.store._db.lobule_schema.update_one({}, {"$set": {"version": 99}})
    else:
        with closing(sqlite3.connect(address)) as db:
            db.execute("PRAGMA user_version = 99")
    before = everything_in(cases, address)
    with pytest.raises(StoreError, match="version 99, from a newer Lobule"):
        open_cases(address)
    assert everything_in(cases, address) == before


def test_an_older_store_is_migrated(cases, address, monkeypatch):
    case = cases.add(name="A")
    module = sys.modules[type(cases.store).__module__]
    step = ("CREATE TABLE added AS SELECT 'by the new step'",)
    if address.startswith("mongodb"):

        def step(db):
            db.added.insert_one({"text": "by the new step"})

    monkeypatch.setattr(module, "MIGRATIONS", (*module.MIGRATIONS, step))
    with open_cases(address), open_cases(address) as upgraded:
        assert upgraded.get(case) == case
    assert b"by the new step" in everything_in(cases, address)
    monkeypatch.undo()
    with pytest.raises(StoreError, match="newer"):
        open_cases(address)


WRITER = """
import sys
from lobule.cases.service import open_cases

address, case, name, count = sys.argv[1:]
cases = open_cases(address, name)
print("ready", flush=True)
sys.stdin.readline()
for n in range(int(count)):
    cases.update(case, notes=f"{name} {n}")
    print(f"{name} {n}", flush=True)
"""


def writers(address, case, names, count):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    started = [
        subprocess.Popen(
            [sys.executable, "-c", WRITER, address, case.id, name, str(count)], **pipes
        )
        for name in names
    ]
    assert [writer.stdout.readline() for writer in started] == ["ready\n"] * len(started)
    return started


def release(writer):
    writer.stdin.write("\n")
    writer.stdin.flush()


def notes_in_history(case):
    """Each change must have replaced the value that the one before it wrote."""
    edits = [change.edits["notes"] for change in case.changes[1:]]
    notes = [new for _, new in edits]
    assert [old for old, _ in edits] == [None, *notes[:-1]]
    assert case.details["notes"] == notes[-1]
    return notes


def test_eight_writers_at_once_lose_nothing(cases, address):
    case = cases.add(name="A")
    eight = writers(address, case, "abcdefgh", 12)
    for writer in eight:
        release(writer)
    for writer in eight:
        writer.communicate()
        assert writer.returncode == 0
    expected = [f"{name} {n}" for name in "abcdefgh" for n in range(12)]
    assert sorted(notes_in_history(cases.get(case))) == sorted(expected)


def test_a_killed_writer_loses_no_acknowledged_write(cases, address):
    case, delays, acknowledged = cases.add(name="A"), random.Random(0), set()
    for writer in writers(address, case, "abcdefgh", 10**6):
        release(writer)
        acknowledged.add(writer.stdout.readline().strip())
        time.sleep(delays.uniform(0, 0.04))
        writer.kill()
        acknowledged.update(writer.stdout.read().split("\n")[:-1])
        writer.communicate()
        with open_cases(address) as reopened:
            assert acknowledged <= set(notes_in_history(reopened.get(case)))
