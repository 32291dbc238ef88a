"""Levenberg–Marquardt training of a tanh perceptron on squared error (Hagan and Menhaj 1994)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from crc_core.estimators.neural.layers import (
    Weights,
    activations,
    dense,
    flatten,
    new_perceptron,
    one_thread,
    perceptron,
    unflatten,
)
from crc_core.estimators.neural.stack import Epochs, History, Stack, squared_error, stop_early

EPOCHS = 100
PATIENCE = 6
# Gentler than the customary 10, which leaps from too stiff to overfitted with no epoch to stop at between.
DAMPING_FACTOR = 3.0
MOST_DAMPING = 1e10


class Linearised:
    """One network's weighted errors r, and their Jacobian J with respect to its weights.

    A row of J is, layer by layer, an outer product: how the score responds to each unit (`responses`) times
    what the layer received (`inputs`). So JJᵀ and Jᵀv need no J, which would be huge for a wide table.
    """

    def __init__(self, weights: Weights, x: Tensor, targets: Tensor, shares: Tensor) -> None:
        # With a bias of its own for each row, one backward pass gives every row's responses.
        biases = [bias.expand(-1, -1, len(targets)).clone().requires_grad_() for bias in weights[1::2]]
        per_row = [part for layer in zip(weights[::2], biases, strict=True) for part in layer]
        received = activations(per_row, x)
        scores = dense(per_row[-2], per_row[-1], received[-1])[0, 0]
        roots = shares.sqrt()
        self.responses = [response[0] for response in torch.autograd.grad(scores @ roots, biases)]
        self.inputs = [x, *(layer[0].detach() for layer in received[1:])]
        self.errors = roots * (targets - scores.detach())
        self.is_wide = flatten(weights).numel() > len(targets)

    def jacobian(self) -> Tensor:
        """Jᵀ: weights × rows."""
        return torch.cat([part for d, a in self._layers() for part in ((d[:, None] * a).flatten(0, 1), d)])

    def pull_back(self, v: Tensor) -> Tensor:
        """Jᵀv."""
        return torch.cat([part for d, a in self._layers() for part in ((d * v @ a.T).flatten(), d @ v)])

    def curvature(self) -> Tensor:
        """The smaller of JJᵀ and JᵀJ."""
        if not self.is_wide:
            jacobian = self.jacobian()
            return jacobian @ jacobian.T
        total = self.errors.new_zeros(len(self.errors), len(self.errors))
        for d, a in self._layers():
            total.addcmul_(d.T @ d, (a.T @ a).add_(1))
        return total

    def step(self, curvature: Tensor, damping: float) -> Tensor:
        """(JᵀJ + μI)⁻¹Jᵀr, which equals Jᵀ(JJᵀ + μI)⁻¹r. NaN if rounding leaves the system unsolvable."""
        damped = curvature.clone()
        damped.diagonal().add_(damping)
        factor, failed = torch.linalg.cholesky_ex(damped)
        known = self.errors if self.is_wide else self.pull_back(self.errors)
        solution = torch.cholesky_solve(known[:, None], factor)[:, 0] * (torch.nan if failed else 1)
        return self.pull_back(solution) if self.is_wide else solution

    def gradient_size(self) -> float:
        """The length of the gradient of the mean squared error."""
        return 2 * float(self.pull_back(self.errors).norm())

    def _layers(self) -> Iterator[tuple[Tensor, Tensor]]:
        return zip(self.responses, self.inputs, strict=True)


def marquardt(start: Weights, stack: Stack) -> tuple[Weights, History]:
    """Train every member from the one network `start`, to the best epoch."""
    return stop_early(islice(_in_step(start, stack), EPOCHS + 1), stack, PATIENCE, squared_error)


@dataclass(frozen=True)
class Regression:
    """What came of `regress`. `predictions` covers every row; `weights` is how many the network has."""

    predictions: np.ndarray
    weights: int
    epochs: int
    best_epoch: int
    gradient: float


def regress(
    X: np.ndarray,
    y: np.ndarray,
    training: np.ndarray,
    validation: np.ndarray,
    layers: Sequence[int],
    seed: int,
) -> Regression:
    """Fit one network to any number. `training` and `validation` give each row's share of those errors."""
    mean = training @ y
    spread = np.sqrt(training @ (y - mean) ** 2) or 1.0
    x, targets, shares = torch.tensor(X.T), torch.tensor((y - mean) / spread), torch.tensor(training)
    stack = Stack(x, targets, np.arange(len(y)), shares[None], torch.tensor(validation)[None])
    start = [part.double() for part in new_perceptron(len(x), layers, np.random.default_rng(seed))]
    with one_thread(), torch.enable_grad():
        weights, history = marquardt(start, stack)
        return Regression(
            predictions=mean + spread * perceptron(weights, x)[0].numpy(),
            weights=flatten(weights).numel(),
            epochs=int(history["epoch"][-1]),
            best_epoch=int(history["validation_loss"].argmin()),
            gradient=spread**2 * Linearised(weights, x, targets, shares).gradient_size(),
        )


def _in_step(start: Weights, stack: Stack) -> Epochs:
    members = [
        _steps(start, stack.x[:, shares > 0], stack.targets[shares > 0], shares[shares > 0])
        for shares in stack.training
    ]
    for rows in zip(*members, strict=True):
        weights = unflatten(torch.cat(rows), start)
        yield weights, perceptron(weights, stack.x)


def _steps(start: Weights, x: Tensor, targets: Tensor, shares: Tensor) -> Iterator[Tensor]:
    """One network's weights before each epoch. They stay put once no damping lowers the error."""
    weights, damping = flatten(start), 0.0
    while True:
        yield weights
        here = Linearised(unflatten(weights, start), x, targets, shares)
        curvature = here.curvature()
        damping = damping or float(curvature.trace()) / DAMPING_FACTOR
        while damping < MOST_DAMPING:
            trial = weights + here.step(curvature, damping)
            error = squared_error(perceptron(unflatten(trial, start), x)[0], targets) @ shares
            if error < here.errors @ here.errors:
                weights, damping = trial, damping / DAMPING_FACTOR
                break
            damping *= DAMPING_FACTOR
