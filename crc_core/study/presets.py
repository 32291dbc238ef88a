"""Each paper's own comparison, as arguments for `evaluate`."""

from dataclasses import dataclass

from crc_core.protocols import DEFAULT_PROTOCOL


@dataclass(frozen=True)
class Preset:
    label: str
    algorithms: tuple[str, ...]
    protocol: str = DEFAULT_PROTOCOL
    options: tuple[str, ...] = ()


PRESETS = {
    "quick": Preset("Quick", ("logistic", "auto", "ecp")),
    "ecp": Preset(
        "ECP paper", ("ecp", "svm", "knn", "boosting", "forest", "cnn", "rnn", "recursive"), "repeated"
    ),
    "dbn": Preset(
        "DBN-ELM paper",
        ("dbn", "we_dbn", "dbn_elm", "dbn_elm_bp", "dbn_elm_elm", "dnn", "inception"),
        "70/10/20",
        ("em-imputation", "oversample"),
    ),
    "helm": Preset(
        "HELM paper", ("logistic", "svm", "krls", "helm", "gkrmc"), options=("two-of-three", "derived-inputs")
    ),
    "index": Preset(
        "Out-of-range paper", ("logistic", "lda", "svm", "tree", "mlp_lm"), options=("out-of-range",)
    ),
}
