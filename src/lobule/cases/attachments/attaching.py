"""Bringing checked material into the store, as an edit that is still to be recorded."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path

from lobule.cases.attachments.intake import Material, examined
from lobule.cases.case import Attachment, AttachmentKind, Bundle, Case
from lobule.cases.changes import Edit, with_attachment
from lobule.cases.details import one_line
from lobule.cases.store import files
from lobule.cases.store.base import Store
from lobule.core.errors import InputError
from lobule.core.progress import Progress, silent
from lobule.core.reasons import because

MAX_ATTACHMENTS = 200


@contextmanager
def brought_in(
    store: Store, case_id: str, material: Material, link: bool, progress: Progress
) -> Iterator[Callable[[Case], Edit]]:
    from lobule.slides.fingerprint import whole_sha256

    paths = list(material.files.values())
    folder = str(paths[0].parent) if link and material.kind != AttachmentKind.CYTOLOGY else None
    title, sha256 = one_line(material.name)[:255], whole_sha256(paths)

    def edit(case: Case) -> Edit:
        if len(case.attachments) >= MAX_ATTACHMENTS:
            raise InputError(f"a case holds {MAX_ATTACHMENTS} attachments at most")
        twin = next((one for one in case.attachments if one.sha256 == sha256), None)
        if twin and material.kind != AttachmentKind.CYTOLOGY:  # two aspirates may score alike
            template = "{name} is in this case already, as {label}"
            raise InputError(because("attached", template, name=title, label=twin.label.lower()))
        number = case.attached_so_far + 1
        new = Attachment(
            number, material.kind, title, bundle, sha256, folder, material.mpp, material.synthetic
        )
        attached = replace(case, attachments=(*case.attachments, new), attached_so_far=number)
        return Edit(attached, "attached", {new.label: (None, title)})

    with _bundled(store, case_id, material, bool(folder), progress) as bundle:
        yield edit


@contextmanager
def found_again(
    store: Store, case_id: str, moved: Attachment, path: Path, link: bool
) -> Iterator[Callable[[Case], Edit]]:
    from lobule.slides.fingerprint import has_checksum

    if moved.is_copy:
        raise InputError(f"{moved.label} is a copy in the case, so it cannot have moved")
    with examined(path, None, None) as material:
        paths = list(material.files.values())
    if not has_checksum(paths, moved.sha256):
        template = "{name} is not the slide that was attached: its content differs"
        raise InputError(because("other_slide", template, name=path.name))

    def edit(case: Case) -> Edit:
        folder = str(paths[0].parent) if link else None
        found = replace(case.attachment(moved.number), files=bundle, link=folder, lost=False)
        # With no edits, as nothing that a signature stands for has changed.
        return Edit(with_attachment(case, found), f"{moved.label.lower()} found at a new place")

    with _bundled(store, case_id, material, link, silent) as bundle:
        yield edit


def _bundled(
    store: Store, case_id: str, material: Material, link: bool, progress: Progress
) -> AbstractContextManager[Bundle]:
    if link:
        return nullcontext(files.bundle_of(material.files))
    return files.copied_in(store, case_id, material.portable_files, progress)
