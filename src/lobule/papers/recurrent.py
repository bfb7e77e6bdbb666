"""Das and Mohanty (2022): an RNN, an LSTM and a GRU under a fuzzy ARTMAP."""

from dataclasses import replace

import numpy as np

from lobule.estimators import FuzzyARTMAP
from lobule.papers.image_figures import STUDY_FIGURES, study_figures
from lobule.papers.image_protocols import Draw, accuracy_row, run_study
from lobule.papers.results import Options, Reproduction, Row

STACK = "Stack"
PATCHES = 975
"""Two splits of 80 to 20 leave the paper's 156 validation patches from this many."""
PUBLISHED_PCT = {"RNN": 87.18, "LSTM": 90.38, "GRU": 89.74, STACK: 98.72}
PASSES = 20
"""Over the scored patches: enough for an ARTMAP's categories to stop changing."""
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
    rows.append(recall_row(study.draws, PASSES))
    return Reproduction(
        title="Recurrent ensemble with fuzzy ARTMAP (Das and Mohanty, 2022)",
        data=study.data,
        rows=(*rows, *study.patient_rows()),
        verdict=study.verdict(STACK, PUBLISHED_PCT[STACK]),
        notes=(
            study.leak,
            "The paper scores its validation patches. Here those stop the networks and fit the "
            "ARTMAP, which recalls what it was fitted on, so the untouched fifth is scored.",
            f"One row makes that slip on purpose, in {PASSES} passes over the scored patches; a "
            f"single pass gives {recall_row(study.draws, 1).measured:.1f}%. That is memory, and "
            "not accuracy on new patches.",
        ),
        figures=study_figures(study, STACK, PUBLISHED_PCT[STACK]),
    )


def recall_row(draws: list[Draw], passes: int) -> Row:
    """The stack with a common slip: its ARTMAP learns the very patches that it scores."""
    name = f"{STACK} accuracy %, with the ARTMAP fitted to the patches that it scores"
    recalled = [_recalled(draw, passes) for draw in draws]
    return accuracy_row(name, recalled, STACK, PUBLISHED_PCT[STACK])


def _recalled(draw: Draw, passes: int) -> Draw:
    """Unlike the one that `train` fits, this is the textbook ARTMAP, which learns every row."""
    tumour = np.column_stack([p for name, p in draw.probabilities.items() if name != STACK])
    outputs, artmap = np.hstack([1 - tumour, tumour]), FuzzyARTMAP(bounds=(0, 1))
    for _ in range(passes):
        artmap.partial_fit(outputs, draw.is_tumour)
    return replace(draw, probabilities={STACK: artmap.predict(outputs).astype(np.float32)})
