"""Decision trees: scikit-learn grows them, and they are kept and scored as flat arrays."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import config_context
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils import check_random_state

from crc_core.equation import logit
from crc_core.estimators.binary import BinaryClassifier
from crc_core.estimators.folds import patient_codes, patient_weights

# Limits on what one tree of a forest sees: patients of one outcome, the same per patient of the rarer
# outcome, and columns tried at a random split.
MOST_DRAWN, MOST_PER_RARER, MOST_TRIED = 2000, 4, 300


@dataclass(frozen=True, eq=False)
class Trees:
    """The nodes of several trees. A row goes to `children[node, 1]` if its `feature` exceeds `threshold`.

    A leaf is its own child, so every row can take `depth` steps.
    """

    roots: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    children: np.ndarray
    value: np.ndarray
    depth: int

    @classmethod
    def of(cls, grown: Sequence[Any], values: Sequence[np.ndarray]) -> Self:
        """From fitted scikit-learn trees, with a value for each of their nodes."""
        trees = [tree.tree_ for tree in grown]
        sizes = [tree.node_count for tree in trees]
        roots = np.cumsum([0, *sizes[:-1]])
        children = np.vstack([np.column_stack([tree.children_left, tree.children_right]) for tree in trees])
        own = np.arange(len(children))[:, None]
        return cls(
            roots,
            np.concatenate([tree.feature for tree in trees]).clip(0).astype(np.int32),
            np.concatenate([tree.threshold for tree in trees]),
            np.where(children < 0, own, children + np.repeat(roots, sizes)[:, None]).astype(np.int32),
            np.concatenate(values),
            int(max(tree.max_depth for tree in trees)),
        )

    def total(self, X: np.ndarray) -> np.ndarray:
        """The sum over the trees of the leaf that each row reaches."""
        cells, children = single_precision(X).ravel(), self.children.ravel()
        starts = np.arange(len(X))[:, None] * X.shape[1]
        nodes = np.tile(self.roots, (len(X), 1))
        for _ in range(self.depth):
            exceeds = cells.take(starts + self.feature.take(nodes)) > self.threshold.take(nodes)
            nodes = children.take(2 * nodes + exceeds)
        return self.value.take(nodes).sum(axis=1)


def single_precision(X: np.ndarray) -> np.ndarray:
    """Values as scikit-learn's trees see them, so that a value on a threshold goes the same way."""
    largest = np.finfo(np.float32).max
    return np.ascontiguousarray(X.clip(-largest, largest), dtype=np.float32)


class Tree(BinaryClassifier):
    """One tree of at most six questions in a row. A leaf has at least five rows, and 2 % of all rows."""

    def __init__(self, random_state: int | None = 0) -> None:
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        values, outcomes = self._training_data(X, y)
        # On a 0/1 outcome, squared error picks the same splits as the Gini index.
        tree = DecisionTreeRegressor(
            max_depth=6, min_samples_leaf=max(5, len(values) // 50), random_state=self.random_state
        ).fit(single_precision(values), outcomes)
        self.trees_ = Trees.of([tree], [tree.tree_.value[:, 0, 0] - 0.5])
        return self

    def _score(self, X: np.ndarray) -> np.ndarray:
        return self.trees_.total(X)


class Boosting(BinaryClassifier):
    """Stochastic gradient boosting of trees of depth three (Friedman 2002)."""

    def __init__(self, n_trees: int = 150, learning_rate: float = 0.04, random_state: int | None = 0) -> None:
        self.n_trees = n_trees
        self.learning_rate = learning_rate
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        values, outcomes = self._training_data(X, y)
        boosted = GradientBoostingClassifier(
            n_estimators=self.n_trees,
            learning_rate=self.learning_rate,
            subsample=0.6,
            max_features="sqrt",
            min_samples_leaf=max(5, len(values) // 200),
            random_state=self.random_state,
        ).fit(single_precision(values), outcomes)
        grown = boosted.estimators_[:, 0]
        self.trees_ = Trees.of(grown, [self.learning_rate * tree.tree_.value[:, 0, 0] for tree in grown])
        self.intercept_ = float(logit(outcomes.mean()))
        return self

    def _score(self, X: np.ndarray) -> np.ndarray:
        return self.intercept_ + self.trees_.total(X)


class Forest(BinaryClassifier):
    """A random forest, scored as log-odds against those of its average sample.

    Each tree draws patients, not rows, so that out-of-bag scores are held out. Cases and controls are drawn
    apart, or leaving out a case would lower its own score. With `mixed`, every second tree is extremely
    randomised (Geurts et al. 2006), which smooths the steps that the others make.
    """

    def __init__(self, n_trees: int = 300, mixed: bool = False, random_state: int | None = 0) -> None:
        self.n_trees = n_trees
        self.mixed = mixed
        self.random_state = random_state

    def fit(
        self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None, gaps: np.ndarray | None = None
    ) -> Self:
        self.fit_held_out(X, y, None, groups, gaps)
        return self

    def fit_held_out(
        self,
        X: ArrayLike,
        y: ArrayLike,
        folds: object,
        groups: ArrayLike | None,
        gaps: np.ndarray | None = None,
    ) -> np.ndarray:
        """`gaps` marks the filled-in cells of `X`."""
        values, outcomes = self._training_data(X, y)
        values, patients = single_precision(values), patient_codes(groups, len(values))
        random = check_random_state(self.random_state)
        is_case = np.bincount(patients, outcomes * patient_weights(patients)) >= 0.5
        strata = [np.flatnonzero(is_case == kind) for kind in np.unique(is_case)]
        most = min(MOST_DRAWN, MOST_PER_RARER * min(map(len, strata)))
        copies = _refilled(values, gaps, random)
        grown, total, votes = [], np.zeros(len(values)), np.zeros(len(values))
        with config_context(skip_parameter_validation=True):
            for i in range(self.n_trees):
                if i % 10 == 0:
                    copy = next(copies)
                drawn = np.concatenate(
                    [random.choice(stratum, min(len(stratum), most)) for stratum in strata]
                )
                draws = np.bincount(drawn, minlength=len(is_case))[patients]
                tree = DecisionTreeRegressor(max_features="sqrt", min_samples_leaf=3, random_state=random)
                if self.mixed and i % 2:
                    tree.splitter, tree.max_features = "random", min((values.shape[1] + 1) // 2, MOST_TRIED)
                grown.append(tree.fit(copy, outcomes, draws, check_input=False))
                total += (draws == 0) * tree.tree_.predict(values)[:, 0]
                votes += draws == 0
        self.trees_ = Trees.of(grown, [tree.tree_.value[:, 0, 0] / len(grown) for tree in grown])
        self.base_rate_ = float(self.trees_.value[self.trees_.roots].sum())
        return self._log_odds(np.where(votes > 0, total / np.maximum(votes, 1), self.base_rate_))

    def _score(self, X: np.ndarray) -> np.ndarray:
        return self._log_odds(self.trees_.total(X))

    def _log_odds(self, shares: np.ndarray) -> np.ndarray:
        # A unanimous vote is not certainty.
        return logit(0.02 + 0.96 * shares) - logit(0.02 + 0.96 * self.base_rate_)


def _refilled(
    values: np.ndarray, gaps: np.ndarray | None, random: np.random.RandomState
) -> Iterator[np.ndarray]:
    """The table, each time with its gaps drawn afresh from the known values of their columns.

    Trees would find a heap of medians, and learn from it which tests were ordered.
    """
    gaps = np.zeros(values.shape, dtype=bool) if gaps is None else gaps
    counts = len(values) - gaps.sum(axis=0)
    known_rows = np.nonzero(~gaps.T)[1].astype(np.int32) if gaps.any() else np.empty(0, dtype=int)
    rows, columns = np.nonzero(gaps & (counts > 0))
    starts, copy = (np.cumsum(counts) - counts)[columns], values.copy()
    while True:
        donors = known_rows[starts + (random.random(len(rows)) * counts[columns]).astype(int)]
        copy[rows, columns] = values[donors, columns]
        yield copy
