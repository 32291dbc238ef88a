"""Tables as CSV and .xlsx, in which a user's text can never run as a formula."""

import io
import re

import numpy as np
import pandas as pd

from crc_core.notes import InputError

# What a spreadsheet would evaluate, less plain numbers and results such as "+" or "-".
_FORMULA = r"(?s)\s*(?:[=@]|[+-](?![\d.,]+$).*\w)"
_MOST_ROWS, _MOST_COLUMNS = 1_048_575, 16_384


def to_csv(table: pd.DataFrame) -> str:
    """Text that starts like a formula gets a leading apostrophe, as OWASP advises."""
    texts = {name: _defused(table[name]) for name in table.select_dtypes(["str", "object", "category"])}
    header = _defused(pd.Series(table.columns)).tolist()
    return table.assign(**texts).to_csv(index=False, header=header, float_format="%.10g", lineterminator="\n")


def to_csv_file(table: pd.DataFrame) -> bytes:
    """Excel needs a byte-order mark to read anything beyond ASCII as UTF-8."""
    text = to_csv(table)
    return text.encode("utf-8" if text.isascii() else "utf-8-sig")


def to_xlsx(table: pd.DataFrame) -> bytes:
    import xlsxwriter

    if len(table) > _MOST_ROWS or table.shape[1] > _MOST_COLUMNS:
        raise InputError("This table is larger than a worksheet can be. Save it as .csv.")
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        sheet, bold = book.add_worksheet("CRC Risk"), book.add_format({"bold": True})
        sheet.freeze_panes(1, 1)
        sheet.set_column(0, table.shape[1] - 1, 15)
        for column, (name, values) in enumerate(table.items()):
            sheet.write_string(0, column, str(name), bold)
            for row, value in enumerate(values.astype(object).where(values.notna(), "").tolist(), start=1):
                if isinstance(value, bool | np.bool_):
                    sheet.write_boolean(row, column, value)
                elif isinstance(value, int | float) and np.isfinite(value):
                    sheet.write_number(row, column, value)
                elif value != "":
                    sheet.write_string(row, column, str(value))
    return content.getvalue()


def _defused(values: pd.Series) -> pd.Series:
    texts = values.astype(str)
    risky = [text for text in texts.dropna().unique() if re.match(_FORMULA, text)]
    return texts.mask(texts.isin(risky), "'" + texts) if risky else texts
