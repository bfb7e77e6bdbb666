"""The head and its cross-validation, on embeddings whose truth is known."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn.linear_model import Ridge
from sklearn.metrics import roc_auc_score

from lobule.core.progress import silent
from lobule.inference.card import ModelCard
from lobule.inference.head import Bag, load_head
from lobule.learning import cross_validation, fitting, instances
from lobule.learning.confounding import find_confounders
from lobule.learning.cross_validation import learn_head
from lobule.learning.evidence import Evidence
from lobule.learning.examples import UNMARKED
from lobule.learning.fitting import Design, fit_head, pooled_logits
from lobule.learning.instances import Instances, Space
from lobule.validation.operating_point import Aim
from tests.learning.kit import WIDTH, bags, example

TUMOUR = (1,)


def learned(examples, tumour=TUMOUR, **aim):
    return learn_head(examples, 2, tumour, Aim(**aim), 0, silent)


def chances(head, examples):
    return np.array([head.read(one.bag()).probabilities()[1] for one in examples])


def labels(examples):
    return np.array([one.label for one in examples])


def evidence(examples, result, tumour=("b",)):
    card = ModelCard(name="m", mpp=2, tile_px=224, classes=("a", "b"), tumour_classes=tumour)
    return Evidence(card, examples, result.held_out)


@pytest.fixture(scope="module")
def focal():
    return learned(bags(60))


def test_two_tiles_in_thirty_are_found_from_the_slides_labels_alone(focal):
    new = bags(200, seed=1)
    assert focal.design.is_focal
    assert roc_auc_score(labels(new), chances(focal.head, new)) > 0.97
    positive = new[1].bag()
    assert focal.head.read(positive).salience.argmax() < 2
    assert (focal.held_out.telling[1::2, 1] < 2).mean() > 0.9


def test_a_focus_is_not_diluted_by_ten_times_the_tissue(focal):
    large = bags(40, tiles=300, seed=2)[1::2]
    assert (chances(focal.head, large) >= focal.threshold).mean() >= 0.9


def test_the_probabilities_are_calibrated_on_new_slides():
    head = learned(bags(800, tiles=4, witnesses=4, signal=0.4)).head
    new = bags(2000, tiles=4, witnesses=4, signal=0.4, seed=1)
    chance, truth = chances(head, new), labels(new)
    for low in (0, 0.25, 0.5, 0.75):
        inside = (chance >= low) & (chance < low + 0.25)
        assert truth[inside].mean() == pytest.approx(chance[inside].mean(), abs=0.09)


@pytest.mark.parametrize(("aim", "side"), [("sensitivity", 1), ("specificity", 0)])
def test_an_aim_holds_on_new_slides(aim, side):
    result = learned(bags(300, tiles=4, witnesses=4, signal=0.4), **{aim: 0.9})
    new = bags(2000, tiles=4, witnesses=4, signal=0.4, seed=1)[side::2]
    assert 0.85 < ((chances(result.head, new) >= result.threshold) == side).mean() < 0.96


def test_a_patients_slides_never_vouch_for_each_other():
    """The labels are random, and each patient's four slides are nearly the same."""
    random, made = np.random.default_rng(0), []
    for patient in range(30):
        own = random.normal(size=WIDTH)
        slides = (own + 0.3 * random.normal(size=(6, WIDTH)) for _ in range(4))
        made += [example(tiles, patient % 2, patient) for tiles in slides]
    honest = evidence(made, learned(made, ()), ())
    assert honest.class_scores.classes["b"].auc.value < 0.72 and honest.objection
    apart = [replace(one, patient=at) for at, one in enumerate(made)]
    assert evidence(apart, learned(apart, ()), ()).class_scores.classes["b"].auc.value > 0.9


def test_nothing_is_fitted_to_the_slides_of_the_fold_that_is_tested(monkeypatch):
    made, seen = bags(20), []
    of, fit = Space.of, cross_validation.fit_head
    monkeypatch.setattr(
        Space, "of", lambda some, seed: seen.append({o.patient for o in some}) or of(some, seed)
    )
    monkeypatch.setattr(
        cross_validation,
        "fit_head",
        lambda tiles, *rest: seen.append(set(tiles.patients)) or fit(tiles, *rest),
    )
    learned(made)
    assert seen[::2] == seen[1::2]
    left_out = [patient for some in seen[:-2:2] for patient in set(range(20)) - some]
    assert sorted(left_out) == list(range(20))


def test_few_labels_do_no_worse_than_a_good_prior():
    def cohort(count, seed):
        random = np.random.default_rng(seed)
        noise = random.normal(size=(count, 4, 384))  # as wide as the narrowest usual encoder
        priors = random.normal(6 * (np.arange(count) % 2) - 3, 3)
        return [example(noise[at], at % 2, at, np.full(4, priors[at])) for at in range(count)]

    new = cohort(400, 9)
    alone = roc_auc_score(labels(new), [one.prior[0] for one in new])
    for seed in range(3):
        head = learned(cohort(12, seed)).head
        assert roc_auc_score(labels(new), chances(head, new)) > alone - 0.04


def test_outlines_teach_what_a_few_labels_cannot():
    made = bags(8, tiles=100, witnesses=4, signal=1.5)
    marks = np.where(np.arange(100) < 4, 1, UNMARKED)
    outlined = [replace(one, marks=marks) if one.label else one for one in made]
    tiles = np.random.default_rng(1).normal(size=(400, WIDTH))
    tiles[:200, :4] += 1.5

    def by_tile(examples):
        reading = learned(examples).head.read(example(tiles, 0, 0).bag())
        return roc_auc_score(np.arange(400) < 200, reading.logits @ [-1, 1])

    assert by_tile(outlined) > max(0.9, by_tile(made) + 0.05)


def test_the_tile_scorer_is_a_weighted_ridge_regression():
    made = bags(14, tiles=5)[:-3]
    tiles = Instances.of(made, 2, Space.of(made, 0), 0)
    weights, bias = fitting._scorer(tiles, Design())
    truth = tiles.labels[tiles.slide]
    by_tile = (len(made) / 2 / np.bincount(tiles.labels))[truth] / 5
    oracle = Ridge(fitting._RIDGE).fit(tiles.coordinates, 8 * np.eye(2)[truth], by_tile)
    assert pytest.approx(oracle.coef_, abs=1e-4) == weights.T
    assert bias == pytest.approx(oracle.intercept_, abs=1e-3)


@pytest.mark.parametrize(
    "design", [Design(), Design(guide=0.5), Design(TUMOUR, True, True, prior_weight=0.3)]
)
def test_the_saved_head_ranks_slides_as_the_fitting_did(design, tmp_path):
    random = np.random.default_rng(0)
    made = []
    for one in bags(20, tiles=9):
        near = random.uniform(0, 900, (9, 2))
        bag = Bag(one.features(), near, random.uniform(0.2, 1, 9), random.normal(size=9))
        made.append(replace(one, held=bag))
    space = Space.of(made, 0)
    tiles = Instances.of(made, 2, space, 0)
    (tmp_path / "head.npz").write_bytes(fit_head(tiles, space, [design], 0).head.to_bytes())
    head = load_head(tmp_path / "head.npz")
    (fitted,) = pooled_logits(tiles, tiles, [design])
    readings = (head.read(one.bag()) for one in made)
    saved = [softmax(one.salience) @ one.logits @ [-1, 1] for one in readings]
    assert np.corrcoef(fitted @ [-1, 1], saved)[0, 1] > 0.99999


def test_a_cohort_too_large_for_memory_is_learned_from_a_sample(monkeypatch):
    monkeypatch.setattr(instances, "MAX_TILES", 400)
    made = bags(40, tiles=50, witnesses=20)
    assert len(Instances.of(made, 2, Space.of(made, 0), 0).slide) <= 400
    assert roc_auc_score(labels(made), learned(made).held_out.probabilities[:, 1]) > 0.95


def test_tiles_unlike_any_that_were_learned_from_are_told_apart(focal):
    tiles = np.random.default_rng(3).normal(size=(30, WIDTH))
    tiles[:5, 10:] += 3
    assert focal.head.read(example(tiles, 0, 0).bag()).is_unfamiliar.tolist() == [
        at < 5 for at in range(30)
    ]


@given(st.integers(0, 2**32), st.integers(1, 40))
def test_the_order_of_a_slides_tiles_does_not_matter(focal, seed, count):
    random = np.random.default_rng(seed)
    parts = (
        random.normal(size=(count, WIDTH)).astype(np.float32),
        random.uniform(0, 2000, (count, 2)),
        random.uniform(0, 1, count),
        random.normal(size=count),
    )
    order = random.permutation(count)
    one, other = (focal.head.read(Bag(*(p[rows] for p in parts))) for rows in (..., order))
    assert other.logits == pytest.approx(one.logits[order], abs=1e-3)
    assert one.probabilities().sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ("shipped", "objection"),
    [("guesses", None), ("is right", "do not show"), ("is absent", "could not")],
)
def test_only_a_gain_on_the_shipped_model_is_recommended(focal, shipped, objection):
    made, random = bags(60), np.random.default_rng(0)
    scores = {"guesses": random.random(60), "is right": labels(made), "is absent": [np.nan] * 60}
    made = [replace(one, shipped_score=s) for one, s in zip(made, scores[shipped], strict=True)]
    found = evidence(made, focal).objection
    assert found is None if objection is None else objection in found or "worse" in found


def test_the_learning_curve_tells_a_shortage_of_slides_from_plenty():
    shortages = (bags(60, tiles=2, witnesses=2, signal=0.7, seed=seed) for seed in range(4))
    outlooks = [evidence(few, learned(few)).outlook for few in shortages]
    assert sum("would probably help" in one for one in outlooks) >= 3
    plenty = bags(200, signal=8)
    assert "little left" in evidence(plenty, learned(plenty)).outlook


def test_a_site_or_scale_that_gives_the_label_away_is_named():
    tiles = np.zeros((1, WIDTH))
    made = [example(tiles, n % 2, n, mpp_x=0.25 if n % 2 and n > 4 else 0.5) for n in range(40)]
    details = {"Site": ["Leeds", "Porto"] * 20, "scanner": ["A", "A", "B", "B"] * 10}
    found = {one.name: one.balanced_accuracy for one in find_confounders(made, details)}
    assert found == {"scale": 0.95, "column 'Site'": 1}
    assert find_confounders(made[:4], details) == ()
