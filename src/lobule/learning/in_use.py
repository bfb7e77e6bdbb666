"""A learned model beside the model that it would replace, where that is not the shipped one."""

from pathlib import Path

import numpy as np

from lobule.cohort.inputs import Entry
from lobule.cohort.running import run_analysis
from lobule.core.answers import Answer
from lobule.core.progress import Progress
from lobule.evaluation.paired import Comparison
from lobule.inference.model import load_model
from lobule.learning.evidence import NAMES, Evidence
from lobule.training.fingerprints import of_slide, on_card
from lobule.validation.decisions import Decisions


def compare_with(
    evidence: Evidence, model: Path, out: Path, progress: Progress
) -> Comparison | None:
    """Paired, on the patients that `model` did not learn from. None if both assess none of those.

    Both make a tumour decision. The maps of `model` go into `out`.
    """
    assert evidence.decisions
    known = on_card(load_model(model))
    is_known = [not known.isdisjoint(of_slide(one.slide)) for one in evidence.examples]
    rows = np.flatnonzero(~np.isin(evidence.patients, evidence.patients[is_known]))
    if not len(rows):
        return None
    slides = (evidence.examples[row].slide for row in rows.tolist())
    entries = [
        Entry(Path(one.path), one.mpp_x if one.mpp_x == one.mpp_y else None) for one in slides
    ]
    cohort = run_analysis("map", entries, out, model=model, progress=progress)
    records = [one.record for one in cohort.outcomes]
    scores = np.array([one.get("score") for one in records], float)
    called = np.array([one.get("decision") == Answer.SUSPICIOUS for one in records])
    learned = evidence.decisions.take(rows)
    in_use = Decisions(learned.truth, learned.patients, called, scores, scores)
    return learned.against(in_use, (NAMES[0], "the model in use"))
