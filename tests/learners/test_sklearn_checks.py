import pytest
from sklearn.utils.estimator_checks import check_estimator

from crc_core.catalog import classical
from crc_core.estimators.blend import Blend
from crc_core.estimators.encoding import Encoder
from crc_core.estimators.helm import HELM
from crc_core.estimators.imputation import EMImputer
from crc_core.estimators.kernel import GKRMC, KRLS, GaussianSVM, Neighbours
from crc_core.estimators.linear import Discriminant, Logistic
from crc_core.estimators.scaling import LogSkewed, MinMax, Rank, Standardize
from crc_core.estimators.trees import Boosting, Forest, Tree
from crc_core.training import classifier

# The checks make some sixty fits each, and test the interface, which the number of rounds does not change.
QUICK = {"forest": {"n_trees": 20}, "boosting": {"n_trees": 20}, "helm": {"rounds": 2}}
ESTIMATORS = [
    *(classifier(entry.key, parameters=QUICK.get(entry.key)) for entry in classical.ENTRIES),
    *(Encoder(), EMImputer(), LogSkewed(), MinMax(), Rank(), Standardize()),
    *(Blend(), Logistic(), Discriminant(), Tree(), Forest(20), Boosting(20)),
    *(GaussianSVM(), Neighbours(), KRLS(), GKRMC(), HELM(2)),
]


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda e: getattr(e, "algorithm", type(e).__name__))
def test_scikit_learn_accepts_it(estimator):
    results = check_estimator(estimator, on_fail=None, on_skip=None)
    assert len(results) > 40
    assert not {
        result["check_name"]: result["exception"] for result in results if result["status"] == "failed"
    }
