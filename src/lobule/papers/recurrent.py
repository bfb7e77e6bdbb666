"""Das and Mohanty (2022): an RNN, an LSTM and a GRU under a fuzzy ARTMAP."""

from lobule.papers.image_figures import STUDY_FIGURES, study_figures
from lobule.papers.image_protocols import run_study
from lobule.papers.results import Options, Reproduction

STACK = "Stack"
PATCHES = 975
"""Two splits of 80 to 20 leave the paper's 156 validation patches from this many."""
PUBLISHED_PCT = {"RNN": 87.18, "LSTM": 90.38, "GRU": 89.74, STACK: 98.72}
FIGURES = STUDY_FIGURES


def reproduce(options: Options) -> Reproduction:
    study = run_study(options, "recurrent-artmap", STACK, PATCHES)
    rows = [study.draw_row(f"{name} accuracy %", name, pct) for name, pct in PUBLISHED_PCT.items()]
    rows += [
        study.folder_row(f"{name} accuracy %", name, pct, study.fewest)
        for name, pct in PUBLISHED_PCT.items()
        if name != STACK
    ]
    rows += study.folder_rows(f"{STACK} accuracy %", STACK, PUBLISHED_PCT[STACK])
    return Reproduction(
        title="Recurrent ensemble with fuzzy ARTMAP (Das and Mohanty, 2022)",
        data=study.data,
        rows=(*rows, *study.patient_rows()),
        verdict=study.verdict(STACK, PUBLISHED_PCT[STACK]),
        notes=(
            study.leak,
            "The paper scores its validation patches. Here those stop the networks and fit the "
            "ARTMAP, which recalls what it was fitted on, so the untouched fifth is scored.",
        ),
        figures=study_figures(study, STACK, PUBLISHED_PCT[STACK]),
    )
