"""One genetic algorithm, used to evolve a network's weights and to search for its layers."""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from crc_core.estimators.neural.layers import Weights, flatten, perceptron, unflatten
from crc_core.estimators.neural.outputs import with_standard_output
from crc_core.estimators.neural.stack import Epochs, History, Stack, cross_entropy, held_back, stop_early
from crc_core.notes import InputError

ELITES = 2
TOURNAMENT = 3
CROSSOVER = 0.8

POPULATION = 20
GENERATIONS = 50
MUTATION = 0.05
# A population holds every weight 20 times over in each inner fold.
MOST_INPUTS = 5000

MOST_LAYERS = 3
LEAST_UNITS, MOST_UNITS = 8, 64


def breed(genes: Tensor, losses: Tensor, mutation: float | Tensor, rng: np.random.Generator) -> Tensor:
    """The next generation of each population. `genes` is populations × individuals × genes.

    The elites come first, unchanged. Each other child has two parents, each the best of a tournament, and
    lies on the line through them, up to half their distance beyond either (blend crossover); without
    crossover it copies the first. Gaussian noise of spread `mutation` is then added to every gene.
    """
    size, length = genes.shape[1:]
    children = size - ELITES
    places = rng.integers(size, size=(2, children, TOURNAMENT)).min(axis=2)
    blends = rng.uniform(-0.5, 1.5, children) * (rng.random(children) < CROSSOVER)
    heritage = np.eye(size)
    heritage[ELITES:] = heritage[places[0]] * (1 - blends[:, None]) + heritage[places[1]] * blends[:, None]
    ranks = losses.argsort(dim=1, stable=True).argsort(dim=1)
    offspring = torch.tensor(heritage, dtype=genes.dtype).T[ranks].mT @ genes
    offspring[:, ELITES:] += mutation * torch.from_numpy(rng.standard_normal((children, length), np.float32))
    return offspring


def evolve(start: Weights, stack: Stack, rng: np.random.Generator) -> tuple[Weights, History]:
    """Train a perceptron by selection alone. An epoch is a generation, and stands for its fittest network."""
    if len(stack.x) > MOST_INPUTS:
        raise InputError(
            f"Weight evolution takes at most {MOST_INPUTS:,} inputs, and this table has {len(stack.x):,}. "
            "Leave out some columns, or choose another algorithm."
        )
    stack = stack.sample(rng)
    weights, history = stop_early(islice(_generations(start, stack, rng), GENERATIONS), stack, patience=15)
    # Each member's evolution takes its own random path, so their scores end up on different scales.
    return with_standard_output(weights, stack), history


def _generations(start: Weights, stack: Stack, rng: np.random.Generator) -> Epochs:
    # Noise in a unit's weights adds up over its inputs, so units with many get less in each.
    mutation = flatten(
        [torch.full_like(part[:1], MUTATION * min(1, 4 / part.shape[-1] ** 0.5)) for part in start]
    )
    genes = flatten(stack.spread(start))[:, None].expand(-1, POPULATION, -1)
    losses, members = torch.zeros_like(genes[..., 0]), torch.arange(len(stack))
    while True:
        genes = breed(genes, losses, mutation, rng)
        scores = torch.stack([perceptron(unflatten(population, start), stack.x) for population in genes])
        losses = (cross_entropy(scores, stack.targets) * stack.training[:, None]).sum(2)
        fittest = losses.argmin(1)
        yield unflatten(genes[members, fittest], start), scores[members, fittest]


def search_layers(
    train: Callable[[Sequence[int], Stack, np.random.Generator], tuple[Weights, History]],
    stack: Stack,
    rng: np.random.Generator,
) -> tuple[int, ...]:
    """Breed 8 designs for 4 generations. Fitness is the loss on a quarter of the training patients."""
    y, trains = (stack.targets > 0).numpy().astype(int), stack.training[0].numpy() > 0
    seed = int(rng.integers(2**31))
    held = np.zeros_like(trains)
    held[trains] = held_back(y[trains], stack.patients[trains], 0.25, seed)
    split = Stack.of(stack.x, y, stack.patients, (trains & ~held)[None], held[None])

    @cache
    def loss(layers: tuple[int, ...]) -> float:
        return float(train(layers, split, np.random.default_rng(seed))[1]["validation_loss"].min())

    genes = torch.from_numpy(rng.random((1, 8, 1 + MOST_LAYERS)))
    for _ in range(3):
        losses = torch.tensor([[loss(_design(individual)) for individual in genes[0]]])
        genes = breed(genes, losses, 0.15, rng).clamp(0, 1)
    return min(map(_design, genes[0]), key=loss)


def _design(genes: Tensor) -> tuple[int, ...]:
    """The first gene gives the number of layers, and the others their widths. All run from 0 to 1."""
    depth, *widths = genes.tolist()
    units = [round(LEAST_UNITS * (MOST_UNITS / LEAST_UNITS) ** width) for width in widths]
    return tuple(units[: 1 + int(depth * MOST_LAYERS)])
