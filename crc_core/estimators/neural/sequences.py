"""Networks that read a patient's columns as a sequence: convolutional, recurrent and recursive.

Unlike pixels or words, columns each mean something different, so one filter for all of them learns little.
Every network here therefore starts with `read`, which has its own weights for each place in the sequence.
That also fixes the sequence's length, and with it the cost, however wide the table is.
"""

from math import ceil

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from crc_core.estimators.neural.backpropagation import backpropagate
from crc_core.estimators.neural.layers import QUIET, Weights, dense, first_gain, new_layer
from crc_core.estimators.neural.network import Network
from crc_core.estimators.neural.stack import History, Stack

PLACES = 16
CHANNELS = 8


def read(matrices: Tensor, x: Tensor) -> Tensor:
    """Turn each run of neighbouring columns into channels: members × channels × places × rows."""
    members, places, channels, width = matrices.shape
    runs = pad(x, (0, 0, 0, places * width - len(x))).unflatten(0, (places, width))
    mixed = matrices.transpose(0, 1).flatten(1, 2) @ runs
    return mixed.unflatten(1, (members, channels)).permute(1, 2, 0, 3)


def neighbours(x: Tensor, width: int) -> list[Tensor]:
    """The sequence shifted by each offset of a window, with zeros beyond its ends."""
    padded = pad(x, (0, 0, width // 2, width // 2))
    return [padded.narrow(2, offset, x.shape[2]) for offset in range(width)]


def convolve(matrix: Tensor, bias: Tensor, x: Tensor) -> Tensor:
    return dense(matrix, bias, torch.cat(neighbours(x, matrix.shape[2] // x.shape[1]), dim=1))


def halve(x: Tensor) -> Tensor:
    """Pool each pair of places by its mean. An odd last place is paired with zeros."""
    return pad(x, (0, 0, 0, x.shape[2] % 2)).unflatten(2, (-1, 2)).sum(3) / 2


def recur(weights: Weights, x: Tensor) -> list[Tensor]:
    """The state of a gated recurrent unit after each place (Cho et al. 2014)."""
    units = weights[2].shape[2]
    states = [x.new_zeros(len(x), units, x.shape[3])]
    for place in x.unbind(2):
        gates, fresh = dense(weights[0], weights[1], place).split(2 * units, dim=1)
        recalled_gates, recalled = dense(weights[2], weights[3], states[-1]).split(2 * units, dim=1)
        reset, keep = (gates + recalled_gates).sigmoid().chunk(2, dim=1)
        states.append(torch.lerp(fresh.addcmul(reset, recalled).tanh(), states[-1], keep))
    return states[1:]


def merge(matrix: Tensor, bias: Tensor, x: Tensor) -> Tensor:
    """Join neighbours in pairs with one shared cell until one node is left. An odd last node waits."""
    while x.shape[2] > 1:
        paired = x.shape[2] // 2 * 2
        pairs = x[:, :, :paired].unflatten(2, (-1, 2)).movedim(3, 1).flatten(1, 2)
        x = torch.cat([dense(matrix, bias, pairs).tanh(), x[:, :, paired:]], dim=2)
    return x[:, :, 0]


class SequenceNetwork(Network):
    """`read`, then a subclass's `_body`, then a linear output on everything that the body gives."""

    def _new_body(self, rng: np.random.Generator) -> Weights:
        raise NotImplementedError

    def _body(self, weights: Weights, x: Tensor) -> Tensor:
        raise NotImplementedError

    def _forward(self, weights: Weights, x: Tensor) -> Tensor:
        features = self._body(weights[1:-2], read(weights[0], x))
        return dense(weights[-2], weights[-1], features.flatten(1, -2)).squeeze(1)

    def _train(self, stack: Stack, rng: np.random.Generator) -> tuple[Weights, History]:
        width = ceil(len(stack.x) / PLACES)
        places = ceil(len(stack.x) / width)
        matrix, _ = new_layer(width, places * CHANNELS, rng, first_gain(len(stack.x)))
        reader = matrix.unflatten(1, (places, CHANNELS))
        body = self._new_body(rng)
        features = self._body(body, read(reader, stack.x[:, :1])).numel()
        start = [reader, *body, *new_layer(features, 1, rng, QUIET)]
        return backpropagate(self._forward, start, stack, rng, stride=0.2, batch_rows=384)


class ConvolutionalNetwork(SequenceNetwork):
    """Two blocks of convolution over three places, rectification and pooling."""

    def _new_body(self, rng: np.random.Generator) -> Weights:
        return [part for _ in range(2) for part in new_layer(3 * CHANNELS, CHANNELS, rng, np.sqrt(2))]

    def _body(self, weights: Weights, x: Tensor) -> Tensor:
        for matrix, bias in zip(weights[::2], weights[1::2], strict=True):
            x = halve(convolve(matrix, bias, x).relu())
        return x


class InceptionNetwork(SequenceNetwork):
    """One GoogLeNet module (Szegedy et al. 2015): windows of 1, 3 and 5 places and a pool, side by side.

    A first layer of width 1 cuts the channels down for all four branches.
    """

    def _new_body(self, rng: np.random.Generator) -> Weights:
        narrow = CHANNELS // 2
        branches = [
            part for width in (1, 3, 5, 1) for part in new_layer(width * narrow, narrow, rng, np.sqrt(2))
        ]
        return new_layer(CHANNELS, narrow, rng) + branches

    def _body(self, weights: Weights, x: Tensor) -> Tensor:
        x = dense(weights[0], weights[1], x)
        left, centre, right = neighbours(x, 3)
        sources = x, x, x, (left + centre + right) / 3
        branches = [convolve(*layer) for layer in zip(weights[2::2], weights[3::2], sources, strict=True)]
        return halve(torch.cat(branches, dim=1).relu())


class RecurrentNetwork(SequenceNetwork):
    """A gated recurrent unit. The output sees its mean state, so early columns count as much as late ones."""

    def _new_body(self, rng: np.random.Generator) -> Weights:
        return [part for _ in range(2) for part in new_layer(CHANNELS, 3 * CHANNELS, rng)]

    def _body(self, weights: Weights, x: Tensor) -> Tensor:
        return torch.stack(recur(weights, x)).sum(0) / x.shape[2] ** 0.5


class RecursiveNetwork(SequenceNetwork):
    """One cell that merges pairs up a balanced tree (Socher et al. 2011)."""

    def _new_body(self, rng: np.random.Generator) -> Weights:
        matrix, bias = new_layer(2 * CHANNELS, CHANNELS, rng)
        # Without biases a tanh tree is an odd function, with no gradient towards a product of two columns.
        return [matrix, bias + torch.linspace(-0.5, 0.5, CHANNELS, dtype=bias.dtype)[:, None]]

    def _body(self, weights: Weights, x: Tensor) -> Tensor:
        return merge(weights[0], weights[1], x)
