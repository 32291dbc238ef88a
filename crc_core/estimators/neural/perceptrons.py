"""Fully connected networks: deep belief networks and their hybrids, and two that start at random."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from crc_core.estimators.neural.backpropagation import backpropagate
from crc_core.estimators.neural.genetic import evolve, search_layers
from crc_core.estimators.neural.layers import QUIET, Weights, new_layer, new_perceptron, perceptron
from crc_core.estimators.neural.marquardt import marquardt
from crc_core.estimators.neural.network import Network
from crc_core.estimators.neural.outputs import with_elm_output, with_svm_output
from crc_core.estimators.neural.rbm import pretrain
from crc_core.estimators.neural.stack import History, Stack, stop_early


class Perceptron(Network):
    """Hidden `layers` of the given widths, or those that `architecture_search` finds. Fitted: `layers_`."""

    def __init__(
        self,
        layers: Sequence[int] = (32, 16),
        architecture_search: bool = False,
        validation_share: float | None = None,
        random_state: int | None = 0,
    ) -> None:
        super().__init__(validation_share, random_state)
        self.layers = layers
        self.architecture_search = architecture_search

    def _forward(self, weights: Weights, x: Tensor) -> Tensor:
        return perceptron(weights, x)

    def _train(self, stack: Stack, rng: np.random.Generator) -> tuple[Weights, History]:
        layers = search_layers(self._train_layers, stack, rng) if self.architecture_search else self.layers
        self.layers_ = tuple(layers)
        return self._train_layers(layers, stack, rng)

    def _train_layers(
        self, layers: Sequence[int], stack: Stack, rng: np.random.Generator
    ) -> tuple[Weights, History]:
        raise NotImplementedError


class DenseNetwork(Perceptron):
    """Rectified linear units, trained by back-propagation from random weights."""

    def _forward(self, weights: Weights, x: Tensor) -> Tensor:
        return perceptron(weights, x, torch.relu)

    def _train_layers(
        self, layers: Sequence[int], stack: Stack, rng: np.random.Generator
    ) -> tuple[Weights, History]:
        return backpropagate(self._forward, new_perceptron(len(stack.x), layers, rng), stack, rng)


class MarquardtNetwork(Perceptron):
    """Tanh units, trained by Levenberg–Marquardt to give 1 for a case and -1 for a control."""

    def _train_layers(
        self, layers: Sequence[int], stack: Stack, rng: np.random.Generator
    ) -> tuple[Weights, History]:
        return marquardt(new_perceptron(len(stack.x), layers, rng), stack.sample(rng))


class DeepBeliefNetwork(Perceptron):
    """Hidden layers pre-trained as restricted Boltzmann machines, without the outcome.

    The hybrids differ in three choices. `first_output`: the output layer starts at random, or as an extreme
    learning machine's solution. `tuning`: how all the layers then learn from the outcome. `last_output`: the
    tuned output layer stays, or gives way to a new ELM solution or a linear SVM.
    """

    def __init__(
        self,
        layers: Sequence[int] = (32, 16),
        first_output: Literal["random", "elm"] = "random",
        tuning: Literal["backpropagation", "evolution", "none"] = "backpropagation",
        last_output: Literal["tuned", "elm", "svm"] = "tuned",
        architecture_search: bool = False,
        validation_share: float | None = None,
        random_state: int | None = 0,
    ) -> None:
        super().__init__(layers, architecture_search, validation_share, random_state)
        self.first_output = first_output
        self.tuning = tuning
        self.last_output = last_output

    def _train_layers(
        self, layers: Sequence[int], stack: Stack, rng: np.random.Generator
    ) -> tuple[Weights, History]:
        start = stack.spread(pretrain(stack.x, layers, rng) + new_layer(layers[-1], 1, rng, QUIET))
        # An ELM's output weights are large, which magnifies every step in the layers below.
        solve, stride = {"random": (None, 0.3), "elm": (with_elm_output, 0.1)}[self.first_output]
        start = solve(start, stack) if solve else start
        weights, history = {
            "backpropagation": lambda: backpropagate(perceptron, start, stack, rng, stride),
            "evolution": lambda: evolve(start, stack, rng),
            "none": lambda: stop_early([(start, perceptron(start, stack.x))], stack, patience=1),
        }[self.tuning]()
        solve = {"tuned": None, "elm": with_elm_output, "svm": with_svm_output}[self.last_output]
        return solve(weights, stack) if solve else weights, history
