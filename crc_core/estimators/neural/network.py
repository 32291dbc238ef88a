"""The estimator that every network is."""

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from crc_core.estimators.binary import ROWS_AT_ONCE, FoldedClassifier
from crc_core.estimators.folds import patient_codes
from crc_core.estimators.neural.layers import Weights, one_thread
from crc_core.estimators.neural.stack import History, Stack, held_back


class Network(FoldedClassifier):
    """A subclass gives `_forward` and `_train`.

    Inputs should share one scale, as ranks do. They are turned into z-scores.

    Training stops at the epoch with the lowest loss on the inner folds, and the kept network learns from
    every row. With a `validation_share`, that share of the patients is held back to decide instead.

    Fitted: `weights_`, and `history_` with the loss and accuracy of each epoch. Both give cases and
    controls equal weight. Training is in single precision, and scoring in double.
    """

    def __init__(self, validation_share: float | None = None, random_state: int | None = 0) -> None:
        self.validation_share = validation_share
        self.random_state = random_state

    def _forward(self, weights: Weights, x: Tensor) -> Tensor:
        raise NotImplementedError

    def _train(self, stack: Stack, rng: np.random.Generator) -> tuple[Weights, History]:
        raise NotImplementedError

    def fit_held_out(
        self, X: ArrayLike, y: ArrayLike, folds: np.ndarray, groups: ArrayLike | None = None
    ) -> np.ndarray:
        """Fit, and score each row with the network of the stack that left its fold out."""
        values, outcomes = self._training_data(X, y)
        self.mean_ = values.mean(axis=0)
        # The floor keeps the rounding error of an all but constant input from being blown up to a feature.
        self.spread_ = np.maximum(values.std(axis=0), 1e-4 * np.abs(values).max() or 1.0)
        patients = patient_codes(groups, len(values))
        member = np.unique(folds, return_inverse=True)[1] + 1
        validates = member == np.arange(member.max() + 1)[:, None]
        trains = ~validates
        if self.validation_share is not None:
            held = held_back(outcomes, patients, self.validation_share, self.random_state)
            trains &= ~held
            validates[0], validates[1:] = held, False

        # A caller's inference mode would otherwise switch gradients off.
        with one_thread(), torch.inference_mode(False), torch.enable_grad():
            x = self._inputs(values).float()
            stack = Stack.of(x, outcomes, patients, trains, validates)
            weights, self.history_ = self._train(stack, np.random.default_rng(self.random_state))
            scores = torch.cat([self._forward(weights, part) for part in x.split(ROWS_AT_ONCE, -1)], dim=1)
        self.weights_ = [part[0].numpy().copy() for part in weights]
        return scores.double().numpy()[member, np.arange(len(member))]

    def _inputs(self, X: np.ndarray) -> Tensor:
        return torch.from_numpy(np.ascontiguousarray(((X - self.mean_) / self.spread_).T))

    def _score(self, X: np.ndarray) -> np.ndarray:
        with one_thread():
            weights = [torch.tensor(part[None], dtype=torch.float64) for part in self.weights_]
            return self._forward(weights, self._inputs(X))[0].numpy()
