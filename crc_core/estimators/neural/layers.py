"""The parts that networks are made of.

Tiny networks spend their time on overhead, so several of one design run as a stack. Weights have the
stack's members on their first axis. Activations are members × units × rows; the inputs, which all members
share, are features × rows.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

Weights = list[Tensor]
Forward = Callable[[Weights, Tensor], Tensor]
"""Weights and inputs to scores, members × rows."""

# An untrained network should say next to nothing, so that stopping early leaves no random opinion behind.
QUIET = 0.1


@contextmanager
def one_thread() -> Iterator[None]:
    """More threads make networks this small no faster, and change the order of their sums."""
    # Setting the count sets MKL's too. A threadpoolctl limit hides that one from torch.get_num_threads.
    counts = re.findall(r"(?:get_num|mkl_get_max)_threads\(\) : (\d+)", torch.__config__.parallel_info())
    before = max(map(int, counts))
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def new_layer(inputs: int, units: int, rng: np.random.Generator, gain: float = 1.0) -> Weights:
    """A random matrix that multiplies the spread of its inputs by `gain`, and zero biases."""
    matrix = rng.normal(0, gain / np.sqrt(inputs), (1, units, inputs))
    return [torch.tensor(matrix, dtype=torch.float32), torch.zeros(1, units, 1, dtype=torch.float32)]


def first_gain(inputs: int) -> float:
    """A small start learns interactions slowly, but on a wide table a large one stays as noise."""
    return float(np.clip(2 / np.sqrt(inputs), 0.2, 1))


def new_perceptron(inputs: int, layers: Sequence[int], rng: np.random.Generator) -> Weights:
    gains = [first_gain(inputs), *[1.0] * (len(layers) - 1), QUIET]
    sizes = zip(pairwise([inputs, *layers, 1]), gains, strict=True)
    return [part for size, gain in sizes for part in new_layer(*size, rng, gain)]


def dense(matrix: Tensor, bias: Tensor, x: Tensor) -> Tensor:
    """One linear layer. Axes of `x` between the units and the rows are treated like rows."""
    if x.dim() == 2:
        return torch.addmm(bias.flatten(0, 1), matrix.flatten(0, 1), x).unflatten(0, matrix.shape[:2])
    if x.dim() == 3:
        return torch.baddbmm(bias, matrix, x)
    return torch.baddbmm(bias, matrix, x.flatten(2)).unflatten(2, x.shape[2:])


def activations(weights: Weights, x: Tensor, squash: Callable[[Tensor], Tensor] = torch.tanh) -> list[Tensor]:
    """What each layer of a perceptron receives: the inputs, then each hidden layer's output."""
    received = [x]
    for matrix, bias in zip(weights[:-2:2], weights[1:-2:2], strict=True):
        received.append(squash(dense(matrix, bias, received[-1])))
    return received


def perceptron(weights: Weights, x: Tensor, squash: Callable[[Tensor], Tensor] = torch.tanh) -> Tensor:
    return dense(weights[-2], weights[-1], activations(weights, x, squash)[-1]).squeeze(1)


def flatten(weights: Weights) -> Tensor:
    """Each member's weights as one row."""
    return torch.cat([part.flatten(1) for part in weights], dim=1)


def unflatten(rows: Tensor, like: Weights) -> Weights:
    pieces = rows.split([part.shape[1:].numel() for part in like], dim=1)
    return [piece.unflatten(1, part.shape[1:]) for piece, part in zip(pieces, like, strict=True)]
