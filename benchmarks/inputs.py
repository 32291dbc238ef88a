"""Made-up files of any size, for `benchmarks.sizes`."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile

from scripts.make_samples import exam_reports

_ITEMS = 50
_GENES_PER_COLUMN = 4
_PATIENTS_PER_SPEAKER = 15


@dataclass(frozen=True)
class Files:
    """A labelled sheet, as text and as a workbook; an omics layer; and a few speakers with recordings."""

    folder: Path

    def __truediv__(self, name: str) -> str:
        return str(self.folder / name)

    @classmethod
    def made(cls, folder: Path, rows: int, columns: int) -> Files:
        folder.mkdir()
        rng = np.random.default_rng(rows + columns)
        table = exam_reports(rows, 0.25, seed=rows + columns)
        markers = rng.gamma(4, 9, (rows, columns - _ITEMS)).round(2)
        markers[rng.random(markers.shape) < 0.03] = np.nan
        table = table.join(pd.DataFrame(markers).add_prefix("Marker "))
        table.to_csv(folder / "sheet.csv", index=False)
        table.to_excel(folder / "sheet.xlsx", index=False, engine="xlsxwriter")

        table[["Patient ID", "Age", "Diagnosis"]].to_csv(folder / "clinical.csv", index=False)
        genes = rng.poisson(
            rng.lognormal(4, 1, (columns * _GENES_PER_COLUMN, 1)), (columns * _GENES_PER_COLUMN, rows)
        )
        layer = pd.DataFrame(genes, columns=table["Patient ID"]).add_prefix("G", axis=0)
        layer.to_csv(folder / "layer.csv", index_label="gene")

        (folder / "voices").mkdir()
        names = [f"{number}.wav" for number in range(rows // _PATIENTS_PER_SPEAKER)]
        for name in names:
            wave = (np.arange(32_000) * rng.uniform(100, 220) / 16_000) % 1 - 0.5
            soundfile.write(folder / "voices" / name, wave / 2 + rng.normal(0, 0.01, len(wave)), 16_000)
        diagnoses = np.resize(["cancer", "healthy"], len(names))
        speakers = {"Patient ID": range(len(names)), "Recording": names, "Diagnosis": diagnoses}
        pd.DataFrame(speakers).to_csv(folder / "speakers.csv", index=False)
        return cls(folder)
