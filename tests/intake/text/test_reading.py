"""The exact mentions for each kind of text and header."""

import pytest

from crc_core.intake.columns.text import Mention, TextReading, read_text
from tests.intake.text.scoring import is_clear


def collect_values(text: str, header: str = "") -> dict[str, float]:
    return {mention.item: mention.value for mention in read_text(text, header).mentions}


@pytest.mark.parametrize("text", ["", " \n", "..."])
def test_blank_text_has_no_findings(text: str) -> None:
    assert read_text(text) == TextReading((), (), ())


def test_a_mention_quotes_its_clause() -> None:
    assert read_text("Feels well, ＦＩＴ Positive. Thanks").mentions == (
        Mention("fobt", 1.0, "ＦＩＴ Positive"),
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("no bleeding - rectal mass on DRE", {"rectal_bleeding": 0, "rectal_mass": 1}),
        ("No pain, rectal bleeding for 2 or 3 weeks", {"rectal_bleeding": 1}),
        ("denies melena, anaemia or weight loss", {"rectal_bleeding": 0, "anaemia": 0, "weight_loss": 0}),
        ("no improvement in rectal bleeding", {"rectal_bleeding": 1}),
        ("无痛性便血", {"rectal_bleeding": 1}),
        ("无明显诱因出现便血3天", {"rectal_bleeding": 1}),
        ("不伴腹痛的便血", {"abdominal_pain": 0}),
        ("血常规未见异常 便血3天", {"rectal_bleeding": 1}),
        ("no mass on abdo or PR exam FIT positive", {"abdominal_mass": 0, "rectal_mass": 0, "fobt": 1}),
        ("worried about previous", {}),
        ("has a positive FIT", {"fobt": 1}),
        ("positive FIT for colonoscopy", {"fobt": 1}),
        ("°PR bleed", {"rectal_bleeding": 0}),
        ("Anaemia: Y / Weight loss: N", {"anaemia": 1, "weight_loss": 0}),
        ("Rectal mass [ ] Weight loss [x]", {"rectal_mass": 0, "weight_loss": 1}),
        ("[ ] Rectal mass [x] Weight loss", {"rectal_mass": 0, "weight_loss": 1}),
        ("Weight loss - intentional? no", {"weight_loss": 1}),
        ("wife noticed he has lost weight", {"weight_loss": 1}),
        ("Father had a rectal mass", {}),
        ("K62.5", {"rectal_bleeding": 1}),
    ],
)
def test_scope_of_negation_and_person(text: str, expected: dict[str, float]) -> None:
    assert collect_values(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "No pain, rectal bleeding",
        "no pain and rectal mass",
        "No pain, blood on paper or in the pan",
        "not without bleeding",
        "cannot exclude rectal mass",
        "no further rectal bleeding",
        "positive FIT 5 years ago",
        "IDA, resolved",
        "wife has seen blood in the toilet",
        "worried about cancer recurrence",
        "Mother Hb 90",
        "Hb dropped by 20",
        "Hb 1O2",
        "FIT two hundred",
    ],
)
def test_ambiguous_text_is_a_concern_with_no_mention(text: str) -> None:
    reading = read_text(text)
    assert reading.concerns
    assert not reading.mentions


@pytest.mark.parametrize(
    "text", ["positive home test", "colon cancer screening positive", "肠癌筛查阳性", "BMI 16"]
)
def test_harmless_words_with_an_abnormal_result_are_not_clear(text: str) -> None:
    assert not is_clear(read_text(text))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("ferritin <5", [("ferritin", 5, "<", "")]),
        ("f-Hb 320 µg/g", [("fit", 320, "", "µg/g")]),
        ("血红蛋白82g/L", [("hemoglobin", 82, "", "g/L")]),
        ("Hb fell from 150 to 118", [("hemoglobin", 150, "", ""), ("hemoglobin", 118, "", "")]),
        ("Hb 9,4 g/dl (13-17)", [("hemoglobin", 9.4, "", "g/dl")]),
        ("FIT 1: 4, FIT 2: 180", [("fit", 4, "", ""), ("fit", 180, "", "")]),
        ("FIT 150 (normal <10)", [("fit", 150, "", "")]),
        ("FIT 400+", [("fit", 400, ">=", "")]),
        ("FIT 12 Jan negative", [("fobt", 0, "", "")]),
        ("FIT 12 May 2026 negative", [("fobt", 0, "", "")]),
        ("FIT ±", [("fobt", 1, "trace", "")]),
        ("HbA1c 48", []),
    ],
)
def test_measurements(text: str, expected: list[tuple[str, float, str, str]]) -> None:
    mentions = read_text(text).mentions
    assert [(mention.item, mention.value, mention.bound, mention.unit) for mention in mentions] == expected


@pytest.mark.parametrize(
    ("header", "text", "relative_count", "age"),
    [
        ("Family history", "father", 1, None),
        ("Family history", "father (62), brother (48)", 2, 48),
        ("Family history", "father colon cancer 70, mother breast cancer 45", 1, 70),
        ("Family history", "father diabetes", None, None),
        ("Family history", "mother's sister", None, None),
        ("Family history of diabetes", "father", None, None),
        ("家族史", "父亲肠癌，60岁确诊", 1, 60),
        ("家族史", "母亲的姐姐", None, None),
        ("", "Father and 2 sisters had colon cancer", 3, None),
        ("", "Father had bowel cancer 20 years ago", 1, None),
        ("", "Father had bowel cancer, BMI 27", 1, None),
        ("", "First-degree relative with CRC, father", 1, None),
        ("", "FHx bowel cancer (aunt)", None, None),
    ],
)
def test_family_history(header: str, text: str, relative_count: int | None, age: int | None) -> None:
    values = collect_values(text, header)
    assert values.get("family_history") == (1 if relative_count else None)
    assert (values.get("relatives_affected"), values.get("relative_age_at_diagnosis")) == (
        relative_count,
        age,
    )


@pytest.mark.parametrize(
    ("header", "text", "expected"),
    [
        ("PR exam", "hard lump anteriorly", {"rectal_mass": 1}),
        ("肛门指检", "触及质硬肿物，指套染血", {"rectal_mass": 1, "rectal_bleeding": 1}),
        ("Abdominal examination", "mass", {"abdominal_mass": 1}),
        ("CT", "sigmoid cancer", {"suspicious_imaging": 1}),
        ("Diagnosis", "R634", {"weight_loss": 1}),
        ("Rectal bleeding", "on wiping only", {"rectal_bleeding": 1}),
        ("Rectal bleeding", "denies", {"rectal_bleeding": 0}),
        ("Rectal bleeding", "No - only when straining", {}),
        ("Rectal mass", "可触及", {"rectal_mass": 1}),
        ("Rectal mass", "not examined", {}),
        ("Weight loss", "5 kg", {"weight_loss": 1}),
        ("Weight loss", "stable", {"weight_loss": 0}),
    ],
)
def test_the_header_gives_context(header: str, text: str, expected: dict[str, float]) -> None:
    assert collect_values(text, header) == expected
    assert expected or not is_clear(read_text(text, header))


@pytest.mark.parametrize(
    ("header", "text"),
    [
        ("Thyroid", "nodule"),
        ("胸片", "结节"),
        ("ECG", "Sinus rhythm, PR 160 ms, LV mass increased"),
        ("Urinalysis", "occult blood +"),
        ("Blood group", "A positive"),
        ("Occupation", "Dancer"),
        ("Ward", "C18"),
        ("Ward", "肿瘤科"),
        ("Address", "Los Angeles, CA"),
        ("Surname", "Lynch"),
        ("Seen by", "Ida Smith"),
        ("Medication", "Ferrous sulfate, Ca carbonate"),
    ],
)
def test_other_columns_raise_nothing(header: str, text: str) -> None:
    reading = read_text(text, header)
    assert (reading.mentions, reading.concerns) == ((), ())


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("Palpable mass on PR exam?", {"rectal_mass": 1}),
        ("O/E - rectal mass", {"rectal_mass": 1}),
        ("dre_mass_yn", {"rectal_mass": 1}),
        ("直肠指诊-肿物", {"rectal_mass": 1}),
        ("sx_rectal_bleed", {"rectal_bleeding": 1}),
        ("直肠出血（1=是，0=否）", {"rectal_bleeding": 1}),
        ("No rectal bleeding", {"rectal_bleeding": 0}),
        ("weightLossUnexpl", {"weight_loss": 1}),
        ("近半年非自愿体重减轻", {"weight_loss": 1}),
        ("Lump in abdomen", {"abdominal_mass": 1}),
        ("Hearing loss", {}),
        ("Lean body mass", {}),
        ("Urine occult blood", {}),
        ("Bleeding gums", {}),
    ],
)
def test_a_header_names_its_finding(header: str, expected: dict[str, float]) -> None:
    assert collect_values(header) == expected
    assert not read_text(header).concerns
