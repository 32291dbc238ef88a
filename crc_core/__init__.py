"""CRC Risk: from a spreadsheet of exam reports to a validated risk for each patient."""

from importlib import import_module
from typing import Any

# Names are imported on first use, so that scoring a clinic list never pays for scikit-learn or torch.
_HOMES = {
    "ALGORITHMS": "catalog",
    "Algorithm": "catalog",
    "Assessment": "assessment",
    "Cohort": "cohort",
    "Evaluation": "evaluation",
    "InputError": "notes",
    "InputFile": "intake",
    "Model": "model",
    "Note": "notes",
    "OPTIONS": "catalog",
    "PROTOCOLS": "protocols",
    "Question": "notes",
    "ReliefF": "estimators.relief",
    "Validation": "validation",
    "Variable": "vocabulary",
    "classifier": "training",
    "compare_layers": "layer_comparison",
    "evaluate": "evaluation",
    "factorize": "components",
    "load_model": "model",
    "rank_features": "features",
    "read_cohort": "intake",
    "sweep_components": "sweeps",
    "sweep_networks": "sweeps",
    "train": "model",
    "validate": "validation",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
