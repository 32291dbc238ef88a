"""Write the synthetic sample sheets: `python -m scripts.make_samples`.

Nobody in them exists. The sizes of the effects are plausible guesses, not estimates from any study.
"""

from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd

from crc_core.cohort import SYNTHETIC_PREFIX
from crc_core.equation import expit

FOLDER = Path(__file__).resolve().parent.parent / "sample_data"
CLINIC_COLUMNS = [
    *("Patient ID", "Age", "Sex", "FIT (µg/g)", "Haemoglobin (g/L)", "MCV (fL)", "Platelets (10^9/L)"),
    *("Ferritin (µg/L)", "CEA (ng/mL)", "Rectal bleeding", "Weight loss", "Abdominal pain"),
    *("Change in bowel habit", "Rectal mass", "Family history", "Smoker", "BMI"),
]


def exam_reports(count: int, share_with_cancer: float, seed: int, first_id: int = 1) -> pd.DataFrame:
    """Hidden causes (bleeding, iron loss, inflammation, metabolism, diet) tie the items together."""
    rng = np.random.default_rng(seed)

    def noise(spread: float = 1.0) -> np.ndarray:
        return rng.normal(0, spread, count)

    def chance(logits: np.ndarray | float) -> np.ndarray:
        return rng.random(count) < expit(logits)

    def lab(median: float | np.ndarray, drift: np.ndarray | float, spread: float, digits: int) -> np.ndarray:
        return (median * np.exp(drift + noise(spread))).round(digits)

    cancer = rng.random(count) < share_with_cancer
    male = chance(-0.1 + 0.4 * cancer)
    age = np.clip(59 + 7 * cancer + noise(10), 32, 88).round()
    years = (age - 60) / 10
    burden = cancer * rng.gamma(3, 1 / 3, count)
    bleeding = np.where(cancer, chance(1.6), chance(-1.7))
    iron_loss = 1.0 * burden * bleeding + 0.25 * ~male + 1.3 * chance(-2.8) + noise(0.55)
    inflammation = 0.6 * burden + 0.1 * years + noise(0.85)
    metabolism = 0.15 * cancer + 0.15 * years + noise(0.95)
    diet = 0.3 * cancer + 0.3 * male + noise(0.95)
    smoker, drinker = chance(-0.8 + 0.6 * male + 0.4 * cancer), chance(-0.3 + 0.7 * male + 0.3 * diet)
    alcohol = drinker * lab(13, 0.3 * diet + 0.2 * cancer, 0.7, 0)
    liver = alcohol / 40 + 0.35 * metabolism + noise(0.7)

    height = (163 + 13 * male - years + noise(6.5)).round()
    weight = (lab(26.5, 0.12 * metabolism - 0.03 * burden, 0.09, 3) * (height / 100) ** 2).round(1)
    haemoglobin = np.clip(141 + 12 * male - 11 * iron_loss - years + noise(7), 65, 185).round()
    mcv = (91 - 4 * iron_loss + alcohol / 20 + noise(3)).round(1)
    mchc = (336 - 6 * iron_loss + noise(7)).round()
    neutrophils, lymphocytes = (
        lab(3.7, 0.2 * inflammation + 0.1 * smoker, 0.22, 1),
        lab(1.9, -0.1 * inflammation, 0.25, 1),
    )
    monocytes = lab(0.48, 0.13 * inflammation, 0.22, 2)
    ldl, hdl = (
        lab(3.0, 0.08 * metabolism + 0.06 * diet, 0.22, 2),
        lab(1.5, -0.13 * metabolism - 0.15 * male, 0.17, 2),
    )
    triglycerides = lab(1.35, 0.3 * metabolism, 0.32, 2)
    diabetes = chance(-2.3 + 1.1 * metabolism)
    fit = np.where(bleeding, lab(np.where(cancer, 70, 14), 0.5 * burden, 1.1, 0), lab(1.1, 0, 0.9, 0))

    columns = {
        "Patient ID": [f"{SYNTHETIC_PREFIX}{number:04}" for number in range(first_id, first_id + count)],
        "Age": age,
        "Sex": np.where(male, "M", "F"),
        "Height (cm)": height,
        "Weight (kg)": weight,
        "BMI": (weight / (height / 100) ** 2).round(1),
        "Smoker": smoker,
        "Pack-years": smoker * lab(15, 0.2 * years, 0.7, 0),
        "Alcohol (g/day)": alcohol,
        "Physical activity": np.array(["high", "moderate", "low"])[
            np.digitize(0.5 * metabolism + noise(), [-0.7, 0.5])
        ],
        "Red meat (g/day)": lab(65, 0.35 * diet, 0.35, 0),
        "Vegetables (g/day)": lab(230, -0.3 * diet, 0.3, 0),
        "Dietary fibre (g/day)": lab(19, -0.22 * diet, 0.2, 0),
        "Family history": chance(-2.0 + 0.7 * cancer),
        "Hypertension": chance(-0.7 + 0.6 * years + 0.7 * metabolism),
        "Diabetes": diabetes,
        "Rectal bleeding": chance(-2.3 + 1.7 * bleeding),
        "Weight loss": chance(-2.9 + 1.2 * burden),
        "Abdominal pain": chance(-1.1 + 0.3 * inflammation),
        "Change in bowel habit": chance(-0.6 + 0.5 * burden),
        "Rectal mass": chance(-5.5 + 2.8 * cancer),
        "FIT (µg/g)": np.select([fit < 2, fit > 400], ["<2", ">400"], fit.astype(int).astype(str)),
        "Haemoglobin (g/L)": haemoglobin,
        "RBC (10^12/L)": (1000 * haemoglobin / mchc / mcv).round(2),
        "Haematocrit (%)": (100 * haemoglobin / mchc).round(1),
        "MCV (fL)": mcv,
        "MCH (pg)": (mcv * mchc / 1000).round(1),
        "RDW (%)": lab(13.1, 0.055 * iron_loss, 0.04, 1),
        "WBC (10^9/L)": (neutrophils + lymphocytes + monocytes + 0.2).round(1),
        "Neutrophils (10^9/L)": neutrophils,
        "Lymphocytes (10^9/L)": lymphocytes,
        "Monocytes (10^9/L)": monocytes,
        "Platelets (10^9/L)": lab(245, 0.09 * iron_loss + 0.08 * inflammation, 0.17, 0),
        "Ferritin (µg/L)": lab(100, 0.4 * male - 0.8 * iron_loss + 0.15 * inflammation, 0.5, 0),
        "Iron (µmol/L)": lab(17.5, -0.33 * iron_loss - 0.08 * inflammation, 0.22, 1),
        "CRP (mg/L)": lab(2.0, 0.8 * inflammation + 0.2 * metabolism, 0.55, 1),
        "ESR (mm/h)": lab(10, 0.45 * inflammation + 0.15 * iron_loss - 0.3 * male, 0.4, 0),
        "Albumin (g/L)": (43.5 - 1.5 * inflammation - 0.5 * years + noise(2.2)).round(),
        "Glucose (mmol/L)": lab(5.2, 0.05 * metabolism + 0.33 * diabetes, 0.09, 1),
        "Cholesterol (mmol/L)": (ldl + hdl + triglycerides / 2.2).round(2),
        "HDL (mmol/L)": hdl,
        "LDL (mmol/L)": ldl,
        "Triglycerides (mmol/L)": triglycerides,
        "Creatinine (µmol/L)": lab(67, 0.24 * male + 0.04 * years, 0.14, 0),
        "ALT (U/L)": lab(20, 0.35 * liver, 0.27, 0),
        "AST (U/L)": lab(22, 0.24 * liver, 0.18, 0),
        "GGT (U/L)": lab(24, 0.5 * liver, 0.35, 0),
        "ALP (U/L)": lab(72, 0.08 * liver + 0.08 * burden, 0.22, 0),
        "CEA (ng/mL)": lab(1.7, 0.35 * smoker + burden * rng.exponential(0.7, count), 0.55, 1),
        "CA19-9 (U/mL)": lab(11, burden * rng.exponential(0.4, count), 0.65, 1),
        "Diagnosis": np.where(cancer, "Colorectal cancer", "No cancer"),
    }
    table = pd.DataFrame(
        {name: np.where(c, "yes", "no") if np.asarray(c).dtype == bool else c for name, c in columns.items()}
    )
    # Tests are ordered in panels, so they go missing together.
    for panel in (["Ferritin (µg/L)", "Iron (µmol/L)"], ["CEA (ng/mL)", "CA19-9 (U/mL)"], ["ESR (mm/h)"]):
        table.loc[chance(-2.3), panel] = np.nan
    return table


@dataclass(frozen=True)
class Referral:
    """`fit` is the latest FIT as reported, or "" for none. `scenario` names a special case of its results."""

    age: int
    sex: str
    details: str
    fit: str
    haemoglobin: int
    scenario: str = ""


AS_OF = date(2026, 12, 31)
REFERRALS = (
    Referral(71, "M", "PR bleeding for 6 weeks, looser stools. No weight loss.", "186", 128),
    Referral(54, "F", "Bloating and constipation. No rectal bleeding. DRE normal.", "<7", 134),
    Referral(66, "M", "No bleeding - rectal mass on DRE", "<7", 146),
    Referral(48, "F", "Abdominal pain for 2 months, weight stable", "<7", 131),
    Referral(78, "F", "Tired all the time. Iron deficiency anaemia on bloods.", "42", 96, "iron deficiency"),
    Referral(62, "M", "CIBH 3/12, loose stools", "", 149, "rejected"),
    Referral(57, "F", "Diarrhoea for 8 weeks. Denies bleeding or weight loss.", "<7", 138),
    Referral(69, "M", "Change in bowel habit, abdominal pain", "64", 141, "repeat"),
    Referral(45, "M", "Constipation. Examination normal.", "<7", 152),
    Referral(73, "F", "Change in bowel habit since October", "<7", 129, "stale"),
    Referral(59, "M", "Bright red blood on wiping, likely haemorrhoids", "<7", 150),
    Referral(51, "F", "Bloating, known IBS", "<7", 127),
    Referral(82, "M", "Lost 6 kg in 3 months, tired", ">400", 112),
    Referral(43, "F", "Loose stools and cramps. No PR bleeding.", "<7", 136),
    Referral(64, "F", "Abdominal pain and altered bowel habit", "", 0, "no results"),
    Referral(56, "M", "Constipation since starting codeine", "<7", 155),
    Referral(67, "F", "Looser stools for 2 months", "23", 124),
    Referral(49, "M", "Lower abdominal pain. No weight loss, no blood in stool.", "<7", 147),
    Referral(61, "F", "Tired, looser stools", "<7", 133, "clotted"),
    Referral(53, "M", "Diarrhoea since starting metformin", "<7", 144),
    Referral(75, "M", "Fatigue and constipation", "8", 132, "falling"),
    Referral(46, "F", "Bloating. Abdomen soft, no masses.", "<7", 129),
    Referral(58, "M", "Change in bowel habit", "<7", 151, "rejected, then repeated"),
    Referral(70, "F", "Unintentional weight loss, abdominal discomfort", "<7", 126),
    Referral(52, "F", "Constipation for 3 months", "<7", 140),
    Referral(65, "M", "Blood mixed with stool for a month", "310", 137),
    Referral(44, "M", "Abdominal cramps, alternating bowel habit", "<7", 158),
    Referral(60, "F", "Loose stools. Mother had bowel cancer aged 81.", "<7", 135),
    Referral(55, "M", "Abdominal pain. Ex-smoker, hypertension.", "<7", 148),
    Referral(68, "F", "Palpable mass in right iliac fossa", "9", 121),
    Referral(47, "F", "Diarrhoea and bloating, no rectal bleeding", "<7", 132),
    Referral(63, "M", "Increased stool frequency", "12", 145),
    Referral(50, "M", "Constipation, no red flags", "<7", 153),
    Referral(72, "M", "Abdominal pain, looser stools", "", 139, "pending"),
    Referral(41, "F", "Abdominal pain and bloating", "<7", 125),
    Referral(57, "M", "Change in bowel habit. Rectal examination normal.", "<7", 143),
    Referral(54, "F", "Constipation. Weight stable.", "<7", 137),
    Referral(59, "F", "Loose stools for 6 weeks", "<7", 130),
    Referral(48, "M", "Bloating and abdominal discomfort", "<7", 156),
    Referral(74, "F", "", "57", 118, "no referral"),
)
_FIT_TEST = "Quantitative faecal immunochemical test"
_PRACTICES = ("Northgate Surgery", "Riverside Practice", "Elm Road Surgery")
_LABORATORY_HEADERS = [
    *("Hospital Number", "Date of Birth", "Sex", "Collection Date", "Test Name"),
    *("Comparator", "Result", "Units", "Result Status"),
]

type LaboratoryLine = tuple[int, str, str, str, str]
"""The days before the referral, the test, its result as reported, its unit and its status."""


def make_referral_tables() -> tuple[pd.DataFrame, pd.DataFrame]:
    """A referral list with a row per patient, and its laboratory extract with a row per test."""
    rng = np.random.default_rng(12)
    referrals, results = [], []
    for index, referral in enumerate(REFERRALS):
        patient_id = f"{SYNTHETIC_PREFIX}{2001 + index}"
        birth = date(AS_OF.year - referral.age, 1, 1) + timedelta(int(rng.integers(300)))
        referred = AS_OF - timedelta(29 - index * 2 // 3)
        person = [patient_id, f"{birth:%d/%m/%Y}", referral.sex]
        if referral.scenario != "no referral":
            referrals.append([*person, f"{referred:%d/%m/%Y}", _PRACTICES[index % 3], referral.details])
        for days_before, test, result, unit, status in _list_laboratory_lines(referral, rng):
            comparator = result[0] if result.startswith(("<", ">")) else ""
            collected = f"{referred - timedelta(days_before):%d/%m/%Y}"
            results.append(
                [*person, collected, test, comparator, result.removeprefix(comparator), unit, status]
            )
    headers = ["Hospital Number", "Date of Birth", "Sex", "Referral Date", "GP Practice", "Clinical Details"]
    return pd.DataFrame(referrals, columns=headers), pd.DataFrame(results, columns=_LABORATORY_HEADERS)


def _list_laboratory_lines(referral: Referral, rng: np.random.Generator) -> list[LaboratoryLine]:
    if referral.scenario == "no results":
        return []
    is_deficient, blood_days = referral.scenario == "iron deficiency", int(rng.integers(4, 12))
    blood = [
        ("Haemoglobin estimation", referral.haemoglobin, "g/L"),
        ("Mean corpuscular volume", 74 if is_deficient else rng.integers(84, 97), "fL"),
        ("Platelet count", 430 if is_deficient else rng.integers(180, 350), "10^9/L"),
        ("Serum ferritin", 7 if is_deficient else rng.integers(55, 220), "ug/L"),
    ]
    special_lines: dict[str, LaboratoryLine] = {
        "rejected": (3, _FIT_TEST, "Insufficient sample", "", "Rejected"),
        "rejected, then repeated": (20, _FIT_TEST, "Sample leaked", "", "Rejected"),
        "pending": (1, _FIT_TEST, "To follow", "", "Pending"),
        "repeat": (45, _FIT_TEST, "<7", "ug/g", "Final"),
        "falling": (240, "Haemoglobin estimation", "158", "g/L", "Final"),
    }
    lines = [special_lines[referral.scenario]] if referral.scenario in special_lines else []
    if referral.scenario == "clotted":
        lines.append((blood_days, "Haemoglobin estimation", "Sample clotted", "", "Rejected"))
    else:
        lines += [(blood_days, test, str(value), unit, "Final") for test, value, unit in blood]
    if referral.fit:
        lines.append((500 if referral.scenario == "stale" else 3, _FIT_TEST, referral.fit, "ug/g", "Final"))
    return sorted(lines, key=lambda line: -line[0])


def samples() -> dict[str, str]:
    """Each sample's file name and text."""
    clinic = exam_reports(30, 0.25, seed=4, first_id=1001)[CLINIC_COLUMNS]
    clinic.loc[[5, 17], "FIT (µg/g)"] = ""  # kits that were not returned
    tables = {"synthetic_cohort.csv": exam_reports(600, 0.25, seed=1), "synthetic_clinic_list.csv": clinic}
    tables["synthetic_referrals.csv"], tables["synthetic_laboratory.csv"] = make_referral_tables()
    return {name: t.to_csv(index=False, float_format="%g", lineterminator="\n") for name, t in tables.items()}


if __name__ == "__main__":
    for name, text in samples().items():
        (FOLDER / name).write_text(text, encoding="utf-8-sig", newline="")
        print(f"Wrote {FOLDER / name}")
