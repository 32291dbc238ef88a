"""Which rows each network of a stack learns from, and when they all stop.

Member 0 is the network that is kept. Each other member leaves out one inner fold. They start from the same
weights and stop at the same epoch, so held-out scores are on the scale of the kept network's.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from crc_core.estimators.folds import patient_folds
from crc_core.estimators.neural.layers import Weights
from crc_core.notes import InputError

Epochs = Iterable[tuple[Weights, Tensor]]
"""What a trainer yields: each epoch's weights, and the scores that they gave."""
History = dict[str, np.ndarray]

SAMPLE = 1500


def cross_entropy(scores: Tensor, signs: Tensor) -> Tensor:
    return softplus(-signs * scores)


def squared_error(scores: Tensor, targets: Tensor) -> Tensor:
    return (scores - targets).square()


@dataclass(frozen=True)
class Stack:
    """Inputs with rows on the last axis, and targets: for an outcome, 1 for a case and -1 for a control.

    `training` and `validation` are members × rows. They weigh each row in a member's own loss, and in the
    one validation loss of the whole stack.
    """

    x: Tensor
    targets: Tensor
    patients: np.ndarray
    training: Tensor
    validation: Tensor

    @classmethod
    def of(
        cls, x: Tensor, y: np.ndarray, patients: np.ndarray, trains: np.ndarray, validates: np.ndarray
    ) -> Self:
        """From 0/1 outcomes and two masks. Cases get half of each loss, however rare they are."""
        counts = np.column_stack([trains[:, y == outcome].sum(axis=1) for outcome in (0, 1)])
        pooled = np.bincount(y, validates.sum(axis=0))
        if not (counts.all() and pooled.all()):
            raise InputError(
                "One of the two outcomes has too few patients to hold some back for validation. "
                "Add patients, or use cross-validation."
            )
        arrays = 2 * y - 1, trains / (2 * counts[:, y]), validates / (2 * pooled[y])
        signs, training, validation = (torch.tensor(array, dtype=x.dtype).contiguous() for array in arrays)
        return cls(x, signs, patients, training, validation)

    def __len__(self) -> int:
        return len(self.training)

    def spread(self, weights: Weights) -> Weights:
        """Give every member the weights, unless each has its own already."""
        return [part.expand(len(self), *part.shape[1:]) for part in weights]

    def sample(self, rng: np.random.Generator) -> Self:
        """At most SAMPLE cases and as many controls, for methods that need all their rows at once."""
        y = (self.targets > 0).numpy().astype(int)
        order = rng.permutation(len(y))
        by_outcome: list[np.ndarray] = [order[y[order] == outcome][:SAMPLE] for outcome in (0, 1)]
        rows = np.sort(np.concatenate(by_outcome))
        trains, validates = (share.numpy()[:, rows] > 0 for share in (self.training, self.validation))
        return self.of(self.x[..., rows], y[rows], self.patients[rows], trains, validates)


def held_back(y: np.ndarray, groups: np.ndarray | None, share: float, seed: int | None) -> np.ndarray:
    """A mask of the rows of about `share` of the patients, cases and controls alike."""
    if not 0 < share < 1:
        raise InputError(f"The share of patients held back must lie between 0 and 1, not {share}.")
    place = patient_folds(y, groups, seed, folds=len(y))
    return np.floor((place + 1) * share + 0.5) > np.floor(place * share + 0.5)


def stop_early(
    epochs: Epochs, stack: Stack, patience: int, loss: Callable[[Tensor, Tensor], Tensor] = cross_entropy
) -> tuple[Weights, History]:
    """Train until `patience` epochs bring no lower validation loss, and return the best epoch's weights.

    A network whose training loss has not yet fallen by 2 % is on a plateau, not overfitted, and goes on.
    """
    shares = torch.stack([torch.zeros_like(stack.training), stack.validation])
    shares[0, 0] = stack.training[0]
    shares = shares.flatten(1)
    records: list[list[float]] = []
    best: Weights = []
    best_epoch = 0
    for epoch, (weights, scores) in enumerate(epochs):
        right = (scores * stack.targets > 0).to(scores.dtype)
        measures = loss(scores, stack.targets), right
        records.append([mean for measure in measures for mean in (shares @ measure.flatten()).tolist()])
        if not best or records[-1][1] < records[best_epoch][1]:
            best_epoch, best = epoch, weights
        elif epoch - best_epoch >= patience and records[-1][0] < 0.98 * records[0][0]:
            break
    names = "training_loss", "validation_loss", "training_accuracy", "validation_accuracy"
    return best, {"epoch": np.arange(len(records)), **dict(zip(names, np.array(records).T, strict=True))}
