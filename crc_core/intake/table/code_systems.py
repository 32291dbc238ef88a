"""Columns of OMOP concept ids and MIMIC item ids, and LOINC codes, translated into names."""

from dataclasses import replace

from crc_core.intake.normalization import make_name_key
from crc_core.intake.table.fields import Field, map_cells
from crc_core.vocabulary import CODE_SYSTEMS, ENTRIES

LOINC_ITEMS = {code: name for name, entry in ENTRIES.items() for code in entry.loinc_codes}
_MEANINGS_BY_HEADER = {
    make_name_key(header): system["meanings"]
    for system in CODE_SYSTEMS.values()
    for header in system["headers"]
}


def decode_field(field: Field) -> Field:
    """Replace the known codes in a column of a code system. Other codes stay as they are."""
    meanings = _MEANINGS_BY_HEADER.get(make_name_key(field.title))
    if meanings is None:
        return field
    return replace(field, cells=map_cells(field.cells, lambda code: meanings.get(code, code)))
