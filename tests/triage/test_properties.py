"""The same facts give the same bands however they are laid out, and nothing added or damaged reassures."""

import datetime
from collections import defaultdict

import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.intake.sheets import as_csv
from tests.triage.sheets import AS_OF, BORDERLINE, CLEAR, DECIDE, REFER, assess_sheets

UNITS = {"FIT": "ug/g", "Hb": "g/L", "Ferritin": "ug/L", "MCV": "fL", "Platelets": "10^9/L"}
RESULTS = {
    "FIT": st.sampled_from(
        ["<4", "<10", "<20", "0", "2", "3", "9", "10", "85", ">400", "Positive", "insufficient"]
    ),
    "Hb": st.sampled_from(["75", "110", "125", "135", "140", "150", "165", "clotted"]),
    "Ferritin": st.sampled_from(["<5", "29", "44", "90", "200"]),
    "MCV": st.sampled_from(["72", "88", "92"]),
    "Platelets": st.sampled_from(["210", "300", "520"]),
}
DAYS = st.sampled_from([0, 20, 200, 365, 366, 900, 1500]).map(
    lambda age: str(datetime.date.fromisoformat(AS_OF) - datetime.timedelta(age))
)
TESTS = st.sampled_from(list(UNITS)).flatmap(lambda test: st.tuples(st.just(test), DAYS, RESULTS[test]))
PATIENTS = st.lists(
    st.fixed_dictionaries(
        {
            "birth": st.sampled_from(["1945-03-20", "1966-07-15", "1985-01-31"]),
            "sex": st.sampled_from("MF"),
            "text": st.sampled_from(
                ["", "", "constipation", "no rectal bleeding", "PR bleeding", "xyzzy plugh"]
            ),
            "tests": st.lists(TESTS, max_size=5).map(lambda tests: [("FIT", AS_OF, "2"), *tests])
            | st.lists(TESTS, min_size=1, max_size=4),
        }
    ),
    min_size=1,
    max_size=8,
)
FINDINGS = [
    ("Comments", "rectal mass on DRE"),
    ("备注", "便血3天"),
    ("Misc", "unintentional weight loss"),
    ("Abdominal mass", "yes"),
    ("FOBT", "+"),
    ("POC Hb (g/dL)", "9.1"),
    ("Repeat FIT (ug/g)", "180"),
]
DAMAGE = st.sampled_from(
    ["{}x", "{}?", "?", "#VALUE!", "{0}/{0}", "{}^1", "see note", "{} or more?", "-{}1", "l{}"]
)


def list_lines(patients):
    return [
        [f"P{number}", patient["birth"], patient["sex"], patient["text"], day, test, result, UNITS[test]]
        for number, patient in enumerate(patients)
        for test, day, result in patient["tests"]
    ]


def write_long(lines):
    return as_csv([["ID", "DOB", "Sex", "Symptoms", "Date", "Test", "Result", "Unit"], *lines])


def write_visits(lines):
    """A row for each result, in its test's own column."""
    headers = [f"{test} ({unit})" for test, unit in UNITS.items()]
    rows = [[*line[:5], *(line[6] if test == line[5] else "" for test in UNITS)] for line in lines]
    return as_csv([["ID", "DOB", "Sex", "Symptoms", "Date", *headers], *rows])


def write_repeat_columns(lines, **added):
    """A row for each patient, with numbered columns and their dates."""
    rows, counts = defaultdict(dict), defaultdict(int)
    for patient, birth, sex, text, day, test, result, unit in sorted(lines, key=lambda line: line[4]):
        counts[patient, test] += 1
        name = f"{test} {counts[patient, test]}"
        rows[patient] |= {"ID": patient, "DOB": birth, "Sex": sex, "Symptoms": text}
        rows[patient] |= {f"{name} ({unit})": result, f"{name} date": day}
    return pd.DataFrame(rows.values()).assign(**added).to_csv(index=False).encode()


def assess_by_id(*sheets):
    return assess_sheets(*sheets).table.set_index("patient_id").sort_index()[["band", "flags", "risk"]]


def remove_same_day_repeats(lines):
    """Numbered columns would give an order to these, which is a further fact."""
    return list({(line[0], line[4], line[5]): line for line in lines}.values())


@settings(max_examples=30)
@given(PATIENTS, st.randoms(use_true_random=False))
def test_layout_row_order_and_splitting_change_no_band(patients, random):
    lines = list_lines(patients)
    expected = assess_by_id(write_long(lines))
    random.shuffle(lines)
    cut = random.randint(1, len(lines))
    parts = [write(part) for write, part in ((write_long, lines[:cut]), (write_visits, lines[cut:])) if part]
    for sheets in ([write_long(lines)], [write_visits(lines)], parts):
        pd.testing.assert_frame_equal(assess_by_id(*sheets), expected)
    lines = remove_same_day_repeats(lines)
    pd.testing.assert_frame_equal(assess_by_id(write_repeat_columns(lines)), assess_by_id(write_long(lines)))


@settings(max_examples=30)
@given(PATIENTS, st.sampled_from(FINDINGS))
def test_adding_a_finding_never_lowers_a_band(patients, finding):
    lines, order = list_lines(patients), [CLEAR, BORDERLINE, DECIDE, REFER]
    before = assess_by_id(write_repeat_columns(lines))["band"]
    after = assess_by_id(write_repeat_columns(lines, **dict([finding])))["band"]
    assert (after != CLEAR).all() and (after.map(order.index) >= before.map(order.index)).all()


@settings(max_examples=40)
@given(PATIENTS, DAMAGE, st.sampled_from([write_long, write_visits, write_repeat_columns]), st.data())
def test_damaging_a_decisive_cell_never_gives_under_threshold(patients, damage, write, data):
    lines = list_lines(patients)
    before = assess_by_id(write(lines))["band"]
    line = data.draw(st.sampled_from(lines))
    line[6] = damage.format(line[6])
    after = assess_by_id(write(lines))["band"]
    assert not ((after == CLEAR) & (before != CLEAR)).any()
    assert after[line[0]] != CLEAR or line[4] < "2025-12-31"
