"""Cases in MongoDB, and their files in GridFS. The only module that imports PyMongo."""

import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from gridfs import GridFSBucket, NoFile
from pymongo import MongoClient, ReadPreference, errors
from pymongo.database import Database
from pymongo.server_description import ServerDescription
from pymongo.write_concern import WriteConcern

from lobule.cases.attachment import Bundle
from lobule.cases.case import Case, ConflictError
from lobule.cases.store.base import (
    CHUNK_BYTES,
    MissingStoreError,
    Store,
    StoreError,
    check_version,
    to_row,
)
from lobule.cases.store.locks import scratch_folder

_TIMEOUTS_MS = {
    "serverSelectionTimeoutMS": 4000,
    "connectTimeoutMS": 4000,
    "socketTimeoutMS": 60000,
}
_LOOPBACK = r"(localhost|127(\.\d+){3}|\[::1\])(:\d+)?|(%2f|/).*\.sock"
_DUPLICATE_KEY = 11000
_REFUSALS = {
    13: "this user may not read and write the database",
    18: "the user name or password was refused",
    8000: "Atlas refused the request: check the user name, password and storage quota",
}


def _create_index(db: Database[Any]) -> None:
    db.lobule_cases.create_index("position", unique=True)


def _index_rules(db: Database[Any]) -> None:
    db.lobule_cases.create_index("rules")


# Step n takes a store from schema version n to n + 1. Each must be safe to run twice.
MIGRATIONS: tuple[Callable[[Database[Any]], None], ...] = (_create_index, _index_rules)


def _as_document(case: Case) -> dict[str, Any]:
    row = to_row(case)
    return {"_id": row.pop("id"), **row}


def client_options(hosts: str, query: str) -> dict[str, Any]:
    """What is added to, or overrides, the options in an address."""
    stated = query.lower()
    options: dict[str, Any] = {k: v for k, v in _TIMEOUTS_MS.items() if k.lower() not in stated}
    # PyMongo ignores a value that it does not know, so a mistyped "true" would mean no TLS.
    if re.search(r"(^|[&;])(tls|ssl)=false($|[&;])", stated):
        return options
    if not all(map(_is_local, hosts.split(","))):
        options["tls"] = True
    elif not re.search(r"(^|[&;])(tls|ssl)=true($|[&;])", stated):
        # A member of a replica set names the others, and PyMongo would go to them in the clear.
        options["server_selector"] = _on_this_machine
        options["directConnection"] = "," not in hosts
    return options


def _is_local(host: str) -> bool:
    return re.fullmatch(_LOOPBACK, host, re.IGNORECASE) is not None


def _on_this_machine(servers: list[ServerDescription]) -> list[ServerDescription]:
    return [one for one in servers if one.address[0] == "::1" or _is_local(one.address[0])]


class MongoStore(Store):
    def __init__(self, address: str, create: bool = True) -> None:
        credentials, _, rest = address.partition("://")[2].rpartition("@")
        if re.search(r"[/?#@]", credentials):
            raise StoreError("in a MongoDB address, write / ? # and @ as %2F, %3F, %23 and %40")
        hosts = re.split(r"[/?]", rest)[0]
        # With the @ forgotten, what looks like a host and port is the user and the password.
        self.where = "MongoDB at " + re.sub(r":(?!\d{1,5}(,|$))[^,\]]*(?=,|$)", "", hosts)
        options = client_options(hosts, rest.partition("?")[2])
        self._insists_on_tls = "tls" in options
        try:
            self._client: MongoClient[Any] = MongoClient(address, **options)
        except (errors.PyMongoError, ValueError):
            raise StoreError(
                f"the address of {self.where} is malformed, or names no server"
            ) from None
        try:
            with self._errors():
                # A lagging secondary would show new files as unrecorded, and they would be dropped.
                self._db = self._client.get_default_database(
                    "lobule",
                    read_preference=ReadPreference.PRIMARY,
                    write_concern=WriteConcern("majority", j=True),
                )
                self._cases, self._erasing = self._db.lobule_cases, self._db.lobule_erasing
                self._files = GridFSBucket(self._db, "lobule_files", CHUNK_BYTES)
                self._migrate(create)
            self.finish_erasures()
        except BaseException:
            self.close()
            raise

    @contextmanager
    def _errors(self) -> Iterator[None]:
        """PyMongo's own messages can quote the address or a document, so none is passed on."""
        try:
            yield
        except errors.PyMongoError as error:
            raise StoreError(f"{self.where}: {self._cause(error)}") from None

    def _cause(self, error: errors.PyMongoError) -> str:
        if isinstance(error, errors.NotPrimaryError):
            return "this member is not the primary: name the replica set's members in the address"
        if isinstance(error, errors.ConnectionFailure):
            hint = " over TLS (add tls=false to do without)" if self._insists_on_tls else ""
            return f"the server cannot be reached{hint}"
        if isinstance(error, errors.ConfigurationError):
            return "the address is malformed, or its name cannot be resolved"
        if isinstance(error, errors.OperationFailure):
            return _REFUSALS.get(error.code or 0, f"the server refused, with error {error.code}")
        return "a case's file is missing" if isinstance(error, NoFile) else type(error).__name__

    def _migrate(self, create: bool) -> None:
        schema = self._db.lobule_schema
        version = (schema.find_one({"_id": "schema"}) or {}).get("version", 0)
        if not (version or create):
            raise MissingStoreError(f"{self.where}, database {self._db.name}")
        check_version(version, len(MIGRATIONS), self.where)
        for reached, step in enumerate(MIGRATIONS[version:], version + 1):
            step(self._db)
            schema.update_one({"_id": "schema"}, {"$max": {"version": reached}}, upsert=True)

    def insert(self, cases: Iterable[Case]) -> None:
        with self._errors():
            try:
                self._cases.insert_many(map(_as_document, cases))
            except errors.BulkWriteError as error:
                if any(fault["code"] == _DUPLICATE_KEY for fault in error.details["writeErrors"]):
                    raise ConflictError("a case with this id is already in the store") from None
                raise

    def replace_all(self, cases: Sequence[tuple[Case, int]]) -> int:
        with self._errors():
            return sum(
                self._cases.replace_one(
                    {"_id": case.id, "revision": seen}, _as_document(case)
                ).matched_count
                for case, seen in cases
            )

    def assessed_before(self, rules: int) -> list[str]:
        earlier = {"rules": {"$in": [None, *range(1, rules)]}}
        with self._errors():
            return [one["_id"] for one in self._cases.find(earlier, ["_id"])]

    def _note_transfer(self, transfer_id: str, document: str) -> None:
        with self._errors():
            self._db.lobule_transfers.insert_one({"_id": transfer_id, "document": document})

    def _transfers(self) -> list[str]:
        with self._errors():
            return [one["document"] for one in self._db.lobule_transfers.find()]

    def forget_transfer(self, transfer_id: str) -> None:
        with self._errors():
            self._db.lobule_transfers.delete_one({"_id": transfer_id})

    def _document(self, case_id: str) -> str | None:
        with self._errors():
            found = self._cases.find_one({"_id": case_id}, ["document"])
        return found["document"] if found else None

    def _summaries(
        self, words: list[str], marks: Sequence[str], after: str, limit: int, skip: int
    ) -> list[str]:
        clauses: list[dict[str, Any]] = [{"position": {"$lt": after}}]
        clauses += [{"search": {"$regex": re.escape(word)}} for word in words]
        if marks:
            clauses.append({"summary": {"$regex": "|".join(map(re.escape, marks))}})
        with self._errors():
            found = self._cases.find({"$and": clauses}, ["summary"], skip, limit)
            return [one["summary"] for one in found.sort("position", -1)]

    def put_file(self, case_id: str, bundle_id: str, name: str, chunks: Iterable[bytes]) -> None:
        # The path is the file's id, so that the chunks of an upload that died can still be found.
        key = f"{case_id}/{bundle_id}/{name}"
        with self._errors(), self._files.open_upload_stream_with_id(key, key) as upload:
            for chunk in chunks:
                upload.write(chunk)

    @contextmanager
    def open_file(self, case_id: str, bundle_id: str, name: str) -> Iterator[IO[bytes]]:
        with (
            self._errors(),
            self._files.open_download_stream(f"{case_id}/{bundle_id}/{name}") as file,
        ):
            yield file

    @contextmanager
    def folder(self, case_id: str, bundle: Bundle) -> Iterator[Path]:
        with scratch_folder(case_id) as scratch:
            for name in bundle.sizes:
                path = Path(scratch, name)
                path.parent.mkdir(parents=True, exist_ok=True)
                with self.open_file(case_id, bundle.id, name) as stored, path.open("wb") as copy:
                    shutil.copyfileobj(stored, copy, CHUNK_BYTES)
            yield scratch

    def drop_files(self, case_id: str, bundle_id: str) -> None:
        self._drop(f"{case_id}/{bundle_id}")

    def _drop(self, folder: str) -> None:
        below = {"$gte": f"{folder}/", "$lt": f"{folder}0"}  # "0" is the character after "/"
        with self._errors():
            self._db.lobule_files.files.delete_many({"_id": below})
            self._db.lobule_files.chunks.delete_many({"files_id": below})

    def _mark_for_erasure(self, case_id: str) -> None:
        with self._errors():
            self._erasing.replace_one({"_id": case_id}, {}, upsert=True)

    def finish_erasures(self) -> None:
        with self._errors():
            for marked in list(self._erasing.find()):
                self._cases.delete_one(marked)
                self._drop(marked["_id"])
                self._erasing.delete_one(marked)

    def close(self) -> None:
        self._client.close()
