"""Learning a model from the cases or the slide folder, and choosing the model in use."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from fastapi import APIRouter, Response

from lobule.cases.case import ConflictError
from lobule.cases.details import as_label
from lobule.cases.store.models import DiagnosedFolder, KeptModel, LearningJob, new_name
from lobule.core.errors import InputError, describe
from lobule.web.model_choice import NAMED, SHIPPED, opened
from lobule.web.queue.job_queue import JobStatus
from lobule.web.transfers import inline_page
from lobule.web.workbench import Bench

router = APIRouter(tags=["Learning"])


@dataclass(frozen=True)
class ModelLine:
    """`key` stands for it in an address. Only a model that the workbench learned has `learned`."""

    key: str
    name: str
    is_in_use: bool
    is_recommended: bool = False
    """Whether it showed a gain on the model that is in use now."""
    learned: KeptModel | None = None


@dataclass(frozen=True)
class Chosen:
    key: str


@dataclass(frozen=True)
class InUse(Chosen):
    sha256: str | None


@dataclass(frozen=True)
class ClassCount:
    name: str
    slides: int
    patients: int
    is_tumour: bool


@dataclass(frozen=True)
class Material:
    """What a model would learn from. With an `obstacle`, it cannot be learned yet."""

    classes: list[ClassCount]
    obstacle: str | None
    notes: list[str] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)
    label: str | None = None
    group: str | None = None


@router.get("/models")
def list_models(bench: Bench) -> list[ModelLine]:
    """The learned models, newest first; any that `--model` named; and the shipped one."""
    choice, in_use, checksum = bench.model, bench.model.key, get_model_in_use(bench).sha256

    def line(one: KeptModel) -> ModelLine:
        has_gained = one.objection is None and one.compared_with == checksum
        return ModelLine(one.name, one.name, one.name == in_use, has_gained, one)

    named = [(NAMED, opened(choice.named).card.name)] if choice.named else []
    others = [*named, (SHIPPED, "The shipped model")]
    return [*map(line, choice.kept.list()), *(ModelLine(*one, one[0] == in_use) for one in others)]


@router.get("/models/in-use")
def get_model_in_use(bench: Bench) -> InUse:
    """The model that maps new slides."""
    try:
        return InUse(bench.model.key, opened(bench.model.path()).sha256)
    except (InputError, OSError):  # its files are gone, and another must still be offered
        return InUse(bench.model.key, None)


@router.put("/models/in-use", status_code=204)
def choose_model(bench: Bench, chosen: Chosen) -> None:
    """Map new slides with this model. Earlier results and signed reports keep theirs."""
    bench.model.choose(chosen.key)


@router.get("/models/{key}/page")
def get_evidence(bench: Bench, key: str) -> Response:
    """A learned model's page of evidence: its curves, its errors and its most telling tiles."""
    return inline_page(bench.cases.models.page(key), f"{key}.html")


@router.delete("/models/{key}", status_code=204)
def delete_model(bench: Bench, key: str) -> None:
    """Delete a learned model that is not in use. The results that it made stay."""
    if bench.learner.status.is_active:
        raise ConflictError("a model is being learned, and may be compared with this one: wait")
    if bench.model.key == NAMED and bench.cases.models.chosen() == key:
        bench.cases.models.choose(None)
    bench.cases.models.delete(key)


@router.get("/learning/cases")
def material_of_cases(bench: Bench) -> Material:
    """The slides of the concluded cases, and those that are left out."""
    from lobule.learning.diagnoses import MIN_PATIENTS
    from lobule.learning.from_cases import CARCINOMA, CLASSES, diagnosed_slides

    slides, left_out = diagnosed_slides(bench.cases)
    labels, patients = [one.label for one in slides], [one.patient for one in slides]
    classes = _counts(CLASSES, labels, patients, [CARCINOMA])
    notes = [f"Left out {_slides(count)}: {why}." for why, count in left_out.most_common()]
    if reviewed := sum(one.attachment.is_reviewed for one in slides):
        notes.insert(0, f"Your verdicts and drawn regions on {_slides(reviewed)} are used too.")
    obstacle = f"Each class needs slides of at least {MIN_PATIENTS} patients."
    is_short = min(one.patients for one in classes) < MIN_PATIENTS
    return Material(classes, obstacle if is_short else None, notes)


@router.get("/learning/folder")
def material_of_folder(
    bench: Bench, path: str = "", label: str | None = None, group: str | None = None
) -> Material:
    """The slides of a table of diagnoses in the slide folder, or of a folder for each class."""
    from lobule.datasets.labels import means_tumour
    from lobule.validation.cohort import truth_columns
    from lobule.web.diagnosed_folder import columns_of, diagnoses_in

    folder = bench.require_folder()
    columns = columns_of(folder, path)
    if columns:
        label, group = truth_columns({name: [] for name in columns}, label, group)
    try:
        found = diagnoses_in(folder, DiagnosedFolder(path=path, label=label, group=group))
    except InputError as error:
        ask = (
            "Choose the column of the diagnoses."
            if columns
            else "This folder has no folder of slides for each class."
        )
        obstacle = ask if error.reason.code == "no_labels" else describe(error, as_label)
        return Material([], obstacle, [], columns, label, group)
    labels = [found.classes[at] for at in found.labels]
    tumour = [*filter(means_tumour, found.classes)]
    classes = _counts(found.classes, labels, found.patients.tolist(), tumour)
    notes = list(found.notes)
    if missing := [one.path.name for one in found.entries if not one.path.exists()]:
        notes.append(f"{_slides(len(missing))} cannot be found, such as {missing[0]}.")
    return Material(classes, None, notes, columns, label, group)


def _slides(count: int) -> str:
    return "1 slide" if count == 1 else f"{count:,} slides"


def _counts(
    classes: Sequence[str], labels: Sequence[str], patients: Sequence[object], tumour: Sequence[str]
) -> list[ClassCount]:
    def count(name: str) -> ClassCount:
        own = [patient for label, patient in zip(labels, patients, strict=True) if label == name]
        return ClassCount(name, len(own), len(set(own)), name in tumour)

    return [*map(count, classes)]


@router.post("/learning", status_code=202)
def start_learning(bench: Bench, diagnosed: DiagnosedFolder | None = None) -> JobStatus:
    """Learn in the queue: from the concluded cases or, given a body, from the slide folder.

    The model is compared with the one in use, and does not replace it.
    """
    if diagnosed is None:
        root, material = None, material_of_cases(bench)
    else:
        root = str(bench.require_folder().root)
        material = material_of_folder(bench, diagnosed.path, diagnosed.label, diagnosed.group)
    if material.obstacle:
        raise InputError(material.obstacle)
    in_use = bench.model.path()
    against, store = str(in_use.absolute()) if in_use else None, bench.cases.store.where
    job = LearningJob(name=new_name(), store=store, against=against, root=root, diagnosed=diagnosed)
    return bench.learner.start(job)


@router.get("/learning")
def get_learning(bench: Bench) -> JobStatus:
    """The learning's progress. It is over when its state is neither waiting nor running."""
    return bench.learner.status


@router.delete("/learning", status_code=204)
def cancel_learning(bench: Bench) -> None:
    """Cancel the learning, or dismiss its failure."""
    bench.learner.cancel()
