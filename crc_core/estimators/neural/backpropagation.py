"""Gradient descent on cross-entropy, for any stack of networks."""

from itertools import islice
from math import ceil, sqrt

import numpy as np
import torch
from torch import Tensor

from crc_core.estimators.neural.layers import Forward, Weights, flatten, unflatten
from crc_core.estimators.neural.stack import Epochs, History, Stack, stop_early

EPOCHS = 100
PATIENCE = 15
MOMENTUM = 0.7


def backpropagate(
    forward: Forward,
    start: Weights,
    stack: Stack,
    rng: np.random.Generator,
    stride: float = 0.3,
    batch_rows: int = 1024,
    epochs: int | None = None,
) -> tuple[Weights, History]:
    """Train to the best epoch. An epoch of several batches does more, so fewer of them are allowed.

    With a number of `epochs`, train for just that long instead, and keep the last.
    """
    rows = len(stack.targets)
    batches = torch.from_numpy(rng.permutation(rows)).tensor_split(ceil(rows / batch_rows))
    allowance = max(1 / sqrt(len(batches)), 0.15)
    descent = _descend(forward, start, stack, batches, stride)
    if epochs is not None:
        run = list(islice(descent, epochs))
        return run[-1][0], stop_early(run, stack, patience=epochs)[1]
    return stop_early(islice(descent, ceil(EPOCHS * allowance)), stack, ceil(PATIENCE * allowance))


def _descend(
    forward: Forward, start: Weights, stack: Stack, batches: tuple[Tensor, ...], stride: float
) -> Epochs:
    """Adam (Kingma and Ba 2015) with one running scale for each network instead of one for each weight.

    A step is then about `stride` long and keeps the gradient's direction, so strong patterns are learnt
    before noise and stopping early acts like a ridge penalty. Each epoch yields the mean of the weights
    that scored its batches.
    """
    weights = flatten(stack.spread(start))
    velocity, power = torch.zeros_like(weights), torch.zeros_like(weights[:, :1])
    parts = [(rows, stack.x[..., rows], stack.targets[rows], stack.training[:, rows]) for rows in batches]
    steps = 0
    while True:
        mean, seen = torch.zeros_like(weights), torch.empty_like(stack.training)
        for rows, x, signs, shares in parts:
            tracked = weights.detach().requires_grad_()
            scores = forward(unflatten(tracked, start), x)
            slopes = torch.sigmoid(-signs * scores.detach()) * signs * shares
            (downhill,) = torch.autograd.grad((scores * slopes).sum(), tracked)
            seen.index_copy_(1, rows, scores.detach())
            mean.add_(weights, alpha=1 / len(parts))
            steps += 1
            velocity.lerp_(downhill, 1 - MOMENTUM)
            power.lerp_(downhill.square().sum(1, keepdim=True), max(1 / steps, 0.02))
            weights = weights.addcdiv(velocity, power.sqrt() + 1e-6, value=stride)
        yield unflatten(mean, start), seen
