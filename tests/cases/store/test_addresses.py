import logging
import os
import socket
import sqlite3
import traceback
from contextlib import closing
from functools import partial
from pathlib import Path, PureWindowsPath
from types import SimpleNamespace

import pytest

from lobule.cases.service import open_cases
from lobule.cases.store.address import open_store
from lobule.cases.store.base import StoreError
from lobule.cases.store.sqlite import sqlite_uri

SECRET = "s3cr" + "etword"


@pytest.mark.parametrize(
    ("address", "file"),
    [
        ("a/b.db", "a/b.db"),
        ("new", "new/cases.db"),
        ("v1.0/", "v1.0/cases.db"),
        (".", "cases.db"),
        ("sqlite:///a #1?.db", "a #1?.db"),
    ],
)
def test_sqlite_addresses(address, file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    open_store(address)
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [tmp_path / file]


@pytest.mark.skipif(os.name != "posix", reason="file modes are POSIX")
def test_the_default_store_is_private(tmp_path, monkeypatch):
    from PIL import Image

    monkeypatch.delenv("LOBULE_STORE")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("XDG_DATA_HOME", raising=False)
    Image.new("RGB", (60, 60)).save(tmp_path / "a.png")
    with open_cases() as cases:
        cases.attach(cases.add(name="A"), tmp_path / "a.png")
        cases.export(tmp_path / "home" / "out.zip")
    assert Path(cases.store.where).is_relative_to(tmp_path / "home")
    assert {path.stat().st_mode & 0o077 for path in (tmp_path / "home").rglob("*")} == {0}


def test_another_file_is_refused_untouched(tmp_path):
    (tmp_path / "notes.txt").write_text("not a database, and long enough to be taken for one" * 9)
    with closing(sqlite3.connect(tmp_path / "other.db")) as db:
        db.execute("CREATE TABLE cases (x)")
    for path in list(tmp_path.iterdir()):
        before = path.read_bytes()
        with pytest.raises(StoreError):
            open_store(path)
        assert path.read_bytes() == before


@pytest.fixture
def closed_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


@pytest.mark.parametrize(
    ("pattern", "says"),
    [
        ("mongodb://ada:{secret}@{host}/?serverSelectionTimeoutMS=50", "cannot be reached"),
        ("mongodb://ada:12/{secret}@{host}/", "%2F"),
        ("mongodb://ada:x@{secret}@{host}/", "%40"),
        ("mongodb://ada:{secret}:%@{host}/", "malformed"),
        ("mongodb://ada:{secret}/db", "malformed"),
        ("mongodb+srv://ada:{secret}@{host}/", "malformed"),
        ("mongo://ada:{secret}@{host}/", "a store is"),
        ("mongodb:/ada:{secret}@{host}/", "a store is"),
        ("ada:{secret}@{host}", "a store is"),
    ],
)
def test_no_password_shows_and_no_other_store_is_used(
    pattern, says, closed_port, lobule, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    address = pattern.format(secret=SECRET, host=closed_port)
    result = lobule("case", "add", "--name", "A", "--store", address)
    assert (result.code, result.out, result.err.count("\n")) == (2, "", 1)
    assert says in result.err
    assert SECRET not in result.err
    assert not any(tmp_path.iterdir())
    assert not Path(os.environ["LOBULE_STORE"]).exists()


def test_signing_in(mongo_address, caplog):
    with open_cases(mongo_address) as cases:
        cases.store._db.command("createUser", "ada", pwd=SECRET, roles=["readWrite"])
    caplog.set_level(logging.DEBUG)
    with open_cases(mongo_address.replace("//", f"//ada:{SECRET}@")) as cases:
        assert cases.get(cases.add(name="A")).name == "A"
        assert SECRET not in cases.store.where
    with pytest.raises(StoreError, match="password was refused") as refusal:
        open_cases(mongo_address.replace("//", f"//ada:{SECRET}x@"))
    assert SECRET not in caplog.text + "".join(traceback.format_exception(refusal.value))


@pytest.mark.parametrize(
    ("query", "insists"),
    [
        ("", True),
        ("tls=ture", True),
        ("ssl=1", True),
        ("appName=no-tls=false", True),
        ("tls=false", False),
        ("w=1&ssl=false", False),
    ],
)
def test_only_a_plain_false_turns_tls_off(query, insists):
    from lobule.cases.store.mongo import client_options

    assert client_options("db.invalid", query).get("tls", False) is insists


def test_a_loopback_address_never_leads_to_another_machine_in_the_clear(mongo_address):
    from lobule.cases.store.mongo import client_options

    assert client_options("localhost:27017", "replicaSet=lab")["directConnection"]
    members = [
        SimpleNamespace(address=(host, 27017)) for host in ("db.invalid", "127.0.0.1", "::1")
    ]
    assert client_options("localhost:1,localhost:2", "")["server_selector"](members) == members[1:]
    assert "directConnection" not in client_options("localhost", "tls=true")
    with open_cases(mongo_address) as cases:
        assert cases.store._client.topology_description.topology_type_name == "Single"


def test_a_windows_shares_server_is_not_the_uris_host(tmp_path):
    share = sqlite_uri(PureWindowsPath(r"\\nas\lab\a b.db"), "rw")
    assert share == "file:////nas/lab/a%20b.db?mode=rw"
    assert sqlite_uri(PureWindowsPath(r"C:\lab\a.db"), "rw") == "file:///C:/lab/a.db?mode=rw"
    if os.name == "posix":  # where //tmp is /tmp, SQLite can open that form
        as_share = sqlite_uri(PureWindowsPath(f"/{tmp_path}/a.db"), "rwc")
        sqlite3.connect(as_share, uri=True).close()
        assert (tmp_path / "a.db").exists()


def test_a_delete_with_no_room_to_rewrite_locks_nobody_out(lobule, monkeypatch):
    class FullDisk(sqlite3.Connection):
        def execute(self, statement, *values):
            if statement == "VACUUM":
                raise sqlite3.OperationalError("database or disk is full")
            return super().execute(statement, *values)

    gone, kept = (lobule("case", "add", "--name", name).out.strip() for name in ("Dulcinea", "B"))
    with monkeypatch.context() as full:
        full.setattr(sqlite3, "connect", partial(sqlite3.connect, factory=FullDisk))
        deleted = lobule("case", "delete", gone, "--yes")
        assert (deleted.code, "no room" in deleted.err) == (0, True)
        assert [lobule("case", "show", case).code for case in (gone, kept)] == [2, 0]
    assert not open_cases().store.awaits_rewriting
    assert gone.encode() not in Path(os.environ["LOBULE_STORE"]).read_bytes()


def test_reads_never_go_to_a_secondary(mongo_address):
    joint = "&" if "?" in mongo_address else "?"
    with open_cases(f"{mongo_address}{joint}readPreference=secondaryPreferred") as cases:
        assert cases.store._cases.read_preference.mongos_mode == "primary"
