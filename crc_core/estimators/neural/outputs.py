"""Output layers that are solved on a network's top hidden layer, not trained with it.

Each member solves its own, on its own rows, with equal weight on cases and controls.
"""

import torch
from torch import Tensor

from crc_core.estimators.neural.layers import Weights, activations, perceptron
from crc_core.estimators.neural.stack import Stack

ELM_RIDGE = 0.01
SVM_C = 1.0


def with_elm_output(weights: Weights, stack: Stack) -> Weights:
    """An extreme learning machine (Huang et al. 2006): B = (HᵀH + 0.01·I)⁻¹Hᵀy."""
    top = activations(weights, stack.x)[-1].double()
    # H holds the logistic units that these tanh units stand for.
    centre, spread = torch.tensor(-1.0), torch.tensor(2.0)
    rule = _ridge(_design(top, centre, spread), stack.targets.double(), _row_weights(stack), ELM_RIDGE)
    return _with_rule(weights, rule, centre, spread)


def with_svm_output(weights: Weights, stack: Stack) -> Weights:
    """A linear SVM with squared hinge loss on the z-scores of the top layer.

    Newton's method for it is ridge regression on the rows inside the margin, repeated (Keerthi and DeCoste
    2005). Solving the whole stack at once costs less than the input checks of one scikit-learn SVM a member.
    """
    top, signs, rows = activations(weights, stack.x)[-1].double(), stack.targets.double(), _row_weights(stack)
    centre, spread = _moments(top, (rows > 0).double())
    design, penalty = _design(top, centre, spread), 1 / (2 * SVM_C)
    rule, members = torch.zeros_like(design[:, None, :, 0]), torch.arange(len(stack))
    fractions = torch.tensor([[0.0], [1.0], [0.5], [0.1], [0.01]], dtype=torch.float64)
    for _ in range(50):
        inside = signs * (rule @ design)[:, 0] < 1
        trials = rule + fractions * (_ridge(design, signs, rows * inside, penalty) - rule)
        losses = (1 - signs * (trials @ design)).relu_().square_() @ rows[..., None]
        best = (losses[..., 0] + penalty * trials.square().sum(2)).argmin(1)
        rule, before = trials[members, best, None], rule
        if torch.allclose(rule, before):
            break
    return _with_rule(weights, rule, centre, spread)


def with_standard_output(weights: Weights, stack: Stack) -> Weights:
    """The same output layer, shifted and scaled to give z-scores."""
    centre, spread = _moments(perceptron(weights, stack.x)[:, None], stack.training)
    return [*weights[:-2], weights[-2] / spread, (weights[-1] - centre) / spread]


def _row_weights(stack: Stack) -> Tensor:
    """With a mean of 1 over each member's rows, so that a penalty counts for less as rows are added."""
    return stack.training.double() * (stack.training > 0).sum(1, keepdim=True)


def _moments(values: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
    """Each unit's weighted mean and standard deviation. A unit that hardly varies is not blown up."""
    shares = (rows / rows.sum(1, keepdim=True))[..., None]
    mean = values @ shares
    return mean, ((values - mean).square() @ shares).sqrt().clamp(min=1e-3)


def _design(top: Tensor, centre: Tensor, spread: Tensor) -> Tensor:
    return torch.cat([(top - centre) / spread, torch.ones_like(top[:, :1])], dim=1)


def _ridge(design: Tensor, targets: Tensor, rows: Tensor, penalty: float) -> Tensor:
    weighted = design * rows[:, None]
    gram = weighted @ design.mT + penalty * torch.eye(design.shape[1], dtype=design.dtype)
    return torch.linalg.solve(gram, weighted @ targets)[:, None]


def _with_rule(weights: Weights, rule: Tensor, centre: Tensor, spread: Tensor) -> Weights:
    """Make a rule over `_design` the output layer."""
    matrix = rule[..., :-1].mT / spread
    bias = rule[..., -1:] - (matrix * centre).sum(1, keepdim=True)
    return [*weights[:-2], matrix.mT.to(weights[-1].dtype), bias.to(weights[-1].dtype)]
