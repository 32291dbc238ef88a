"""Every algorithm and option by key. Reading the catalog imports neither scikit-learn nor torch."""

from typing import TYPE_CHECKING

from crc_core.catalog import classical, neural, voice
from crc_core.catalog.algorithm import Algorithm

if TYPE_CHECKING:
    from crc_core.cohort import Cohort

__all__ = ["ALGORITHMS", "DEFAULT", "OPTIONS", "TABULAR", "Algorithm", "available"]

DEFAULT = "auto"

_ORDER = """auto logistic lda tree svm knn forest boosting ecp dbn we_dbn dbn_elm dbn_elm_bp dbn_elm_elm
    helm krls gkrmc mlp_lm dnn cnn inception rnn recursive voice_cnn voice_rnn"""

ALGORITHMS: dict[str, Algorithm] = {
    entry.key: entry
    for entry in sorted(
        classical.ENTRIES + neural.ENTRIES + voice.ENTRIES, key=lambda entry: _ORDER.split().index(entry.key)
    )
}

TABULAR = tuple(key for key, algorithm in ALGORITHMS.items() if not algorithm.needs_recordings)
"""The keys of the algorithms that learn from a table."""

OPTIONS: dict[str, str] = {
    "em-imputation": "Estimate each missing value from the patient's other results, not from the median.",
    "oversample": "Repeat patients of the rarer outcome in training until both outcomes are equally common.",
    "two-of-three": "Keep the features that two of three selectors pick and that pass a U test.",
    "derived-inputs": "Add three yes/no inputs: age over 60, heavy drinking, and drinking with smoking.",
    "out-of-range": "Replace each result that has a reference range by whether it lies outside that range.",
    "architecture-search": "Let a genetic search choose a network's layers.",
}


def available(cohort: Cohort | None) -> list[str]:
    """The keys of the algorithms that can run on this cohort."""
    has_recordings = cohort is not None and any(column.role == "recording" for column in cohort.columns)
    return list(ALGORITHMS if has_recordings else TABULAR)
