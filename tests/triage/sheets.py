"""Synthetic sheets written as text, and the bands that they get."""

import textwrap

import crc_core as crc

AS_OF = "2026-12-31"
REFER, DECIDE, BORDERLINE, CLEAR = "refer", "needs-decision", "borderline", "under-threshold"
REFERENCE = crc.load_model("reference")


def encode_sheet(sheet):
    return textwrap.dedent(sheet).strip().encode() if isinstance(sheet, str) else sheet


def assess_sheets(*sheets, setting="primary-care", as_of=AS_OF, **options):
    return REFERENCE.assess(list(map(encode_sheet, sheets)), setting, as_of=as_of, **options)


def get_bands(*sheets, **options):
    return assess_sheets(*sheets, **options).table["band"].tolist()


def assess_cells(cells, fit=2, age=60, sex="M", **options):
    """The row of one patient with a low FIT and these further cells, by header."""
    row = {"ID": "P1", "Age": age, "Sex": sex, "FIT (ug/g)": fit} | cells
    lines = (",".join(f'"{cell}"' for cell in line) for line in (row, row.values()))
    return assess_sheets("\n".join(lines), **options).table.iloc[0]
