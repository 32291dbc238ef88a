"""How fast files reach bands, beside pandas on the same files.

python -m benchmarks.intake [--rows 20000] [--skip-large]
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import xlsxwriter

import crc_core as crc
from benchmarks.measuring import command_cost, seconds

COLUMN_COUNT = 40
LINES_PER_PATIENT = 20
AS_OF = "2026-12-31"
# Name, unit, median, spread on a log scale, decimals, reference range.
TESTS = [
    ("Faecal Immunochemical Test", "ug/g", 3, 1.6, 0, "0-9"),
    ("Haemoglobin", "g/L", 138, 0.1, 0, "120-165"),
    ("MCV", "fL", 89, 0.06, 1, "80-100"),
    ("Platelets", "10*9/L", 260, 0.25, 0, "150-400"),
    ("Total white cell count", "10*9/L", 7, 0.25, 1, "4-11"),
    ("Serum ferritin", "ug/L", 90, 0.8, 0, "15-300"),
    ("CRP", "mg/L", 3, 0.9, 1, "0-5"),
    ("Albumin", "g/L", 42, 0.08, 0, "35-50"),
    ("Creatinine", "umol/L", 75, 0.2, 0, "45-110"),
    ("TSH", "mU/L", 1.8, 0.5, 2, "0.3-4.2"),
]
# Name, unit, median, spread on a log scale.
PANEL = [
    *(test[:4] for test in TESTS),
    *[("ALT", "U/L", 22, 0.4), ("AST", "U/L", 22, 0.3), ("Sodium", "mmol/L", 140, 0.02)],
    *[("Potassium", "mmol/L", 4.2, 0.08), ("Urea", "mmol/L", 5, 0.3), ("Glucose", "mmol/L", 5.4, 0.15)],
    *[("Cholesterol", "mmol/L", 5, 0.2), ("Neutrophils", "10*9/L", 4, 0.3), ("CEA", "ng/mL", 2, 0.6)],
    ("Lymphocytes", "10*9/L", 2, 0.3),
]


def make_exam_reports(row_count: int) -> pd.DataFrame:
    """Synthetic reports with what slows a reader down: text, gaps, flags, censored values and dates."""
    random = np.random.default_rng(row_count)
    hemoglobin = random.normal(13.5, 1.6, row_count).round(1)
    fit = random.lognormal(1.5, 1.8, row_count).round(1)
    table = {
        "Patient ID": [f"{number:07d}" for number in range(row_count)],
        "Exam date": pd.Timestamp(AS_OF) - pd.to_timedelta(random.integers(0, 400, row_count), "D"),
        "Age": random.integers(30, 90, row_count),
        "Sex": random.choice(["M", "F"], row_count),
        "Hb (g/dL)": [f"{value} L" if value < 12 else value for value in hemoglobin.tolist()],
        "FIT (µg/g)": ["<2" if value < 2 else ">400" if value > 400 else value for value in fit.tolist()],
        "Rectal bleeding": random.choice(["yes", "no"], row_count, p=[0.1, 0.9]),
        "Diet": random.choice(["mixed", "vegetarian", "vegan"], row_count),
    }
    for number in range(COLUMN_COUNT - len(table)):
        is_missing = random.random(row_count) < 0.03
        table[f"Marker {number}"] = np.where(is_missing, np.nan, random.gamma(4, 9, row_count).round(2))
    return pd.DataFrame(table)


def make_extract(patient_count: int, first_id: int = 0) -> pd.DataFrame:
    """A synthetic laboratory extract with one row per test, over 18 months and in no order."""
    random = np.random.default_rng(patient_count + first_id)
    line_count = LINES_PER_PATIENT * patient_count
    patients, tests = (
        random.integers(0, patient_count, line_count),
        random.integers(0, len(TESTS), line_count),
    )
    names, units, medians, spreads, decimals, ranges = (
        np.array(column)[tests] for column in zip(*TESTS, strict=True)
    )
    values = np.round(medians * np.exp(random.normal(0, spreads)) * 10.0**decimals) / 10.0**decimals
    results = pd.Series(values).astype("str").str.removesuffix(".0").mask((tests == 0) & (values < 4), "<4")
    births = pd.date_range("1935-01-01", "1990-01-01").strftime("%d/%m/%Y")
    days = pd.date_range(end=AS_OF, periods=540).strftime("%d/%m/%Y")
    return pd.DataFrame(
        {
            "NHS Number": 4_000_000_000 + first_id + patients,
            "DOB": random.choice(births, patient_count)[patients],
            "Sex": random.choice(["M", "F"], patient_count)[patients],
            "Collected": random.choice(days, line_count),
            "Test": names,
            "Result": results,
            "Units": units,
            "Range": ranges,
        }
    )


def make_panels(patient_count: int, first_id: int = 0) -> pd.DataFrame:
    """A synthetic laboratory extract with one panel of tests for each patient in turn."""
    random = np.random.default_rng(patient_count + first_id)
    patients, tests = np.divmod(np.arange(patient_count * len(PANEL)), len(PANEL))
    names, units, medians, spreads = (np.array(column)[tests] for column in zip(*PANEL, strict=True))
    days = pd.date_range(end=AS_OF, periods=300).strftime("%Y-%m-%d")
    return pd.DataFrame(
        {
            "Patient ID": np.array([f"P{first_id + index:06d}" for index in range(patient_count)])[patients],
            "Age": random.integers(35, 90, patient_count)[patients],
            "Sex": random.choice(["M", "F"], patient_count)[patients],
            "Date": random.choice(days, patient_count)[patients],
            "Test": names,
            "Result": (medians * np.exp(random.normal(0, spreads))).round(1),
            "Unit": units,
        }
    )


EXTRACTS = {"one panel each": make_panels, "shuffled, with repeats": make_extract}


def write_workbook(table: pd.DataFrame, path: Path) -> None:
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yyyy"}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, table.columns)
        for index, (_, column) in enumerate(table.items()):
            sheet.write_column(1, index, column.astype(object).where(column.notna(), None))


def assess_file(path: str | Path) -> pd.DataFrame:
    return crc.load_model("reference").assess(path, setting="referred", as_of=AS_OF).table


def pivot_extract(path: Path) -> pd.DataFrame:
    table = pd.read_csv(path)
    return table.pivot_table(index=table.columns[0], columns="Test", values="Result", aggfunc="last")


def time_extract(shape: str, part_count: int, directory: Path) -> dict[str, object]:
    """Each part has a million lines for 50,000 patients."""
    path, patient_count = directory / "extract.csv", 50_000
    for part in range(part_count):
        extract = EXTRACTS[shape](patient_count, first_id=part * patient_count)
        extract.to_csv(path, index=False, header=not part, mode="a" if part else "w")
    program = f"from benchmarks.intake import assess_file; assess_file({str(path)!r})"
    repeats = 7 if part_count == 1 else 2
    return {
        "work": f".csv extract to bands, {shape}, {part_count * patient_count * LINES_PER_PATIENT:,} lines",
        "seconds": seconds(lambda: assess_file(path), repeats),
        "pandas": seconds(lambda: pivot_extract(path), repeats),
        "peak_gb": command_cost(sys.executable, "-c", program)[0].megabytes / 1000,
    }


def time_workbook(row_count: int, directory: Path) -> dict[str, object]:
    path = directory / f"reports_{row_count}.xlsx"
    write_workbook(make_exam_reports(row_count), path)
    repeats = 3 if row_count <= 20_000 else 1
    return {
        "work": f".xlsx to bands, {row_count:,} x {COLUMN_COUNT}",
        "seconds": seconds(lambda: assess_file(path), repeats),
        "pandas": seconds(lambda: pd.read_excel(path, engine="openpyxl"), repeats),
    }


def time_wide(row_count: int, column_count: int, directory: Path) -> dict[str, object]:
    random = np.random.default_rng(column_count)
    table = pd.DataFrame(random.gamma(2, 50, (row_count, column_count)).round(2)).add_prefix("gene_")
    path = directory / f"wide_{column_count}.csv"
    table.assign(outcome=random.integers(0, 2, row_count)).to_csv(path, index=False)
    return {
        "work": f".csv to cohort, {row_count:,} x {column_count:,}",
        "seconds": seconds(lambda: crc.read_cohort(path, outcome="outcome"), repeats=2),
        "pandas": seconds(lambda: pd.read_csv(path), repeats=2),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=20_000)
    parser.add_argument("--skip-large", action="store_true", help="leave out the inputs that take minutes")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        results = [
            *(time_extract(shape, 1, directory) for shape in EXTRACTS),
            time_workbook(arguments.rows, directory),
            time_wide(62, 2_000, directory),
        ]
        if not arguments.skip_large:
            results += [
                *(time_extract(shape, 10, directory) for shape in EXTRACTS),
                time_workbook(10 * arguments.rows, directory),
                time_wide(1_000, 20_000, directory),
            ]
    table = pd.DataFrame(results).sort_values("work")
    print(table.assign(times_as_long=table["seconds"] / table["pandas"]).round(2).to_string(index=False))


if __name__ == "__main__":
    main()
