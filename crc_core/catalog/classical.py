"""The algorithms that need no neural network."""

from typing import Any

from crc_core.catalog.algorithm import Algorithm


def _standardized(learner: Any) -> Any:
    """Trees need this too: they work in single precision, and cannot split values closer than 1e-7."""
    from sklearn.pipeline import Pipeline

    from crc_core.estimators.scaling import LogSkewed, Standardize

    return Pipeline([("log", LogSkewed()), ("scale", Standardize()), ("learn", learner)])


def _auto() -> Any:
    from crc_core.estimators.blend import Blend

    return Blend()


def _logistic() -> Any:
    from crc_core.estimators.linear import Logistic

    return _standardized(Logistic())


def _lda() -> Any:
    from crc_core.estimators.linear import Discriminant

    return _standardized(Discriminant())


def _tree() -> Any:
    from crc_core.estimators.trees import Tree

    return _standardized(Tree())


def _svm() -> Any:
    from crc_core.estimators.kernel import GaussianSVM

    return _standardized(GaussianSVM())


def _knn() -> Any:
    from crc_core.estimators.kernel import Neighbours

    return _standardized(Neighbours())


def _forest() -> Any:
    from crc_core.estimators.trees import Forest

    return _standardized(Forest())


def _boosting() -> Any:
    from crc_core.estimators.trees import Boosting

    return _standardized(Boosting())


def _helm() -> Any:
    from crc_core.estimators.helm import HELM

    return _standardized(HELM())


def _krls() -> Any:
    from crc_core.estimators.kernel import KRLS

    return _standardized(KRLS())


def _gkrmc() -> Any:
    from crc_core.estimators.kernel import GKRMC

    return _standardized(GKRMC())


_PLATFORM = (
    "Reconstructed from “Building Up a Robust Risk Mathematical Platform to Predict Colorectal Cancer”"
)

ENTRIES = (
    Algorithm("auto", "Automatic blend", _auto, "CRC Risk's own"),
    Algorithm("logistic", "Logistic regression", _logistic, "le Cessie and van Houwelingen 1992"),
    Algorithm("lda", "Linear discriminant", _lda, "Fisher 1936; Ledoit and Wolf 2004"),
    # Each fit of a tree has other leaves.
    Algorithm("tree", "Decision tree", _tree, "Breiman et al. 1984", refit_spread=0.4),
    Algorithm("svm", "Support vector machine", _svm, "Cortes and Vapnik 1995", keeps_rows=True),
    Algorithm("knn", "Nearest neighbours", _knn, "Cover and Hart 1967", keeps_rows=True),
    Algorithm("forest", "Random forest", _forest, "Breiman 2001"),
    Algorithm("boosting", "Gradient boosting", _boosting, "Friedman 2002"),
    Algorithm("helm", "HELM", _helm, _PLATFORM, keeps_rows=True),
    Algorithm("krls", "KRLS", _krls, "Engel, Mannor and Meir 2004", keeps_rows=True),
    Algorithm("gkrmc", "GKRMC", _gkrmc, _PLATFORM, keeps_rows=True),
)
