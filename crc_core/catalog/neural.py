"""The neural networks. Torch is imported only when one is built."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

from crc_core.catalog.algorithm import Algorithm

_ECP = "Scientific Reports 2019, doi:10.1038/s41598-019-54031-2"
_STAGING = "Amanzholova and Coskun 2024"
_INDEX = "Shashank, Indudhara and Navale 2024"


def _ecp() -> Any:
    from sklearn.pipeline import Pipeline

    from crc_core.estimators.neural.perceptrons import DeepBeliefNetwork
    from crc_core.estimators.nmf import NMF
    from crc_core.estimators.scaling import LogSkewed, MinMax

    return Pipeline(
        [
            # Scaled by its range alone, a skewed test such as FIT would vary too little for NMF to keep it.
            ("log", LogSkewed()),
            ("scale", MinMax()),
            # Later rounds polish the components but tell the network nothing new.
            ("factorize", NMF(max_iter=30)),
            ("learn", DeepBeliefNetwork(layers=(10, 4), last_output="svm")),
        ]
    )


def _on_ranks(module: str, name: str, **parameters: Any) -> Any:
    from sklearn.pipeline import Pipeline

    from crc_core.estimators.scaling import Rank

    network = getattr(import_module(f"crc_core.estimators.neural.{module}"), name)(**parameters)
    return Pipeline([("scale", Rank()), ("learn", network)])


def _perceptron(name: str, **parameters: Any) -> Callable[[], Any]:
    return partial(_on_ranks, "perceptrons", name, **parameters)


def _sequence(name: str) -> Callable[[], Any]:
    return partial(_on_ranks, "sequences", name)


_belief = partial(_perceptron, "DeepBeliefNetwork")

ENTRIES = (
    Algorithm("ecp", "ECP (NMF, DBN, SVM)", _ecp, _ECP),
    Algorithm("dbn", "Deep belief network", _belief(), _STAGING),
    Algorithm("we_dbn", "DBN with evolved weights", _belief(tuning="evolution"), _STAGING),
    Algorithm("dbn_elm", "DBN-ELM", _belief(first_output="elm", tuning="none"), _STAGING),
    Algorithm("dbn_elm_bp", "DBN-ELM-BP", _belief(first_output="elm"), _STAGING),
    Algorithm("dbn_elm_elm", "DBN-ELM-ELM", _belief(first_output="elm", last_output="elm"), _STAGING),
    Algorithm("mlp_lm", "Levenberg–Marquardt network", _perceptron("MarquardtNetwork", layers=(10,)), _INDEX),
    Algorithm("dnn", "Dense network", _perceptron("DenseNetwork"), _STAGING),
    Algorithm("cnn", "Convolutional network", _sequence("ConvolutionalNetwork"), _ECP),
    Algorithm("inception", "Inception network", _sequence("InceptionNetwork"), _STAGING),
    Algorithm("rnn", "Recurrent network", _sequence("RecurrentNetwork"), _ECP),
    Algorithm("recursive", "Recursive network", _sequence("RecursiveNetwork"), _ECP),
)
