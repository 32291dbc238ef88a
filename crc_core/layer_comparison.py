"""Each layer alone against all of them together."""

import numpy as np
import pandas as pd

from crc_core import metrics
from crc_core.catalog import ALGORITHMS, available
from crc_core.evaluation import Evaluation, evaluate
from crc_core.layer_views import alone, layer_names
from crc_core.notes import InputError, Progress

TOGETHER = "all"


def compare_layers(
    evaluation: Evaluation,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    on_progress: Progress | None = None,
) -> pd.DataFrame:
    """The evaluation's summary as the `layer` "all", and the same study on each layer alone.

    A layer is measured on the `patients` who have it. Those differ between layers, so `auc_together` gives
    the AUC of all layers together on the very same patients.
    """
    cohort, names = evaluation.cohort, layer_names(evaluation.cohort)
    keys = [key for key in evaluation.folds if key in ALGORITHMS]
    tables = [_summary(evaluation, evaluation, TOGETHER)]
    for done, layer in enumerate(names):
        if on_progress:
            on_progress(done, len(names), f"{layer} alone")
        part = alone(cohort, layer)
        if usable := [key for key in keys if key in available(part)]:
            try:
                result = evaluate(part, usable, **vars(evaluation.study), jobs=jobs, scheduler=scheduler)
                tables.append(_summary(result, evaluation, layer))
            except InputError as error:
                tables.append(pd.DataFrame({"layer": layer, "algorithm": usable, "error": str(error)}))
    table = pd.concat(tables, ignore_index=True)
    table = table.astype(dict.fromkeys([*metrics.Confusion._fields, "patients"], "Int64"))
    return table[list(dict.fromkeys(["layer", *metrics.COLUMNS, "patients", "auc_together", *table]))]


def _summary(result: Evaluation, together: Evaluation, layer: str) -> pd.DataFrame:
    ids, rows = result.cohort.patient_ids, {}
    for key in result.folds:
        own, held = result.held_out(key), together.held_out(key)
        shared = together.cohort.patient_ids.iloc[held.rows].isin(ids).to_numpy()
        has_both = len(np.unique(held.outcomes[shared])) == 2
        auc = metrics.auc(held.outcomes[shared], held.risks[:, shared]).value if has_both else np.nan
        rows[key] = {"patients": len(own.rows), "auc_together": auc}
    return result.summary().join(pd.DataFrame.from_dict(rows, "index"), "algorithm").assign(layer=layer)
