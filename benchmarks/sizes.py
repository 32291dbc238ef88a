"""Every feature's time and peak memory at the usual size, and at ten times the rows and the columns.

python -m benchmarks.sizes [api] [algorithms] [cli] [browser] [nhanes]
"""

import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import pandas as pd

import crc_core as crc
from benchmarks import dashboard
from benchmarks.inputs import Files
from benchmarks.measuring import CRC, Cost, command_cost, cost
from crc_core.catalog import TABULAR
from crc_core.reports.patient import PatientReport
from crc_core.reports.study import Origin, study_report
from crc_core.reports.tables import to_xlsx

SIZES = {"usual": (600, 50), "rows": (6000, 50), "columns": (600, 500)}
_SMALLEST = (330, 50)
# A quick call is repeated, and its least time counts.
_MOST_RUNS, _SECONDS_ENOUGH = 5, 4.0
_LABELLED = "--outcome Diagnosis"
_COMMANDS = {
    "check": "check {folder}/sheet.xlsx",
    "predict": "predict {folder}/sheet.xlsx --setting referred -o {folder}/list.xlsx",
    **{f"features {m}": f"features {{sheet}} --method {m}" for m in ("relief", "consensus", "nmf")},
    "compare --report": "compare {sheet} --report {folder}/study.html",
    "train": "train {sheet} --setting referred -o {folder}/m.crcmodel",
    "predict --model": "predict {folder}/sheet.csv --model {folder}/m.crcmodel",
    "validate": "validate {sheet} --model reference",
    "sweep ecp": "sweep {sheet} --of ecp",
    "sweep mlp_lm": "sweep {sheet} --of mlp_lm",
    "compare --layer": f"compare {{folder}}/clinical.csv {_LABELLED} --layer mrna={{folder}}/layer.csv",
    "compare voice": f"compare {{folder}}/speakers.csv {_LABELLED} --layer voice={{folder}}/voices",
}
_NHANES_COMMANDS = ["check", "features --method relief", "features --method nmf", "compare"]

Costs = Iterator[tuple[str, Cost]]


def _cohort(files: Files, sheet: str = "sheet.csv", **layers: str) -> Any:
    joined = {name: files / file for name, file in layers.items()}
    return crc.read_cohort(files / sheet, outcome="Diagnosis", layers=joined or None)


def _evaluated(files: Files) -> Any:
    return crc.evaluate(_cohort(files), jobs=1)


def _assessed(files: Files) -> Any:
    return crc.load_model(crc.train(_evaluated(files)).to_bytes()).assess(_cohort(files), "referred")


def _evaluate(key: str) -> Callable[[Any], object]:
    return lambda cohort: crc.evaluate(cohort, key, jobs=1).summary()


_with_omics = partial(_cohort, sheet="clinical.csv", mrna="layer.csv")
_with_voices = partial(_cohort, sheet="speakers.csv", voice="voices")
# What is prepared from the files, and what is then timed.
_CALLS: dict[str, tuple[Callable[[Files], Any], Callable[[Any], object]]] = {
    "read .xlsx": (lambda files: files, lambda files: _cohort(files, "sheet.xlsx")),
    "read .csv": (lambda files: files, _cohort),
    "read a layer": (lambda files: files, _with_omics),
    "read recordings": (lambda files: files, _with_voices),
    "assess": (_cohort, lambda cohort: crc.load_model("reference").assess(cohort, "referred").table),
    "validate": (_cohort, lambda cohort: crc.validate(cohort, crc.load_model("reference")).summary()),
    "factorize": (_cohort, crc.factorize),
    **{
        m: (_cohort, partial(crc.rank_features, method=m)) for m in ("relief", "entropy", "spca", "consensus")
    },
    "train, save, load": (_evaluated, lambda done: crc.load_model(crc.train(done).to_bytes())),
    "study report": (_evaluated, lambda done: study_report(done, Origin({"sheet.csv": ""}, {}))),
    "patient report": (_assessed, lambda assessment: PatientReport(assessment, 0).to_html()),
    "list as .xlsx": (_assessed, lambda assessment: to_xlsx(assessment.table)),
    "sweep of k": (_cohort, partial(crc.sweep_components, jobs=1)),
    "sweep of networks": (_cohort, partial(crc.sweep_networks, jobs=1)),
    "evaluate a layer": (_with_omics, _evaluate("auto")),
}
_ALGORITHMS = {key: (_cohort if key in TABULAR else _with_voices, _evaluate(key)) for key in crc.ALGORITHMS}


def _call(name: str, smallest: Files, files: Files) -> Cost:
    prepare, work = (_CALLS | _ALGORITHMS)[name]
    if "sweep" in name:
        crc.evaluate(_cohort(smallest), "ecp", jobs=1)
    else:
        work(prepare(smallest))  # pays for the imports
    timed = partial(work, prepare(files))
    costs = [cost(timed)]
    while len(costs) < _MOST_RUNS and sum(run.seconds for run in costs) < _SECONDS_ENOUGH:
        costs.append(cost(timed))
    return Cost(min(run.seconds for run in costs), costs[0].megabytes)


def _calls(names: list[str], smallest: Files, files: Files) -> Costs:
    """Each in a new process, so that its peak is its own."""
    for name in names:
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            yield name, pool.submit(_call, name, smallest, files).result()


def _commands(files: Files) -> Costs:
    for name, line in _COMMANDS.items():
        words = line.replace("{sheet}", f"{{folder}}/sheet.csv {_LABELLED}").split()
        yield name, command_cost(*CRC, *(word.format(folder=files.folder) for word in words))[0]


def _nhanes(folder: Path, step: int) -> Costs:
    table = pd.read_csv(Path(os.environ["CRC_DATA_DIR"]) / "cohorts" / "nhanes.csv.gz")
    table = table.drop(columns=table.filter(regex="^MCQ2[23]0|at_diagnosis").columns)
    path = folder / f"nhanes{step}.csv"
    table.iloc[::step].to_csv(path, index=False)
    for line in _NHANES_COMMANDS:
        yield line, command_cost(*CRC, *line.split(), path, "--outcome", "crc_history")[0]


def _echo(result: tuple[str, Cost]) -> tuple[str, Cost]:
    print(f"{result[0]}: {result[1].seconds:.2f} s", file=sys.stderr, flush=True)
    return result


def _show(title: str, sizes: dict[str, Costs]) -> None:
    """The first size in seconds and megabytes, and the others as multiples of it.

    A feature's sizes run one after the other, so that a machine that slows down sways their ratios less.
    """
    by_feature = [list(map(_echo, results)) for results in zip(*sizes.values(), strict=True)]
    tables = [pd.DataFrame.from_dict(dict(costs), "index") for costs in zip(*by_feature, strict=True)]
    (first, usual), *larger = zip(sizes, tables, strict=True)
    table = pd.concat({first: usual} | {f"10 x {size}": t / usual for size, t in larger}, axis=1)
    print(f"\n{title}\n{table.round(2).to_string()}", flush=True)


def main(parts: list[str]) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        smallest = Files.made(folder / "smallest", *_SMALLEST)
        made = {size: Files.made(folder / size, *shape) for size, shape in SIZES.items()}
        interfaces: dict[str, Callable[[Files], Costs]] = {
            "api": partial(_calls, list(_CALLS), smallest),
            "algorithms": partial(_calls, list(_ALGORITHMS), smallest),
            "cli": _commands,
            "browser": lambda files: iter([*dashboard.tour(files / "sheet.xlsx")]),  # one browser at a time
        }
        for part in parts or [*interfaces, *["nhanes"] * ("CRC_DATA_DIR" in os.environ)]:
            if part == "nhanes":
                _show(part, {"a tenth": _nhanes(folder, 10), "rows": _nhanes(folder, 1)})
            else:
                _show(part, {size: interfaces[part](files) for size, files in made.items()})


if __name__ == "__main__":
    main(sys.argv[1:])
