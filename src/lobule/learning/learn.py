"""`learn`: from slides with one diagnosis each to a model, with the evidence for it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from lobule.core import notebook
from lobule.core.errors import InputError, refusal
from lobule.core.notice import RESEARCH_USE
from lobule.core.outputs import Output
from lobule.core.progress import Progress, silent
from lobule.datasets.labels import sides_note
from lobule.inference.card import SHIPPED, ModelCard
from lobule.inference.encoder import load_encoder
from lobule.inference.precision import Precision
from lobule.inference.saving import check_destination, save_model
from lobule.learning.baseline import with_shipped_scores
from lobule.learning.confounding import Confounder, find_confounders
from lobule.learning.cross_validation import learn_head
from lobule.learning.diagnoses import TILES_FOLDER, Diagnoses, read_diagnoses, require_enough
from lobule.learning.embedding import embed, encoders_of
from lobule.learning.evidence import Evidence
from lobule.learning.examples import UNMARKED, Example, held_in_memory, read_examples
from lobule.learning.page import class_table, page_text
from lobule.results.options import Location, Options
from lobule.slides.slide import printable
from lobule.training.fingerprints import card_entry, of_slide
from lobule.validation.operating_point import Aim

FORMAT_VERSION = 1
PAGE_FILE = "learning.html"
_FILES = (PAGE_FILE, "predictions.csv", "scores.json")
_SHIPPED_FOLDER = "shipped"
_LIMITS = (
    RESEARCH_USE,
    "It knows only the classes and the kinds of slide that it learned from.",
    "Its figures are cross-validated on those slides, and may not hold in another laboratory.",
)


@dataclass(frozen=True, eq=False, repr=False)
class Learning:
    """A model that `learn` saved, and what cross-validation showed of it."""

    path: Path
    """The model, for the option `model` of `analyse_slide`."""
    card: ModelCard
    evidence: Evidence
    confounders: tuple[Confounder, ...]
    page: Path
    notes: tuple[str, ...]

    @property
    def recommended(self) -> bool:
        """Whether it gained on the shipped model or, with no tumour decision, on guessing."""
        return self.evidence.objection is None

    @property
    def summary(self) -> str:
        data, encoders = self.card.data, " and ".join(one.name for one in self.card.encoders)
        return (
            f"It learned from {data['slides']:,} slides of {data['patients']:,} patients, in "
            f"{data['tiles']:,} tiles at {self.card.mpp:g} µm per pixel, embedded by {encoders}. "
            f"The head that was chosen {data['head']}."
        )

    @property
    def verdict(self) -> str:
        if objection := self.evidence.objection:
            return f"Not recommended: {objection}."
        if self.card.has_decision:
            return "Recommended: on patients that it had not seen, it beat the shipped model."
        return "Recommended: on patients that it had not seen, it told the classes apart."

    def as_dict(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "notice": RESEARCH_USE,
            "model": str(self.path),
            "page": str(self.page),
            "classes": self.card.classes,
            "tumour_classes": self.card.tumour_classes,
            **self.evidence.as_dict(),
            "confounders": msgspec.to_builtins(self.confounders),
            "notes": self.notes,
        }

    def __repr__(self) -> str:
        return f"<Learning {self.path}: {self.verdict}>"

    def _repr_html_(self) -> str:
        notes = (*map(str, self.confounders), self.summary, *self.notes)
        return notebook.view(self.verdict, notebook.table(*class_table(self.evidence)), notes=notes)


def learn(
    data: Location,
    out: Location,
    *,
    encoder: Location | None = None,
    tumour: str | Sequence[str] = (),
    label: str | None = None,
    group: str | None = None,
    truth: Location | None = None,
    sensitivity: float | None = None,
    specificity: float | None = None,
    mpp: float | None = None,
    field_width: str | None = None,
    objective: float | None = None,
    field_number: float | None = None,
    tile_mpp: float | None = None,
    precision: Precision = "auto",
    trust: bool = False,
    work: Location | None = None,
    workers: int | None = None,
    scheduler: Any = None,
    timeout: float | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> Learning:
    """Learn a model from slides or photographs that have one label each, and save it in `out`.

    `data` is a manifest, a folder for each class, or a folder of embeddings from `tile_slides`.
    `encoder` is a name on the Hugging Face hub, a folder or an ONNX file; by default the shipped
    networks' own features serve. `tumour` names the classes that make a slide suspicious.

    The embeddings, the page of evidence and the predictions go into `work`, by default
    `OUT-learning`. A rerun embeds only what is new. The other options are those of `lobule learn`.
    """
    data, out, aim = Path(data), Path(out), Aim(sensitivity, specificity)
    check_destination(out, is_learned=True)
    work = Path(work) if work else out.parent / f"{out.resolve().name}-learning"
    if out.resolve() in (work.resolve(), *work.resolve().parents):
        raise refusal("conflict", "{@work} names patients, so it must lie outside the model")
    named = [tumour] if isinstance(tumour, str) else tumour
    diagnoses = read_diagnoses(data, named, label, group, Path(truth) if truth else None)
    _check_aim(aim, diagnoses, diagnoses.labels, diagnoses.patients)
    paths = (data, truth, *(one.path for one in diagnoses.entries))
    inputs = [Path(path) for path in paths if path and Path(path).exists()]
    outputs = [Output(work / name, "file of a learning", inputs) for name in _FILES]
    where = {"workers": workers, "scheduler": scheduler, "timeout": timeout, "progress": progress}
    asked = Options(
        mpp=mpp, field_width=field_width, objective=objective, field_number=field_number,
        precision=precision,
    )  # fmt: skip

    if (folders := diagnoses.embedded) is None:
        loaded = load_encoder(encoder or SHIPPED, trust=trust, progress=progress)
        folders = embed(diagnoses.entries, loaded, asked, tile_mpp, work / TILES_FOLDER, **where)
    elif tile_mpp:
        template = "{data} is embedded already, so {@tile_mpp} cannot change its tiles"
        raise refusal("conflict", template, data=str(data))
    examples, left_out = read_examples(diagnoses, folders)
    _require_still_enough(examples, left_out, diagnoses, aim)
    encoders = encoders_of(examples[0].made.model, encoder if diagnoses.embedded else None)
    notes = diagnoses.notes
    if mapped := with_shipped_scores(examples, diagnoses, _maps_folder(data, work), **where):
        examples, left_out = mapped[0], left_out | mapped[1]
        _require_still_enough(examples, left_out, diagnoses, aim)
    else:
        notes += (
            "Some slides have moved since they were embedded, so the shipped model had no say.",
        )
    examples = held_in_memory(examples)
    notes += _notes_on(examples, left_out, diagnoses)

    sides = tuple(map(diagnoses.classes.index, diagnoses.tumour))
    learned = learn_head(examples, len(diagnoses.classes), sides, aim, seed, progress)
    settings = examples[0].made.settings
    card = ModelCard(
        name=out.resolve().name, method="learned", encoders=encoders, mpp=settings["tile_mpp"],
        tile_px=settings["tile_px"], classes=diagnoses.classes, tumour_classes=diagnoses.tumour,
        corrects_light=bool(settings.get("for_learning")), threshold=learned.threshold,
        data=_described(examples, diagnoses, aim, seed)
        | {"head": learned.design.in_words(diagnoses.classes)},
        limits=_LIMITS,
    )  # fmt: skip
    evidence = Evidence(card, examples, learned.held_out)
    if not evidence.assessed.any():
        raise InputError("each patient's tissue is unlike that of all the others: nothing to learn")
    if apart := int((~evidence.assessed).sum()):
        notes += (f"{apart:,} slide(s) were too unlike the others to assess, and are in no score.",)
    confounders = find_confounders(examples, diagnoses.details)
    card = replace(
        card,
        scores={"cross-validated by patient": evidence.as_dict()},
        limits=(*card.limits, *map(str, confounders)),
    )
    save_model(out, learned.head.to_bytes(), card, inputs=[data])
    result = Learning(out, card, evidence, confounders, work / PAGE_FILE, notes)
    page = page_text(evidence, result.summary, result.verdict, list(map(str, confounders)), notes)
    scores = msgspec.json.format(msgspec.json.encode(result.as_dict()))
    contents = page, evidence.predictions_csv(), scores.decode()
    for output, content in zip(outputs, contents, strict=True):
        output.write(content)
    return result


def _check_aim(aim: Aim, diagnoses: Diagnoses, labels: np.ndarray, patients: np.ndarray) -> None:
    if aim.is_set and not diagnoses.tumour:
        template = (
            "{@sensitivity} and {@specificity} are of tumour: name its classes with {@tumour}"
        )
        raise refusal("no_decision", template)
    if aim.is_set:
        aim.require_enough(np.isin(diagnoses.classes, diagnoses.tumour)[labels], patients)


def _require_still_enough(
    examples: Sequence[Example], left_out: dict[int, str], diagnoses: Diagnoses, aim: Aim
) -> None:
    labels = np.array([one.label for one in examples], int)
    patients = np.array([one.patient for one in examples], int)
    try:
        require_enough(diagnoses.classes, labels, patients)
        _check_aim(aim, diagnoses, labels, patients)
    except InputError:
        if not (causes := _causes(left_out, diagnoses)):
            raise
        template = "too few slides are left, as {count:,} cannot be used, such as {cause}"
        raise refusal("too_few_usable", template, count=len(causes), cause=causes[0]) from None


def _causes(left_out: dict[int, str], diagnoses: Diagnoses) -> list[str]:
    names = ((printable(diagnoses.entries[row].path.name), why) for row, why in left_out.items())
    return [why if name in why else f"{name}: {why}" for name, why in names]


def _notes_on(
    examples: Sequence[Example], left_out: dict[int, str], diagnoses: Diagnoses
) -> tuple[str, ...]:
    notes = [*sides_note(diagnoses.classes, diagnoses.tumour)] if diagnoses.tumour else []
    if causes := _causes(left_out, diagnoses):
        notes.append(f"Left out {len(causes):,} slide(s), such as {'; '.join(causes[:3])}.")
    if outlined := sum(bool((one.marks != UNMARKED).any()) for one in examples):
        notes.append(f"The outlines of {outlined:,} slide(s) were used.")
    return tuple(notes)


def _maps_folder(data: Path, work: Path) -> Path:
    """An earlier learning's folder that is given as the data has the shipped model's maps too."""
    is_earlier = all((data / name).exists() for name in (PAGE_FILE, _SHIPPED_FOLDER))
    return (data if is_earlier else work) / _SHIPPED_FOLDER


def _described(
    examples: Sequence[Example], diagnoses: Diagnoses, aim: Aim, seed: int
) -> dict[str, Any]:
    """What the card says of the data. It names no slide and no patient."""
    counts = np.bincount([one.label for one in examples]).tolist()
    return {
        "slides": len(examples),
        "patients": len({one.patient for one in examples}),
        "tiles": sum(one.tiles for one in examples),
        "most_tiles": max(one.tiles for one in examples),
        "slides_by_class": dict(zip(diagnoses.classes, counts, strict=True)),
        "sensitivity": aim.sensitivity,
        "specificity": aim.specificity,
        "seed": seed,
    } | card_entry(of_slide(one.slide) for one in examples)
