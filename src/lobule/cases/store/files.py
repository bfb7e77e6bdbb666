"""A case's files, wherever they lie: copied into the store, or linked where they were."""

import socket
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

from lobule.cases.attachment import Attachment, Bundle
from lobule.cases.case import Case, now
from lobule.cases.ids import new_id
from lobule.cases.store.base import Store, StoreError, Transfer, chunks_of
from lobule.cases.store.locks import held, is_held
from lobule.core.errors import InputError
from lobule.core.progress import Progress, silent
from lobule.core.reasons import Reason, because

_LONGEST_TRANSFER = timedelta(days=1)


class LostFileError(InputError):
    """An attachment's file is no longer the one that was attached."""


def bundle_of(files: Mapping[str, Path]) -> Bundle:
    return Bundle(new_id(), {name: path.stat().st_size for name, path in files.items()})


@contextmanager
def copied_in(
    store: Store, case_id: str, files: Mapping[str, Path], progress: Progress = silent
) -> Iterator[Bundle]:
    """Store files for the block to record in the case. If it does not, they are dropped."""
    bundle = bundle_of(files)
    total, done = sum(bundle.sizes.values()), 0

    def counted(path: Path) -> Iterator[bytes]:
        nonlocal done
        with path.open("rb") as file:
            for chunk in chunks_of(file):
                yield chunk
                done += len(chunk)
                progress("Copying, MB", done >> 20, total >> 20)

    with kept_if_recorded(store, case_id, [bundle]):
        for name, path in files.items():
            store.put_file(case_id, bundle.id, name, counted(path))
        yield bundle


@contextmanager
def kept_if_recorded(store: Store, case_id: str, bundles: Iterable[Bundle]) -> Iterator[None]:
    """Drop those that the case does not hold after the block, or at the next opening if killed."""
    if not (ids := tuple(bundle.id for bundle in bundles)):
        yield
        return
    transfer = Transfer(new_id(), case_id, ids, socket.gethostname(), now())
    with held(_lock_of(transfer)):
        store.note_transfer(transfer)
        try:
            yield
        finally:
            _settle(store, transfer)


def settle_abandoned(store: Store) -> None:
    for transfer in store.transfers():
        lock = _lock_of(transfer)
        # A lock that cannot be seen from here may yet be held, on another machine.
        is_in_sight = transfer.host == socket.gethostname() and lock.exists()
        if not is_held(lock) if is_in_sight else now() - transfer.began > _LONGEST_TRANSFER:
            with suppress(InputError, StoreError, OSError):  # it must not lock the store
                _settle(store, transfer)
                lock.unlink(missing_ok=True)


def _lock_of(transfer: Transfer) -> Path:
    return Path(tempfile.gettempdir(), f"lobule-transfer-{transfer.id}")


def _settle(store: Store, transfer: Transfer) -> None:
    """The store is asked, because a write that seemed to fail may have gone through."""
    case = store.find(transfer.case_id)
    kept = {bundle.id for bundle in case.bundles} if case else set()
    for bundle_id in set(transfer.bundle_ids) - kept:
        store.drop_files(transfer.case_id, bundle_id)
    store.forget_transfer(transfer.id)


@contextmanager
def folder_of(store: Store, case_id: str, attachment: Attachment) -> Iterator[Path]:
    try:
        if attachment.is_copy:
            with store.folder(case_id, attachment.files) as folder:
                yield folder
        else:
            yield linked_folder(case_id, attachment)
    except InputError as error:
        use_own_name(error, attachment)
        raise


def use_own_name(error: InputError, attachment: Attachment) -> None:
    """Reword a refusal, as the store's copy of a file has a name that the user has never seen."""
    stored, own = next(iter(attachment.files.sizes)), attachment.name

    def reworded(value: Reason | str | float) -> Reason | str | float:
        if isinstance(value, Reason):
            return renamed(value)
        if not isinstance(value, str):
            return value
        text = value if own in value else value.replace(stored, own)
        return text.encode(errors="replace").decode()

    def renamed(why: Reason) -> Reason:
        return replace(why, values={key: reworded(value) for key, value in why.values.items()})

    error.reason = renamed(error.reason)
    error.args = (error.reason,)


def broken_links(case: Case) -> Iterator[Attachment]:
    for one in (one for one in case.attachments if one.link is not None):
        try:
            linked_folder(case.id, one)
        except (LostFileError, OSError):
            yield one


def linked_folder(case_id: str, attachment: Attachment) -> Path:
    from lobule.slides.fingerprint import has_checksum

    if attachment.link is None:
        template = "{name} of case {case} was not in the export, as it had moved: relink it"
        raise LostFileError(because("not_exported", template, name=attachment.name, case=case_id))
    paths = [Path(attachment.link, name) for name in attachment.files.sizes]
    if not all(map(Path.is_file, paths)) or not has_checksum(paths, attachment.sha256):
        template = "{path}, linked to case {case}, has moved or changed: put it back, or relink it"
        raise LostFileError(because("link_broken", template, path=str(paths[0]), case=case_id))
    return Path(attachment.link)
