"""Restricted Boltzmann machines, and the pre-training of a deep belief network from them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from crc_core.estimators.neural.layers import Weights

STEPS = 100
BATCH_ROWS = 64
WEIGHT_DECAY = 1e-4


@dataclass
class Machine:
    """`matrix` is visible × hidden units. Data has a row for each patient and values from 0 to 1."""

    matrix: Tensor
    visible_bias: Tensor
    hidden_bias: Tensor

    def hidden(self, visible: Tensor) -> Tensor:
        return torch.addmm(self.hidden_bias, visible, self.matrix).sigmoid_()

    def visible(self, hidden: Tensor) -> Tensor:
        return torch.addmm(self.visible_bias, hidden, self.matrix.T).sigmoid_()

    def learn(self, data: Tensor, draws: Tensor, rate: float) -> None:
        """One step of contrastive divergence, CD-1 (Hinton 2002). A unit fires if its draw is low enough."""
        seen = self.hidden(data)
        dream = self.visible((draws < seen).to(data.dtype))
        dreamt = self.hidden(dream)
        share = rate / len(data)
        self.matrix.addmm_(data.T, seen, beta=1 - rate * WEIGHT_DECAY, alpha=share)
        self.matrix.addmm_(dream.T, dreamt, alpha=-share)
        self.visible_bias.add_((data - dream).sum(0), alpha=share)
        self.hidden_bias.add_((seen - dreamt).sum(0), alpha=share)


def fit_machine(data: Tensor, units: int, rng: np.random.Generator) -> Machine:
    rows, inputs = data.shape
    spread = 0.5 / np.sqrt(float(data.var(0).sum()) + 1e-3)
    matrix = torch.tensor(rng.normal(0, spread, (inputs, units)), dtype=data.dtype)
    # These biases already reproduce the mean, which leaves the few steps free to learn the correlations.
    mean = data.mean(0)
    machine = Machine(matrix, mean.logit(eps=0.01) - matrix.sum(1) / 2, -mean @ matrix)
    batches = torch.from_numpy(rng.integers(rows, size=(STEPS, BATCH_ROWS)))
    draws = torch.from_numpy(rng.random((STEPS, BATCH_ROWS, units), dtype=np.float32))
    # A step moves a unit by the sum over its inputs. Large steps drive all units to one dominant pattern.
    rate = min(0.2, 4 / inputs)
    for batch, draw in zip(batches, draws, strict=True):
        machine.learn(data.index_select(0, batch), draw, rate)
    return machine


def pretrain(x: Tensor, layers: Sequence[int], rng: np.random.Generator) -> Weights:
    """Train one machine on another, and return them as the hidden layers of a perceptron on z-scores.

    The machines see each input scaled to run from 0 to 1. Their logistic units are rewritten as tanh units,
    σ(a) = (1 + tanh(a/2))/2: the function is the same, but centred values suit gradient descent better.
    """
    low, high = x.aminmax(dim=1)
    scale = 1 / (high - low).clamp(min=1)
    shift = -low * scale
    data = (x.T * scale + shift).contiguous()
    weights = []
    for units in layers:
        machine = fit_machine(data, units, rng)
        matrix, bias = machine.matrix.T * scale, machine.hidden_bias + shift @ machine.matrix
        weights += [matrix[None] / 2, bias[None, :, None] / 2]
        data = machine.hidden(data)
        scale = shift = torch.full((units,), 0.5, dtype=x.dtype)
    return weights
