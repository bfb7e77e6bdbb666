"""What `learn` achieves on pictures that it did not learn from, beside attention pooling.

    python -m benchmarks.learning_scores TEACHING TESTING [PART...] [--encoder E] [--breakhis CSV]

TEACHING and TESTING are two halves of BACH, each with the folders normal, benign, insitu and
invasive, of fields at 0.42 µm per pixel. The parts are fields, few, slides and breakhis. The CSV
has the path, label, patient and magnification of BreakHis's pictures.

A learned model reads the test pictures' stored embeddings, which gives what `map` gives, and lets
several models share them.
"""

import argparse
import csv
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

import lobule
from benchmarks.attention_pooling import attention_pooling
from benchmarks.outside_scores import BACH_MPP, fields_of, laid_out, shrunk
from benchmarks.timing import WORK
from lobule.core.progress import silent
from lobule.datasets.splits import repeated_folds
from lobule.evaluation.counts import proportion
from lobule.evaluation.scores import resample
from lobule.inference.encoder import load_encoder
from lobule.learning.baseline import with_shipped_scores
from lobule.learning.cross_validation import answers_of, learn_head
from lobule.learning.diagnoses import read_diagnoses
from lobule.learning.embedding import embed
from lobule.learning.examples import held_in_memory, read_examples
from lobule.results.options import Options
from lobule.validation.operating_point import Aim

HOME = WORK / "learning"
CARCINOMA = ("insitu", "invasive")
SLIDES, FIELDS_ON_A_SLIDE, FEW, DRAWS = 80, 12, 40, 10
BREAKHIS_MPP = {"100X": 1.0, "200X": 0.5}


def embedded(data: Path, encoder: str, tumour=CARCINOMA, mpp=BACH_MPP):
    """The examples by each encoder: the one that is named joins the shipped features to its own."""
    diagnoses, home = read_diagnoses(data, tumour, None, None, None), HOME / data.stem
    folders = embed(
        diagnoses.entries, load_encoder(encoder), Options(mpp=mpp), None, home / "tiles"
    )
    examples, _ = read_examples(diagnoses, folders)
    examples = held_in_memory(with_shipped_scores(examples, diagnoses, home / "shipped")[0])
    width = load_encoder("shipped").open(224, 1).width
    offline = [
        replace(e, held=replace(e.bag(), features=e.features()[:, -width:])) for e in examples
    ]
    return {encoder: examples, "offline": offline}, diagnoses


def learned_answers(train, test, diagnoses):
    tumour = tuple(map(diagnoses.classes.index, diagnoses.tumour))
    learned = learn_head(train, len(diagnoses.classes), tumour, Aim(), 0, silent)
    answers = [answers_of(learned.head.read(e.bag()), tumour, learned.threshold) for e in test]
    return tuple(map(np.array, zip(*answers, strict=True)))


def attended_answers(train, test, diagnoses):
    chances = attention_pooling(train, test, len(diagnoses.classes))
    return chances, chances[:, np.isin(diagnoses.classes, diagnoses.tumour)].sum(axis=1) >= 0.5


def described(test, diagnoses, chances, is_flagged) -> str:
    """What was not assessed counts as named wrongly, and is in no other figure."""
    is_tumour, seen = np.isin(diagnoses.classes, diagnoses.tumour), ~np.isnan(chances[:, 0])
    labels, patients = np.array([(one.label, one.patient) for one in test])[seen].T
    chances, is_flagged = chances[seen], is_flagged[seen]
    called = np.where(is_tumour == is_flagged[:, None], chances, -1).argmax(axis=1)
    tumour = chances[:, is_tumour].sum(axis=1).clip(0, 1)
    scores = resample(is_tumour[labels], tumour, groups=patients, called=is_flagged).scores
    flagged = (
        f"{name} {proportion(is_flagged[labels == at].sum(), (labels == at).sum()).text(0, True)}"
        for at, name in enumerate(diagnoses.classes)
    )
    right = proportion((called == labels).sum(), len(test))
    return (
        f"{seen.sum()} of {len(test)} assessed; right {right}; AUC {scores.auc}; "
        f"balanced accuracy {scores.balanced_accuracy}; flagged: {', '.join(flagged)}"
    )


def contest(train, test, diagnoses) -> Iterator[str]:
    for name in train:
        answers = learned_answers(train[name], test[name], diagnoses)
        yield f"learn, {name}: {described(test[name], diagnoses, *answers)}"
    name = next(iter(train))
    answers = attended_answers(train[name], test[name], diagnoses)
    yield f"attention pooling, {name}: {described(test[name], diagnoses, *answers)}"
    is_tumour = np.isin(diagnoses.classes, diagnoses.tumour)
    scores = np.array([one.shipped_score for one in test[name]])[:, None]
    chances = np.where(is_tumour, scores / is_tumour.sum(), (1 - scores) / (~is_tumour).sum())
    yield f"shipped: {described(test[name], diagnoses, chances, scores[:, 0] >= 0.5)}"


def field_lines(given) -> Iterator[str]:
    (train, diagnoses), (test, _) = (embedded(half, given.encoder) for half in given.halves)
    return contest(train, test, diagnoses)


def few_lines(given) -> Iterator[str]:
    """From ten fields of each class, drawn several times."""
    (train, diagnoses), (test, _) = (embedded(half, given.encoder) for half in given.halves)
    is_tumour = np.isin(diagnoses.classes, diagnoses.tumour)
    contenders = [(f"learn, {name}", name, learned_answers, DRAWS) for name in train]
    for title, name, answers, draws in (
        *contenders,
        ("attention", given.encoder, attended_answers, 3),
    ):
        aucs, truth = [], is_tumour[[one.label for one in test[name]]]
        for draw in range(draws):
            order = np.random.default_rng(draw).permutation(len(train[name]))
            by_class = ([at for at in order if train[name][at].label == c] for c in range(4))
            few = sorted(at for rows in by_class for at in rows[: FEW // 4])
            chances, _ = answers([train[name][at] for at in few], test[name], diagnoses)
            tumour, seen = chances[:, is_tumour].sum(axis=1).clip(0, 1), ~np.isnan(chances[:, 0])
            aucs.append(resample(truth[seen], tumour[seen], resamples=2).scores.auc.value)
        spread = f"from {min(aucs):.3f} to {max(aucs):.3f}"
        yield f"{title}: mean AUC {np.mean(aucs):.3f} of {draws} draws, {spread}"


def write_slides(bach: Path, seed: int) -> Path:
    """Normal and benign fields that touch. Every second slide has one or two of carcinoma."""
    manifest, random = HOME / f"slides-{bach.name}.csv", np.random.default_rng(seed)
    rows = [("path", "label", "patient")]
    for number in range(SLIDES):
        fields = random.choice(
            fields_of(bach, "normal", "benign"), FIELDS_ON_A_SLIDE, replace=False
        )
        places = random.choice(len(fields), random.integers(1, 3) * (number % 2), replace=False)
        fields[places] = random.choice(fields_of(bach, *CARCINOMA), len(places), replace=False)
        path = HOME / manifest.stem / "pictures" / f"{number}.jpg"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            laid_out([laid_out([*map(shrunk, fields)], 3, 0)], 1, 100).save(path, quality=90)
        rows.append((str(path), "malignant" if number % 2 else "benign", path.stem))
    with manifest.open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return manifest


def slide_lines(given) -> Iterator[str]:
    manifests = (write_slides(half, seed) for seed, half in enumerate(given.halves))
    (train, diagnoses), (test, _) = (
        embedded(m, given.encoder, (), 2 * BACH_MPP) for m in manifests
    )
    return contest(train, test, diagnoses)


def breakhis_lines(given) -> Iterator[str]:
    """By patient. The shipped networks learned from BreakHis, so they take no part."""
    with given.breakhis.open() as file:
        rows = [row for row in csv.DictReader(file) if row["magnification"] in BREAKHIS_MPP]
    with (manifest := HOME / "breakhis.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(("path", "label", "patient", "mpp"))
        for row in rows:
            path, mpp = (
                given.breakhis.absolute().parent / row["path"],
                BREAKHIS_MPP[row["magnification"]],
            )
            writer.writerow((path, row["label"], row["patient"], mpp))
    tiles = HOME / "breakhis"
    lobule.tile_slides(
        manifest, tiles, model=given.encoder, output="layers", tile_mpp=1, min_tissue=0.1
    )
    diagnoses = read_diagnoses(tiles, (), None, None, None)
    examples = held_in_memory(read_examples(diagnoses, diagnoses.embedded)[0])
    labels, patients = np.array([(one.label, one.patient) for one in examples]).T
    yield f"{len(examples)} pictures of {len(set(patients))} patients"
    for name, answers in (("learn", learned_answers), ("attention pooling", attended_answers)):
        chances, is_flagged = np.zeros((len(labels), 2)), np.zeros(len(labels), bool)
        for train, test in repeated_folds(labels, patients, folds=5):
            parts = ([examples[at] for at in rows] for rows in (train, test))
            chances[test], is_flagged[test] = answers(*parts, diagnoses)
        yield f"{name}: {described(examples, diagnoses, chances, is_flagged)}"


def main() -> None:
    parts = {
        "fields": field_lines,
        "few": few_lines,
        "slides": slide_lines,
        "breakhis": breakhis_lines,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("halves", type=Path, nargs=2)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--encoder", default="facebook/dinov2-small")
    parser.add_argument("--breakhis", type=Path)
    given = parser.parse_args()
    HOME.mkdir(parents=True, exist_ok=True)
    for name in given.parts or [name for name in parts if name != "breakhis" or given.breakhis]:
        for line in parts[name](given):
            print(f"{name}: {line}", flush=True)


if __name__ == "__main__":
    main()
