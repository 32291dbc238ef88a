import datetime
import gzip
import io

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import crc_core as crc
from crc_core.intake.modalities import matrices
from crc_core.intake.modalities.presence import overlap
from tests.layers.made_up import matrix, staged, study

SHEET = b"barcode,stage,age\nTCGA-A6-0001,Stage I,60\nTCGA-A6-0002,Stage IIIB,70\nTCGA-A6-0003,4,65\n"
A, B = "TCGA-A6-0001", "TCGA-A6-0002"
CLEAN = f"gene\t{A}\t{B}\nTP53\t1.5\t-2\nSEPT9\tNA\t0.25\nKRAS\t3\t4\n"
EXPECTED = pd.DataFrame(
    {"x:TP53": [1.5, -2, np.nan], "x:SEPT9": [np.nan, 0.25, np.nan], "x:KRAS": [3, 4, np.nan]}
)


def workbook():
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in (["gene", A, B], ["TP53", 1.5, -2], [datetime.date(2021, 9, 9), None, 0.25], ["KRAS", 3, 4]):
        book.active.append(row)
    book.save(file)
    return file.getvalue()


SAME = {
    "clean": CLEAN,
    "gzip": gzip.compress(CLEAN.encode()),
    "workbook": workbook(),
    "frame": pd.read_csv(io.StringIO(CLEAN), sep="\t", index_col=0),
    "excel's unicode text": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "bare returns": CLEAN.replace("\n", "\r"),
    "trailing tabs": CLEAN.replace("\n", "\t\n"),
    "decimal commas": CLEAN.replace("\t", ";").replace(".", ","),
    "semicolons in an annotation": f"gene,also,{A},{B}\nTP53,a;b,1.5,-2\nSEPT9,c;d,,0.25\nKRAS,e;f,3,4\n",
    "excel date": CLEAN.replace("SEPT9", "9-Sep"),
    "excel day number": CLEAN.replace("SEPT9", "44448"),
    "commented header": "# Xena\n#" + CLEAN,
    "patients in rows": f"sample,TP53,SEPT9,KRAS,stage\n{B}-01,-2,0.25,4,3\n{A}-01,1.5,,3,1\n",
    "r": '"TCGA.A6.0001.01A" "TCGA.A6.0002.01A"\n"TP53" 1.5 -2\n"SEPT9" NA 0.25\n"KRAS" 3 4\n',
    "gct": f'#1.2\n3\t2\nName\tAbout\t{A}\t{B}\nTP53\t"a\tb"\t1.5\t-2\nSEPT9\tc\t\t.25\nKRAS\td\t3\t4\n',
    "cbioportal": (
        f"#note\nHugo_Symbol\tEntrez_Gene_Id\t{A}-01\t{B}-01\n"
        "TP53\t7157\t1\t-2\nSEPT9\t10801\tNA\t0.25\nKRAS\t3845\t3\t4\nTP53\t7158\t2\tNA\n"
    ),
    "normal tissue, a relapse and aliquots": (
        f"gene\t{A}-11A\t{A}-01A-01T-1409-13\t{A.lower()}-01b\t{B}-01A\t{B}-06A\tTCGA-ZZ-9999-01\n"
        "TP53\t9\t1\t2\t-2\t9\t9\nSEPT9\t9\tNA\tNA\t0.25\t9\t9\nKRAS\t9\t3\t3\t4\t9\t9\n"
    ),
    "firehose": (
        f"Hybridization REF\t{A}\t{A}\t{A}\t{B}\t{B}\t{B}\n"
        "Composite Element REF" + "\tChromosome\tGene_Symbol\tBeta_value" * 2 + "\n"
        "TP53\t17\tp\t1.5\t17\tp\t-2\nSEPT9\t17\tq\tNA\t17\tq\t0.25\nKRAS\t12\tr\t3\t12\tr\t4\n"
    ),
}


def read(source, sheet=SHEET, **settings):
    return crc.read_cohort(
        sheet, layers={"x": source.encode() if isinstance(source, str) else source}, **settings
    )


def said(cohort):
    return " ".join(note.text for note in cohort.notes)


@pytest.mark.parametrize("layout", SAME)
def test_every_layout_gives_the_clean_table(layout):
    pd.testing.assert_frame_equal(read(SAME[layout]).features.drop(columns="age"), EXPECTED)


@given(
    arrays(
        np.float32,
        array_shapes(min_dims=2, max_dims=2),
        elements=st.floats(-99, 99, width=32) | st.just(np.nan),
    ),
    st.sampled_from("\t,;"),
)
def test_numbers_survive_the_text(values, separator):
    table = pd.DataFrame(values).add_prefix("S").add_prefix("G", axis=0)
    found = matrices.read_matrix(table.to_csv(sep=separator).encode())
    assert (found.headers, found.labels) == (table.columns.tolist(), table.index.tolist())
    np.testing.assert_array_equal(found.values, values)


def test_blocks_do_not_change_the_result(monkeypatch):
    sheet, _, rng = study(70)
    table = matrix(sheet, rng.normal(size=(70, 5)))
    monkeypatch.setattr(matrices, "_BLOCK_LENGTH", 50)
    np.testing.assert_allclose(matrices.read_matrix(table).values, table, atol=1e-6)


def test_notes_say_who_and_what_was_lost():
    notes = said(read(SAME["normal tissue, a relapse and aliquots"].replace("KRAS\t9\t3", "KRAS\t9\t3?")))
    for part in (
        "2 of the sheet's 3",
        'lacks "TCGA-A6-0003"',
        "TCGA-ZZ-9999",
        "primary tumour: 2",
        "empty: 1",
    ):
        assert part in notes
    assert 'give away the outcome: "stage"' in said(read(SAME["patients in rows"]))


def test_counts_lose_their_depth_and_amounts_get_a_log():
    sheet, _, rng = study(2)
    counts = rng.integers(0, 5000, 120)
    table = matrix(sheet, [counts, 7 * counts]).assign(N_unmapped=[5, 10**7])
    expected = np.log2(1 + 1e6 * counts / counts.sum())
    np.testing.assert_allclose(read(table, sheet).features, [expected, expected], rtol=1e-5)
    amounts = matrix(sheet, [[0, 1023.5], [3, 7]])
    np.testing.assert_allclose(read(amounts, sheet).features, np.log2(amounts + 1), rtol=1e-6)


def test_a_sheet_of_samples_becomes_one_of_patients():
    cohort = read(CLEAN, f"sampleID,age\n{A}-01,60\n{A}-11,60\n{B}-01,70\n".encode())
    assert cohort.patient_ids.tolist() == [A, B]


def test_numbered_patients_are_told_from_numbered_genes():
    genes = "".join(f"{gene},{gene / 100},-1\n" for gene in range(1, 40))
    cohort = read("entrez,7,9\n" + genes, b"id,age\n009,60\n007,70\n")
    assert cohort.values["x:25"].tolist() == [-1, 0.25]


def test_exclude_and_include_take_layers_and_their_features():
    assert list(read(CLEAN, exclude="X").variables) == ["age"]
    assert list(read(CLEAN, exclude=["clinical", "x:KRAS"]).variables) == ["x:TP53", "x:SEPT9"]
    assert list(read(CLEAN, exclude=["x", "age"], include="x:KRAS").variables) == ["x:KRAS"]
    with pytest.raises(crc.InputError, match='Did you mean "x:KRAS"'):
        read(CLEAN, exclude="x:KRAZ")


def test_stage_i_against_the_rest():
    outcome = crc.read_cohort(SHEET.replace(b"IIIB", b"IIA"), outcome="stage", positive="beyond-I").outcome
    assert (outcome.values.tolist(), outcome.label, outcome.is_cancer) == ([0, 1, 1], "stage II–IV", False)


def test_overlap_and_patients_with_nothing():
    sheet, _, rng = study(10)
    values = rng.normal(size=(10, 3))
    cohort = staged(
        sheet, layers={"a": matrix(sheet, values, slice(6)), "b": matrix(sheet, values, slice(4, 7))}
    )
    assert overlap(cohort).to_numpy().tolist() == [
        ["a", 4, 2],
        ["no layer", 3, 0],
        ["a + b", 2, 1],
        ["b", 1, 0],
    ]
    assert np.isnan(cohort.outcome.values).tolist() == [False] * 7 + [True] * 3


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("", "no table"),
        (b"\x89PNG\r\n\x1a\n\0\0, \0", "no table"),
        (f"gene\t{A}\t{B}\n", "no lines of numbers"),
        (f"gene\t{A}\t{B}\nTP53\thigh\tlow\n", "no columns of numbers"),
        (CLEAN + "MYC\t1\t2\nAPC\t1", "Line 6 has 2 cells"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "not copied whole"),
        (CLEAN.replace("TCGA", "P"), "No patient of the sheet"),
        (CLEAN.replace(A, A + "-11").replace(B, B + "-11"), "primary tumour"),
    ],
)
def test_a_file_that_is_no_layer_is_refused_with_the_cause(source, message):
    with pytest.raises(crc.InputError, match=f'Layer "x": .*{message}'):
        read(source)


def test_limits_paths_and_names(monkeypatch, tmp_path):
    for source in (tmp_path, tmp_path / "none.tsv"):
        with pytest.raises(crc.InputError, match="cannot be opened"):
            read(source)
    with pytest.raises(crc.InputError, match="cannot be called"):
        crc.read_cohort(SHEET, layers={"clinical": CLEAN.encode()})
    monkeypatch.setattr(matrices, "MAX_VALUES", 5)
    with pytest.raises(crc.InputError, match="may have 5 values"):
        read(CLEAN)
