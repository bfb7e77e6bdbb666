import numpy as np
import pytest
from scipy.special import expit
from sklearn.decomposition import KernelPCA
from sklearn.metrics import roc_auc_score

torch = pytest.importorskip("torch")

from lobule.estimators import CosineKernelPCA, FuzzyARTMAP  # noqa: E402
from lobule.training.fitting.calibration import calibrate, choose_threshold  # noqa: E402
from lobule.training.networks import recurrent  # noqa: E402
from lobule.training.networks.densenet import DenseNet  # noqa: E402
from lobule.training.networks.stacking import fit_artmap  # noqa: E402


def test_densenet201_has_its_published_number_of_weights():
    assert sum(weight.numel() for weight in DenseNet(2).features.parameters()) == 18_092_928


def test_the_projection_is_the_papers_normalisation_and_cosine_kernel_pca():
    tiles = torch.rand(40, 3, 6, 6, generator=torch.Generator().manual_seed(0))
    grey = np.einsum("nchw,c->nhw", tiles.numpy(), [0.299, 0.587, 0.114]).reshape(40, -1)
    rows = (grey - grey.mean(1, keepdims=True)) / np.ptp(grey, axis=1, keepdims=True)
    pca = CosineKernelPCA(5).fit(recurrent.grey_rows(tiles).numpy())
    ours = recurrent.Projection(pca.mean_, pca.components_)(tiles)[:, 0].numpy()
    theirs = KernelPCA(5, kernel="cosine").fit_transform(rows)
    assert np.abs(ours) == pytest.approx(np.abs(theirs), abs=1e-3)


def test_the_sequence_is_the_components_rotated_and_a_turned_tile_gets_the_same_answer():
    tiles = torch.rand(40, 3, 12, 12, generator=torch.Generator().manual_seed(0))
    pca = CosineKernelPCA(30).fit(recurrent.grey_rows(tiles).numpy())
    projection = recurrent.Projection(pca.mean_, recurrent.by_place(pca.components_))
    ours, plain = projection(tiles)[:, 0].numpy(), pca.transform(recurrent.grey_rows(tiles).numpy())
    assert ours.shape == (40, 500)
    assert ours @ ours.T == pytest.approx(plain @ plain.T, abs=1e-4)
    network = torch.nn.Sequential(projection, recurrent.Recurrent("GRU", 2)).requires_grad_(False)
    assert network(tiles.rot90(1, (2, 3))).numpy() == pytest.approx(
        network(tiles).numpy(), abs=1e-5
    )


def test_the_stack_ranks_as_well_as_its_best_network_where_classes_overlap():
    random = np.random.default_rng(0)
    log_odds = random.normal(-1, 1.5, 6000)
    labels = (random.random(6000) < expit(log_odds)).astype(int)
    tumour = expit(log_odds[:, None] + random.normal(0, [0.3, 1, 3], (6000, 3)))
    opinions = np.stack([1 - tumour, tumour], 2)
    artmap = fit_artmap(opinions[:3000], labels[:3000])
    stack = artmap.predict_proba(opinions[3000:].reshape(-1, 6))[:, 1]
    best = roc_auc_score(labels[3000:], tumour[3000:, 0])
    assert roc_auc_score(labels[3000:], stack) > best - 0.003


def test_densenet_trains_on_the_sums_that_it_answers_with():
    network, tiles = DenseNet(2, (1, 1, 1, 1)).eval(), torch.rand(2, 3, 50, 50)
    expected = network(tiles)
    for module in network.modules():
        module.training = not isinstance(module, torch.nn.BatchNorm1d | torch.nn.BatchNorm2d)
    assert torch.allclose(network(tiles), expected, atol=1e-5)


def test_the_exported_artmap_is_the_fitted_one():
    random = np.random.default_rng(0)
    rows, new = random.random((2, 200, 6), np.float32)
    artmap = FuzzyARTMAP(bounds=(0, [1, 1, 2, 2, 5, 5])).fit(rows, random.integers(3, size=200))
    ours = recurrent.CategoryChoice(artmap, 3)(torch.from_numpy(new)).softmax(1).numpy()
    assert ours == pytest.approx(artmap.predict_proba(new), abs=1e-4)


def test_calibration_undoes_a_known_overconfidence():
    random = np.random.default_rng(0)
    true_logit = random.normal(0, 2, 8000)
    labels = (random.random(8000) < expit(true_logit)).astype(int)
    logits = torch.tensor(np.c_[np.zeros(8000), 3 * true_logit + 2], dtype=torch.float32)[None]
    fitted = calibrate(torch.nn.Identity(), logits, labels)(logits[0])[:, 1].detach().numpy()
    assert fitted == pytest.approx(expit(true_logit), abs=0.03)


@pytest.mark.parametrize("gap", [1e-4, 0.03, 300])
def test_calibration_stays_finite_on_a_few_separated_tiles(gap):
    labels = np.arange(12) % 2
    logits = torch.tensor(np.c_[np.zeros(12), gap * (labels - 0.2)], dtype=torch.float32)[None]
    fitted = calibrate(torch.nn.Identity(), logits, labels)(logits[0])[:, 1]
    assert 0 <= fitted[0] < fitted[1] <= 1


def test_a_weak_model_does_not_call_everything_tumour():
    random = np.random.default_rng(0)
    is_tumour = random.random(5000) < 0.27
    probabilities = expit(-1 + 0.3 * (0.3 * is_tumour + random.normal(size=5000)))
    assert 0.2 < np.mean(probabilities >= choose_threshold(is_tumour, probabilities)) < 0.8


def test_the_threshold_falls_between_separated_classes():
    is_tumour = np.arange(100) < 30
    assert 0.65 < choose_threshold(is_tumour, np.where(is_tumour, 0.9, 0.6)) < 0.85
