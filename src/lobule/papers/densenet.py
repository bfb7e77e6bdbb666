"""Chawla et al.: DenseNet201 on 50 x 50 patches."""

from lobule.papers.image_figures import STUDY_FIGURES, study_figures
from lobule.papers.image_protocols import run_study
from lobule.papers.results import Options, Reproduction

NETWORK = "DenseNet201"
PATCHES = 735
PUBLISHED_PCT = 97.59
FIGURES = STUDY_FIGURES


def reproduce(options: Options) -> Reproduction:
    study = run_study(options, "densenet201", NETWORK, PATCHES)
    return Reproduction(
        title="DenseNet201 on histopathology patches (Chawla et al.)",
        data=study.data,
        rows=(
            study.draw_row("Accuracy %", NETWORK, PUBLISHED_PCT),
            *study.folder_rows("Accuracy %", NETWORK, PUBLISHED_PCT),
            *study.patient_rows(),
        ),
        verdict=study.verdict(NETWORK, PUBLISHED_PCT),
        notes=(study.leak, "The paper's own counts, 144 of 147, give 97.96%."),
        figures=study_figures(study, NETWORK, PUBLISHED_PCT),
    )
