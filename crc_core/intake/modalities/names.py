"""The names of samples and of genes, as different programs spell them."""

import datetime
import re
from collections import defaultdict
from collections.abc import Iterable

_BARCODE = re.compile(r"(TCGA)[-._ ]?(\w\w)[-._ ]?([A-Z\d]{4})(?:[-._ ](\d\d)[A-Z]?)?(?:[-._ ].*)?")
# TCGA's sample types 01, 03 and 09 are primary tumours. The others are normal tissue, relapses and controls.
_PRIMARY = (None, "01", "03", "09")
_FAMILIES = {2: "FEB", 3: "MARCH", 4: "APR", 9: "SEPT", 10: "OCT", 11: "NOV", 12: "DEC"}
_MONTHS = {family[:3]: month for month, family in _FAMILIES.items()}
_DAY_AND_MONTH = re.compile(r"(\d\d?)[-. ]+([A-Za-z]{3})(?:-\d{2,4})?|([A-Za-z]{3})-(\d\d)")
_WHOLE_DATE = re.compile(r"\d{4}[-/](\d\d?)[-/](\d\d?)(?:[ T]00:00(?::00)?)?")
_EXCEL_DAY_ZERO = datetime.date(1899, 12, 30)


def patient_key(name: str) -> str:
    """What the names of one patient's samples share.

    R turns dashes into dots and puts X before a digit, and Excel drops leading zeros.

    >>> [patient_key(name) for name in ("tcga.a6.2671.01a", "TCGA-A6-2671-11A-01T-1409-13", "X012.b")]
    ['TCGA-A6-2671', 'TCGA-A6-2671', '12-B']
    """
    name = name.strip().upper()
    if found := _BARCODE.fullmatch(name):
        return "-".join(found.groups()[:3])
    return re.sub(r"[._ ]", "-", re.sub(r"^X?0*(?=\d)", "", name))


def is_barcode(name: str) -> bool:
    return bool(_BARCODE.fullmatch(name.strip().upper()))


def is_primary(name: str) -> bool:
    """Whether a sample is of the primary tumour. Only a TCGA barcode can say that it is not."""
    found = _BARCODE.fullmatch(name.strip().upper())
    return found is None or found[4] in _PRIMARY


def match_patients(samples: Iterable[str], patients: Iterable[str]) -> list[str | None]:
    """Each sample's patient: the one spelled the same, or else the only one with the same key."""
    by_key = defaultdict(list)
    for patient in (exact := dict.fromkeys(patients)):
        by_key[patient_key(patient)].append(patient)
    only = {key: found[0] for key, found in by_key.items() if len(found) == 1}
    return [sample if sample in exact else only.get(patient_key(sample)) for sample in samples]


def gene_symbol(name: str, among_symbols: bool = False) -> str:
    """The symbol that Excel turned into this date, or the name as it is.

    `among_symbols` says that the other names are no numbers, so that a number can be a date too.

    >>> [gene_symbol(name, True) for name in ("2-Sep", "Mar-07", "2021-12-01", "44448", "SEPT2", "TP53")]
    ['SEPT2', 'MARCH7', 'DEC1', 'SEPT9', 'SEPT2', 'TP53']
    """
    if found := _DAY_AND_MONTH.fullmatch(name):
        month, day = _MONTHS.get((found[2] or found[3]).upper(), 0), int(found[1] or found[4])
    elif found := _WHOLE_DATE.fullmatch(name):
        month, day = int(found[1]), int(found[2])
    elif among_symbols and re.fullmatch(r"[34]\d{4}", name):
        date = _EXCEL_DAY_ZERO + datetime.timedelta(int(name))
        month, day = (date.month, date.day) if date.month in (3, 9, 12) else (0, 0)
    else:
        return name
    return f"{_FAMILIES[month]}{day}" if month in _FAMILIES and 1 <= day <= 15 else name
