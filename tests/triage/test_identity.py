"""Which rows are one patient."""

import pytest

import crc_core as crc
from tests.intake.sheets import as_xlsx
from tests.triage.sheets import BORDERLINE, CLEAR, DECIDE, REFER, assess_sheets, get_bands

HEADER = "ID,Name,DOB,Sex,Hospital,Age,FIT (ug/g),Hb (g/L)"


def get_pair_bands(first, second):
    """The first row has a normal FIT and the second an anaemia, so one patient is borderline."""
    return get_bands(f"{HEADER}\n{first},2,\n{second},2,100")


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("AB 12-3,,,F,,60", "ab123,,,F,,60"),
        ("ＡＢ１２３,,,F,,60", "AB123,,,,,61"),
        ("1,Ann Lee,,F,,60", '1,"LEE, Mrs Ann M",,F,,60'),
        ("1,A Lee,1966-03-04,F,,60", "1,Ann Lee,1966,F,,60"),
        ("1,Ann Lee,,F,North,60", "1,Ann Lee,,F,South,60"),
        ("1,Ann Lee,1966-03-04,F,,60", ",Ann Lee,1966-03-04,F,,60"),
        ("TBC,Ann Lee,1966-03-04,F,,60", "TBC,Ann Lee,1966-03-04,F,,60"),
    ],
)
def test_rows_of_one_patient_are_joined(first, second):
    assert get_pair_bands(first, second) == [BORDERLINE]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("1,Ann Lee,,F,,60", "1,Sue Park,,F,,60"),
        ("1,,1966-03-04,F,,60", "1,,1966-05-04,F,,60"),
        ("1,,,F,,60", "1,,,M,,60"),
        ("1,,,F,,60", "1,,,F,,75"),
        ("1,,,F,North,60", "1,,,F,South,60"),
        ("1-12,,,F,,60", "11-2,,,F,,60"),
        ("1,Ann Lee,1966-03-04,F,,60", "2,Ann Lee,1966-03-04,F,,60"),
        ("1,Ann Lee,,F,,60", ",Ann Lee,,F,,60"),
        ("P1,,,F,,60", "P1 (repeat),,,F,,60"),
        ("1,,,F,,60", ",,,F,,60"),
    ],
)
def test_doubtful_rows_stay_apart_and_both_need_a_decision(first, second):
    assert get_pair_bands(first, second) == [DECIDE, DECIDE]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("1,,,F,North,60", "1,,,M,South,60"),
        ("1,Ann Lee,,F,,60", "2,Ann Lee,,F,,60"),
        ("007,,,F,,60", "7,,,F,,60"),
        *[
            (f"{typed},,,F,,60",) * 2
            for typed in ("TBC", "unknown", "000000", "1.10101E+17", "110101196603040000")
        ],
    ],
)
def test_different_patients_stay_apart_with_unique_ids(first, second):
    table = assess_sheets(f"{HEADER}\n{first},2,\n{second},2,100").table
    assert table["band"].tolist() == [CLEAR, BORDERLINE] and table["patient_id"].is_unique


def test_long_ids_stored_as_numbers_join_nothing():
    rows = [["ID", "Age", "FIT (ug/g)"], [1101011966030412.0, 60, 2], [1101011966030412.0, 60, 200]]
    assert get_bands(as_xlsx(rows)) == [CLEAR, REFER]


def test_rounded_ids_with_nothing_else_to_go_by_are_refused():
    with pytest.raises(crc.InputError, match="Excel rounds long ids"):
        get_bands("ID,Age,Test,Result,Unit\n1.1E+17,60,FIT,2,ug/g\n1.1E+17,60,Hb,90,g/L")


def test_an_id_that_lost_its_zeros_in_another_file_is_in_doubt():
    assert get_bands("ID,Age,FIT (ug/g)\n007,60,2\n008,60,2", "ID,Hb (g/L)\n7,90") == [DECIDE, CLEAR, DECIDE]


def test_files_join_on_the_id_that_they_share():
    referrals = "MRN,NHS number,Age,FIT (ug/g)\nH1,9990000018,60,2\nH2,9990000026,60,2"
    bloods, masses = "NHS No,Hb (g/L)\n9990000018,90", "MRN,Rectal mass\nH2,yes"
    assert get_bands(referrals, bloods, masses) == get_bands(bloods, masses, referrals) == [BORDERLINE, REFER]


def test_files_with_different_ids_join_by_name_and_birth():
    referrals = "NHS number,Name,DOB,FIT (ug/g)\n9990000018,Ann Lee,1966-03-14,2"
    assert get_bands(referrals, "Sample ID,Name,DOB,Hb (g/L)\nS1,LEE Ann,14/03/1966,90") == [BORDERLINE]
    assert get_bands(referrals, "MRN,Name,DOB,Hb (g/L)\nH1,LEE Ann,14/03/1966,90") == [BORDERLINE]


def test_row_numbers_join_no_files():
    assert get_bands("No.,Age,FIT (ug/g)\n1,60,2", "No.,Age,FIT (ug/g)\n1,60,200") == [CLEAR, REFER]


def test_an_id_that_several_people_share_joins_none_of_them():
    sheet = "ID,Age,Sex,FIT (ug/g)\n12345,60,M,2\n12345,62,M,200\n12345,45,F,2"
    assert get_bands(sheet) == [DECIDE, REFER, DECIDE]


MASS_REFERRAL = "Hosp. No,{name},DOB,Sex,Triage nurse comments\nRX107,Dunn,1944-11-05,M,rectal mass"


@pytest.mark.parametrize(
    ("name_header", "results", "expected"),
    [
        ("Clinic", "Folder,DOB,FIT (ug/g)\nrx107,1944-11-05,2", [REFER]),
        ("Pt Surname", "Surname,DOB,FIT (ug/g)\nDUNN,1944-11-05,2", [REFER]),
        ("Clinic", "Patient ID,DOB,FIT (ug/g)\n55012,1944-11-05,2", [REFER, DECIDE]),
        ("Clinic", "Patient ID,DOB,FIT (ug/g)\nRX108,1944-11-05,2", [REFER, CLEAR]),
    ],
)
def test_a_result_is_joined_to_its_referral_or_doubted(name_header, results, expected):
    bands = get_bands(MASS_REFERRAL.format(name=name_header), results)
    assert bands == expected
