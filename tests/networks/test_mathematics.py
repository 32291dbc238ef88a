"""Each hand-written method against a reference that shares no code with it."""

from itertools import islice, pairwise

import numpy as np
import pytest
import torch
from scipy.optimize import least_squares
from scipy.special import expit
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neural_network import BernoulliRBM
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, minmax_scale
from sklearn.svm import LinearSVC

from crc_core.estimators.neural import backpropagation, genetic, marquardt, rbm, sequences
from crc_core.estimators.neural.layers import (
    activations,
    dense,
    flatten,
    new_layer,
    new_perceptron,
    perceptron,
)
from crc_core.estimators.neural.outputs import with_elm_output, with_svm_output
from crc_core.estimators.neural.stack import Stack


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def normal(rng, *shape):
    return torch.tensor(rng.normal(size=shape))


def random_perceptron(inputs, layers, rng):
    return [normal(rng, *part.shape) / 2 for part in new_perceptron(inputs, layers, rng)]


def two_members(rng, dtype=torch.float64):
    """Member 0 trains on all 200 rows, and member 1 on the first 150."""
    X = rng.normal(size=(200, 4))
    y = (rng.random(200) < expit(X[:, 0] - X[:, 1] - 1)).astype(int)
    trains = np.arange(200) < np.array([[200], [150]])
    return X, y, trains, Stack.of(torch.tensor(X.T, dtype=dtype), y, np.arange(200), trains, ~trains)


def plain_perceptron(vector, X, sizes):
    """NumPy only, with the weights in the order that `flatten` gives."""
    for layer, (inputs, units) in enumerate(pairwise(sizes)):
        matrix, bias, vector = np.split(vector, [inputs * units, (inputs + 1) * units])
        X = (np.tanh(X) if layer else X) @ matrix.reshape(units, inputs).T + bias
    return X[:, 0]


def test_a_cd1_step_follows_the_formula(rng):
    v, draws = rng.random((7, 5)), rng.random((7, 3))
    W, b, c = rng.normal(size=(5, 3)), rng.normal(size=5), rng.normal(size=3)
    machine = rbm.Machine(*map(torch.tensor, (W, b, c)))
    machine.learn(torch.tensor(v), torch.tensor(draws), rate=0.3)

    p0 = expit(v @ W + c)
    v1 = expit((draws < p0) @ W.T + b)
    p1 = expit(v1 @ W + c)
    np.testing.assert_allclose(machine.matrix, W + 0.3 * ((v.T @ p0 - v1.T @ p1) / 7 - 1e-4 * W))
    np.testing.assert_allclose(machine.visible_bias, b + 0.3 * (v - v1).mean(0))
    np.testing.assert_allclose(machine.hidden_bias, c + 0.3 * (p0 - p1).mean(0))


def test_training_a_machine_raises_scikit_learns_pseudo_likelihood(rng, monkeypatch):
    patterns = rng.random((3, 20)) < 0.5
    data = (patterns[rng.integers(3, size=500)] ^ (rng.random((500, 20)) < 0.05)).astype(np.float32)

    def likelihood():
        machine, judge = (
            rbm.fit_machine(torch.tensor(data), 8, rng),
            BernoulliRBM(8, random_state=0).fit(data[:1]),
        )
        judge.components_ = machine.matrix.numpy().T
        judge.intercept_visible_, judge.intercept_hidden_ = (
            machine.visible_bias.numpy(),
            machine.hidden_bias.numpy(),
        )
        return judge.score_samples(data).mean()

    trained = likelihood()
    monkeypatch.setattr(rbm, "STEPS", 0)
    assert trained > 0.7 * likelihood()


def test_pretrained_tanh_layers_compute_what_the_machines_do(rng):
    X = StandardScaler().fit_transform(rng.gamma(2, size=(60, 6)))
    weights = rbm.pretrain(torch.tensor(X.T), (5, 3), np.random.default_rng(1))
    top = activations([*weights, None, None], torch.tensor(X.T))[-1][0].T

    data, same_draws = torch.tensor(minmax_scale(X)), np.random.default_rng(1)
    for units in (5, 3):
        data = rbm.fit_machine(data, units, same_draws).hidden(data)
    np.testing.assert_allclose((top + 1) / 2, data)


def test_the_elm_output_is_ridge_regression_on_each_members_own_rows(rng):
    _, y, trains, stack = two_members(rng)
    weights = stack.spread(random_perceptron(4, (6, 5), rng))
    scores = perceptron(with_elm_output(weights, stack), stack.x)
    H = np.column_stack([(activations(weights, stack.x)[-1][0].T + 1) / 2, np.ones(200)])
    for member, rows in enumerate(trains):
        balance = (rows.sum() / (2 * np.bincount(y[rows])))[y[rows]]
        ridge = Ridge(0.01, fit_intercept=False).fit(H[rows], 2 * y[rows] - 1, balance)
        np.testing.assert_allclose(scores[member], ridge.predict(H), atol=1e-9)


def test_the_svm_output_is_a_linear_svm_on_each_members_own_rows(rng):
    _, y, trains, stack = two_members(rng)
    weights = stack.spread(random_perceptron(4, (6, 4), rng))
    scores = perceptron(with_svm_output(weights, stack), stack.x)
    H = activations(weights, stack.x)[-1][0].T.numpy()
    for member, rows in enumerate(trains):
        svm = make_pipeline(StandardScaler(), LinearSVC(class_weight="balanced")).fit(H[rows], y[rows])
        np.testing.assert_allclose(scores[member], svm.decision_function(H), atol=1e-3)


@pytest.mark.parametrize("batches", [1, 2])
def test_descent_on_one_linear_layer_reaches_logistic_regression(rng, batches):
    X, y, trains, stack = two_members(rng, torch.float32)
    parts = torch.arange(200).tensor_split(batches)
    epochs = backpropagation._descend(
        lambda weights, x: dense(*weights, x)[:, 0], new_layer(4, 1, rng), stack, parts, stride=0.02
    )
    weights, _ = next(islice(epochs, 400, None))
    for found, rows in zip(flatten(weights), trains, strict=True):
        exact = LogisticRegression(alpha=1e-9, class_weight="balanced", tol=1e-9).fit(X[rows], y[rows])
        np.testing.assert_allclose(found, [*exact.coef_[0], *exact.intercept_], atol=0.01)


@pytest.mark.parametrize("rows", [12, 80], ids=["more weights than rows", "more rows than weights"])
def test_the_jacobian_and_the_marquardt_step_match_finite_differences(rng, rows):
    X, y, shares = rng.normal(size=(rows, 3)), rng.normal(size=rows), rng.dirichlet(np.ones(rows))
    weights = random_perceptron(3, (4, 3), rng)
    here = marquardt.Linearised(weights, *map(torch.tensor, (X.T, y, shares)))

    def errors(vector):
        return np.sqrt(shares) * (y - plain_perceptron(vector, X, (3, 4, 3, 1)))

    at = flatten(weights)[0].numpy()
    J = np.column_stack(
        [(errors(at - nudge) - errors(at + nudge)) / 2e-6 for nudge in 1e-6 * np.eye(len(at))]
    )
    step = np.linalg.solve(J.T @ J + 0.05 * np.eye(len(at)), J.T @ errors(at))
    np.testing.assert_allclose(here.jacobian().T, J, atol=1e-8)
    assert len(here.curvature()) == min(J.shape)
    np.testing.assert_allclose(here.step(here.curvature(), 0.05), step, atol=1e-7)
    assert here.gradient_size() == pytest.approx(np.linalg.norm(2 * J.T @ errors(at)))


def test_marquardt_reaches_minpacks_minimum(rng):
    X = rng.normal(size=(150, 2))
    truth = random_perceptron(2, (2,), rng)
    y = plain_perceptron(3 * flatten(truth)[0].numpy(), X, (2, 2, 1)) + 0.05 * rng.normal(size=150)
    start = [3 * part + 0.2 * normal(rng, *part.shape) for part in truth]

    def errors(vector):
        return y - plain_perceptron(vector, X, (2, 2, 1))

    steps = marquardt._steps(start, *map(torch.tensor, (X.T, y, np.full(150, 1 / 150))))
    costs = [np.sum(errors(weights[0].numpy()) ** 2) / 2 for weights in islice(steps, 80)]
    assert (np.diff(costs) <= 1e-12).all()
    assert costs[-1] == pytest.approx(
        least_squares(errors, flatten(start)[0].numpy(), method="lm").cost, rel=1e-4
    )


def test_breeding_keeps_each_populations_elites_and_favours_the_fit(rng):
    genes = normal(rng, 2, 2000, 1)
    children = genetic.breed(genes, genes[..., 0], 0.0, rng)
    np.testing.assert_array_equal(children[:, :2], genes.sort(dim=1).values[:, :2])
    # The least of three standard normal values has mean -3 / (2√π) and variance 1 + √3 / (2π) - 9 / (4π).
    assert children.mean() == pytest.approx(-1.5 / np.sqrt(np.pi), abs=0.06)
    # A blend over twice the parents' distance multiplies that variance by 7/6, in 80 % of the children.
    assert children.var() == pytest.approx(0.5595 * (0.2 + 0.8 * 7 / 6), rel=0.1)


def test_evolution_finds_each_populations_own_minimum(rng):
    minima = normal(rng, 3, 1, 5)
    genes = normal(rng, 3, 20, 5)
    for _ in range(80):
        genes = genetic.breed(genes, (genes - minima).square().sum(2), 0.05, rng)
    np.testing.assert_allclose(genes[:, 0], minima[:, 0], atol=0.05)


def test_the_search_returns_the_best_design_that_it_tried_and_stays_in_bounds(rng):
    _, _, _, stack = two_members(rng)
    tried = {}

    def train(layers, split, _):
        assert not (split.training * split.validation).any()
        assert layers not in tried
        tried[layers] = abs(sum(layers) - 70)
        return [], {"validation_loss": np.array([99, tried[layers]])}

    best = genetic.search_layers(train, stack, rng)
    assert tried[best] == min(tried.values()) < min(list(tried.values())[:8])
    assert {len(layers) for layers in tried} == {1, 2, 3}
    assert all(8 <= units <= 64 for layers in tried for units in layers)


@pytest.mark.parametrize("width", [1, 3, 5])
def test_convolution_matches_torchs(rng, width):
    x, kernels, bias = normal(rng, 2, 3, 7, 4), normal(rng, 2, 5, 3, width), normal(rng, 2, 5, 1)
    found = sequences.convolve(kernels.transpose(2, 3).flatten(2), bias, x)
    for member in range(2):
        expected = torch.conv1d(
            x[member].permute(2, 0, 1), kernels[member], bias[member, :, 0], padding="same"
        )
        np.testing.assert_allclose(found[member].permute(2, 0, 1), expected)


def test_the_recurrent_unit_matches_torchs(rng):
    x = normal(rng, 1, 3, 6, 4)
    weights = [normal(rng, 1, 15, 3), normal(rng, 1, 15, 1), normal(rng, 1, 15, 5), normal(rng, 1, 15, 1)]
    state = torch.zeros(4, 5, dtype=torch.float64)
    for place, found in enumerate(sequences.recur(weights, x)):
        matrices, biases = [part[0] for part in weights[::2]], [part.flatten() for part in weights[1::2]]
        state = torch.gru_cell(x[0, :, place].T, state, *matrices, *biases)
        np.testing.assert_allclose(found[0].T, state)


def test_the_recursive_cell_merges_up_a_tree(rng):
    x, matrix, bias = normal(rng, 1, 3, 5, 4), normal(rng, 1, 3, 6), normal(rng, 1, 3, 1)

    def cell(left, right):
        return torch.tanh(matrix[0] @ torch.cat([left, right]) + bias[0])

    a, b, c, d, e = x[0].unbind(1)
    np.testing.assert_allclose(sequences.merge(matrix, bias, x)[0], cell(cell(cell(a, b), cell(c, d)), e))


def test_reading_gives_each_run_of_columns_its_own_weights(rng):
    x, matrices = normal(rng, 8, 4), normal(rng, 2, 3, 5, 3)
    found = sequences.read(matrices, x)
    for place, run in enumerate(x.split(3)):
        np.testing.assert_allclose(found[:, :, place], matrices[:, place, :, : len(run)] @ run)
