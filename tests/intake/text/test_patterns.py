"""Texts made of reassuring words that are not reassuring, each beside the nearest text that is."""

import pytest

from crc_core.intake.columns.text import read_text
from tests.intake.text.scoring import is_clear


@pytest.mark.parametrize(
    ("clear_text", "unsettled_text"),
    [
        ("no anaemia", "no anaemia treatment"),
        ("no Crohn's", "no Crohn's flare"),
        ("无贫血", "无贫血症状"),
        ("no bleeding on wiping", "no bleeding at night"),
        ("no bleeding when wiping", "no bleeding after banding"),
        ("no significant weight loss", "no significant bleeding"),
        ("no polyps", "no new polyps"),
        ("no masses", "no other masses"),
        ("denied bleeding", "previously denied bleeding"),
        ("free of masses", "free of bowel cancer"),
        ("GI: no anaemia", "Smoker: no Anaemia"),
        ("no cough no pain", "no cough rectal bleeding no pain"),
        ("指检未及肿物，指套无染血", "指检未及肿物、指套染血"),
        ("Hb normal", "Hb below normal"),
        ("Hb normal", "Hb almost normal"),
        ("Hb normal", "Hb normal on treatment"),
        ("血小板正常", "血小板高于正常"),
        ("bloods normal", "other bloods normal"),
        ("CT normal", "CT otherwise normal"),
        ("血常规正常", "除血常规外均正常"),
        ("weight stable", "weight stable until June"),
        ("gained weight", "needs to gain weight"),
        ("weight 74kg", "weight 44kg"),
        ("Weight 80kg. Weight 80kg", "Weight 80kg. Weight 70kg"),
        ("BMI 28", "BMI was 28. BMI 21"),
        ("Hb 150", "Hb 150. Hb 128"),
        ("intentional weight loss", "weight loss intentional at first"),
        ("colonoscopy booked", "needs colonoscopy after stool test"),
        ("colonoscopy normal, repeat in 10 years", "colonoscopy normal, repeat in 3 years"),
        ("return if bleeding", "return if bleeding does not stop"),
        ("leaflet on bleeding and weight loss", "counselled on positive FIT"),
        ("FHx: mother has anaemia", "Mum has been passing blood"),
        ("Brother has colitis", "He and his brother have colitis"),
        ("Sister has Crohn's", "Sister has gallstones and long-standing Crohn's"),
        ("No FHx of note", "No FHx of note, colitis"),
        ("No concerns - FBC sent", "No concerns - FBC off"),
        ("Abdomen - bloated", "High cholesterol - RIF full"),
        ("Patient well - PR normal", "Patient well - PR otherwise normal"),
        ("Not taking tablets - glaucoma", "nothing is coming out - glaucoma"),
        ("FH: nil significant", "FH: nil significant and h/o tubular adenoma"),
        ("无便血、贫血", "无便血、贫血待查"),
        ("Change in bowel habit since October", "Bowels normal until October"),
        ("breast lump", "pancreatic mass"),
    ],
)
def test_a_qualifier_unsettles_clear_text(clear_text: str, unsettled_text: str) -> None:
    assert is_clear(read_text(clear_text))
    assert not is_clear(read_text(unsettled_text))


@pytest.mark.parametrize(
    ("header", "text", "has_concern"),
    [
        ("Comments", "Father had bowel cancer aged 78", False),
        ("Comments", "Father had bowel cancer", True),
        ("Comments", "dad died of bowel cancer in his forties", True),
        ("Comments", "several relatives with bowel cancer", True),
        ("Comments", "Father had bowel cancer at 72. Brother also", True),
        ("Family history", "father", False),
        ("Family history", "bowel cancer", False),
        ("Family history", "son", True),
        ("Family history", "father, in his forties", True),
    ],
)
def test_a_relative_who_may_be_under_60_is_a_concern(header: str, text: str, has_concern: bool) -> None:
    assert bool(read_text(text, header).concerns) == has_concern


@pytest.mark.parametrize(
    ("text", "age", "bound"),
    [
        ("Father is 85 and had colon cancer", 85, "<="),
        ("sister passed away from bowel cancer at 61", 61, "<="),
        ("fhx_crc_lt50", 50, "<"),
        ("一级亲属60岁前患肠癌", 60, "<"),
    ],
)
def test_an_age_that_is_not_the_diagnosis_is_an_upper_bound(text: str, age: int, bound: str) -> None:
    ages = [mention for mention in read_text(text).mentions if mention.item == "relative_age_at_diagnosis"]
    assert [(mention.value, mention.bound) for mention in ages] == [(age, bound)]


@pytest.mark.parametrize(
    ("text", "expected_count"),
    [
        ("Brother had bowel cancer at 70. Brother died of bowel cancer", 1),
        ("Brother had bowel cancer at 70. Brother had bowel cancer at 65", 2),
        ("Brother and sister had bowel cancer", 2),
    ],
)
def test_a_sibling_named_twice_counts_once(text: str, expected_count: int) -> None:
    counts = [mention.value for mention in read_text(text).mentions if mention.item == "relatives_affected"]
    assert counts == [expected_count]


def test_bare_colorectal_cancer_is_a_mention_and_a_concern() -> None:
    reading = read_text("Colorectal cancer")
    assert [(mention.item, mention.value) for mention in reading.mentions] == [
        ("previous_colorectal_cancer", 1)
    ]
    assert reading.concerns
