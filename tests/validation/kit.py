import csv

import numpy as np


def write_rows(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def read_rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def slide(name, score, truth, **others):
    """A summary's row. A score of None is a slide that was not assessed."""
    decision = "cannot_assess" if score is None else "not_" * (score < 0.5) + "suspicious"
    own = {"file": f"{name}.svs", "decision": decision, "reason": "why", "score": score}
    return own | {"folder": "", "path": f"/scans/{name}.svs", "truth": truth, **others}


def cohort(patients, each=1, shift=0.0, seed=0):
    """Odd patients have carcinoma. `shift` is added to the log-odds of every score."""
    random = np.random.default_rng(seed)
    return [
        slide(
            f"{patient}-{n}",
            round(float(1 / (1 + np.exp(-random.normal(patient % 2 * 3 - 1.5 + shift)))), 6),
            "malignant" if patient % 2 else "benign",
            patient=f"P{patient}",
            site="Leeds" if patient % 4 < 2 else "Porto",
        )
        for patient in range(patients)
        for n in range(each)
    ]
