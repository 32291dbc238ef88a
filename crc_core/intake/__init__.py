"""Reading the spreadsheets that hospitals have.

bytes ─readers→ sheets ─table→ fields ─columns→ parsed columns ─records→ Observations ─as of a date→ Cohort
"""

from crc_core.intake.blank_sheet import template
from crc_core.intake.conforming import conform
from crc_core.intake.inputs import InputFile
from crc_core.intake.readers.files import OpenFile, open_file
from crc_core.intake.readers.grid import MAX_BYTES, MAX_CELLS
from crc_core.intake.reading import read_cohort
from crc_core.intake.records.as_of import derive_records
from crc_core.intake.records.overrides import override_values

__all__ = [
    "MAX_BYTES",
    "MAX_CELLS",
    "InputFile",
    "OpenFile",
    "conform",
    "derive_records",
    "open_file",
    "override_values",
    "read_cohort",
    "template",
]
