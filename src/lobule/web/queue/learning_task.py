"""Learning a model and comparing it with the one in use, as a task for the worker process."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lobule.cases.case import now
from lobule.cases.service import Cases, open_cases
from lobule.cases.store.models import KeptModel, LearningJob, Scores
from lobule.core.progress import Progress
from lobule.evaluation.paired import Comparison, why_no_gain
from lobule.learning.from_cases import CARCINOMA, diagnosed_slides, write_manifest
from lobule.learning.in_use import compare_with
from lobule.learning.learn import Learning, learn
from lobule.learning.page import class_table
from lobule.web.diagnosed_folder import diagnoses_in
from lobule.web.model_choice import opened
from lobule.web.slide_folder import SlideFolder


@dataclass(frozen=True)
class _Data:
    path: Path
    options: dict[str, Any]
    source: str
    notes: list[str]


def learn_and_keep(store: str | None, job: LearningJob, progress: Progress) -> None:
    with open_cases(store) as cases:
        models, data = cases.models, _data(cases, job, progress)
    out, work = models.work / job.name, models.work / "learning"
    learned = learn(data.path, out, work=work, progress=progress, **data.options)
    against = Path(job.against) if job.against else None
    objection, comparisons = _judged(learned, against, models.work / "in-use", progress)
    header, rows = class_table(learned.evidence)
    record = KeptModel(
        name=job.name,
        time=now(),
        source=data.source,
        classes=learned.card.classes,
        has_decision=learned.card.has_decision,
        compared_with=opened(against).sha256,
        objection=objection,
        scores=(*comparisons, Scores("By class", learned.evidence.outlook, tuple(header), rows)),
        warnings=tuple(map(str, learned.confounders)),
        notes=(learned.summary, *data.notes, *learned.notes),
    )
    models.keep(record, learned.path, learned.page)


def _data(cases: Cases, job: LearningJob, progress: Progress) -> _Data:
    if (asked := job.diagnosed) is None:
        slides, _ = diagnosed_slides(cases)
        manifest, notes = write_manifest(cases, slides, cases.models.work / "cases", progress)
        return _Data(manifest, {"tumour": CARCINOMA}, "the concluded cases", notes)
    folder = SlideFolder(Path(job.root or ""))
    diagnoses, path = diagnoses_in(folder, asked), folder.located(asked.path)
    for one in (one for one in diagnoses.entries if one.path.is_file()):
        folder.slide(one.path.resolve().relative_to(folder.root).as_posix())  # and its parts
    # To call every class tumour is to make no tumour decision.
    tumour = asked.tumour or diagnoses.classes
    options = {"tumour": tumour, "label": asked.label, "group": asked.group, "mpp": asked.mpp}
    return _Data(path, options, path.name, [])


def _judged(
    learned: Learning, against: Path | None, out: Path, progress: Progress
) -> tuple[str | None, list[Scores]]:
    """Why it should not replace the model in use, if it should not, and the comparisons."""
    evidence = learned.evidence
    if not learned.card.has_decision:
        objection = "it does not look for tumour, so it cannot be compared with the model in use"
        return evidence.objection or objection, []
    shown = [_scores(evidence.comparison)] if evidence.comparison else []
    if against is None:
        return evidence.objection, shown
    if not opened(against).card.has_decision:
        return "the model in use does not look for tumour, so the two cannot be compared", shown
    if (comparison := compare_with(evidence, against, out, progress)) is None:
        objection = "the model in use has learned from all these patients, or cannot assess them"
        return f"{objection}, so the two cannot be compared", shown
    return why_no_gain(comparison) or evidence.objection, [_scores(comparison), *shown]


def _scores(comparison: Comparison) -> Scores:
    title = f"Against {comparison.baseline_name}"
    return Scores(title, comparison.verdict, comparison.header, comparison.rows())
