"""Networks that hear one-second log-mel windows. A speaker's score is the mean over their windows."""

from itertools import pairwise
from math import ceil

import numpy as np
import pandas as pd
import torch
from sklearn.base import BaseEstimator
from torch import Tensor
from torch.nn.functional import conv2d

from crc_core.estimators.neural.backpropagation import backpropagate
from crc_core.estimators.neural.layers import QUIET, Weights, dense, new_layer
from crc_core.estimators.neural.network import Network
from crc_core.estimators.neural.sequences import recur
from crc_core.estimators.neural.stack import History, Stack
from crc_core.spectrograms import BANDS, FRAMES, decode

CHANNELS = 16
# A few dozen speakers give a validation loss too noisy to stop by, so training has a fixed length.
EPOCHS = 25
_FEWEST_BATCHES, _BATCH_ROWS = 4, 128
# How a band moves within a window is faint beside how bands differ between speakers.
_MOVEMENT_GAIN = 3


class WindowNetwork(Network):
    """A subclass's `_body`, then a linear output. The body hears each band's level and its movement."""

    def _new_body(self, rng: np.random.Generator) -> Weights:
        raise NotImplementedError

    def _body(self, weights: Weights, x: Tensor) -> Tensor:
        """From rows × 2 × bands × frames to members × channels × rows."""
        raise NotImplementedError

    def _forward(self, weights: Weights, x: Tensor) -> Tensor:
        levels = x.T.reshape(-1, 1, BANDS, FRAMES)
        heard = torch.cat([levels, _MOVEMENT_GAIN * (levels - levels.mean(3, keepdim=True))], dim=1)
        return dense(weights[-2], weights[-1], self._body(weights[:-2], heard)).squeeze(1)

    def _train(self, stack: Stack, rng: np.random.Generator) -> tuple[Weights, History]:
        start = [*self._new_body(rng), *new_layer(CHANNELS, 1, rng, QUIET)]
        rows = min(_BATCH_ROWS, ceil(len(stack.targets) / _FEWEST_BATCHES))
        return backpropagate(self._forward, start, stack, rng, stride=0.2, batch_rows=rows, epochs=EPOCHS)


class WindowCNN(WindowNetwork):
    """Three blocks of 3 × 3 convolution that halve both axes, and then the mean over all places.

    Filters are shared across bands, so what is learnt from a low voice also serves for a high one.
    """

    def _new_body(self, rng: np.random.Generator) -> Weights:
        sizes = pairwise([2, CHANNELS // 2, CHANNELS, CHANNELS])
        return [part for below, above in sizes for part in new_layer(9 * below, above, rng, np.sqrt(2))]

    def _body(self, weights: Weights, x: Tensor) -> Tensor:
        x = x.contiguous(memory_format=torch.channels_last)
        for matrix, bias in zip(weights[::2], weights[1::2], strict=True):
            filters = matrix.flatten(0, 1).unflatten(1, (-1, 3, 3))
            # Each member of the stack is a group of channels. All of them share the first input.
            x = conv2d(x, filters, bias.flatten(), 2, 1, groups=x.shape[1] // filters.shape[1]).relu()
        return x.mean((2, 3)).T.unflatten(0, (-1, CHANNELS))


class WindowRNN(WindowNetwork):
    """A layer that mixes the bands of each pair of frames, and the mean state of a gated recurrent unit."""

    def _new_body(self, rng: np.random.Generator) -> Weights:
        gates = [part for _ in range(2) for part in new_layer(CHANNELS, 3 * CHANNELS, rng)]
        return [*new_layer(4 * BANDS, CHANNELS, rng), *gates]

    def _body(self, weights: Weights, x: Tensor) -> Tensor:
        steps = x.unflatten(3, (-1, 2)).permute(1, 2, 4, 3, 0).reshape(4 * BANDS, -1)
        mixed = dense(weights[0], weights[1], steps).unflatten(2, (-1, len(x)))
        return torch.stack(recur(weights[2:], mixed)).mean(0)


class Listener(BaseEstimator):
    """Runs a `network` on a table whose one column holds each speaker's encoded windows."""

    def __init__(self, network: WindowNetwork) -> None:
        self.network = network

    @property
    def history_(self) -> History:
        return self.network.history_

    def fit_held_out(
        self, table: pd.DataFrame, y: np.ndarray, folds: np.ndarray, speakers: np.ndarray
    ) -> np.ndarray:
        """`speakers` counts from 0. A speaker is a case if any of their rows is."""
        first = np.unique(speakers, return_index=True)[1]
        windows, owner = _windows(table.iloc[first, 0])
        outcomes = (np.bincount(speakers, y) > 0).astype(int)
        scores = self.network.fit_held_out(windows, outcomes[owner], folds[first][owner], owner)
        return _means(scores, owner)[speakers]

    def scores(self, table: pd.DataFrame) -> np.ndarray:
        which, distinct = pd.factorize(table.iloc[:, 0])
        windows, owner = _windows(distinct)
        return _means(self.network.decision_function(windows), owner)[which]


def _windows(texts: pd.Series | pd.Index) -> tuple[np.ndarray, np.ndarray]:
    """A row for each window, and the position of the text that it came from."""
    stacks = [decode(text) for text in texts]
    owner = np.repeat(np.arange(len(stacks)), [len(stack) for stack in stacks])
    return np.concatenate(stacks).reshape(len(owner), -1), owner


def _means(scores: np.ndarray, owner: np.ndarray) -> np.ndarray:
    return np.bincount(owner, scores) / np.bincount(owner)
