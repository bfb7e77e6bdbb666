"""Bringing checked material into the store, as an edit that is still to be recorded."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path

from lobule.cases.attachment import Attachment, Bundle
from lobule.cases.attachments.intake import Material, Source, examined, slides_in, taking_the_scale
from lobule.cases.attachments.labels import label_edits, with_labels
from lobule.cases.case import Case
from lobule.cases.changes import Edit, with_attachment
from lobule.cases.details import one_line
from lobule.cases.store import files
from lobule.cases.store.base import Store
from lobule.core.errors import InputError
from lobule.core.progress import Progress, silent
from lobule.core.reasons import because

MAX_ATTACHMENTS = 200


def each_in(
    source: Source, name: str | None, mpp: float | None, case: Case
) -> list[tuple[Source, str | None, float | None]]:
    """What is to be attached, with its name and scale: the source, or each slide of a folder.

    A folder's slides that the case has already are passed over, so that it can be attached again.
    """
    from lobule.slides.finding import is_folder

    if isinstance(source, Mapping) or not is_folder(Path(source)):
        return [(source, name, mpp)]
    slides = slides_in(Path(source))
    scaled = taking_the_scale(slides, is_per_pixel=True) if mpp else []
    fresh = [path for path in slides if not is_attached(path, case)]
    return [(path, None, mpp if path in scaled else None) for path in fresh]


def is_attached(path: Path, case: Case) -> bool:
    """It opens the slide, and so refuses one that cannot be attached."""
    from lobule.slides.fingerprint import whole_sha256

    with examined(path, None, None) as material:
        namesakes = [one.sha256 for one in case.attachments if one.name == one_line(material.name)]
        return bool(namesakes) and whole_sha256(list(material.files.values())) in namesakes


def detached(number: int, case: Case) -> Edit:
    gone = case.attachment(number)
    kept = tuple(one for one in case.attachments if one is not gone)
    return Edit(replace(case, attachments=kept), "detached", {gone.label: (gone.name, None)})


@contextmanager
def brought_in(
    store: Store,
    part: Case,
    material: Material,
    labels: dict[str, str | None],
    link: bool,
    progress: Progress,
) -> Iterator[Callable[[Case], Edit]]:
    """Bring the material in for one specimen, `part`."""
    from lobule.slides.fingerprint import whole_sha256

    paths = list(material.files.values())
    folder = str(paths[0].parent) if link and material.is_tissue else None
    title, sha256 = one_line(material.name)[:255], whole_sha256(paths)

    def edit(case: Case) -> Edit:
        if len(case.attachments) >= MAX_ATTACHMENTS:
            raise InputError(f"a case holds {MAX_ATTACHMENTS} attachments at most")
        twin = next((one for one in case.attachments if one.sha256 == sha256), None)
        if twin and material.is_tissue:  # two aspirates may score alike
            template = "{name} is in this case already, as {label}"
            raise InputError(because("attached", template, name=title, label=twin.label.lower()))
        number = case.attached_so_far + 1
        plain = Attachment(
            number, material.kind, title, bundle, sha256, folder, material.mpp, material.synthetic
        )
        specimen = case.specimen(part.only.number).only.number  # it may have been removed meanwhile
        new = replace(with_labels(plain, labels), specimen=specimen)
        attached = replace(case, attachments=(*case.attachments, new), attached_so_far=number)
        stated = {name: (None, value) for name, (_, value) in label_edits(plain, new).items()}
        return Edit(attached, "attached", {new.label: (None, title), **stated})

    with _bundled(store, part.id, material, bool(folder), progress) as bundle:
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
