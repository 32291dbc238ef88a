"""An empty workbook with headers that are sure to be understood."""

import io

from crc_core.vocabulary import VARIABLES

_ITEMS = (
    "age", "sex", "fit", "hemoglobin", "mcv", "platelets", "wbc", "ferritin", "cea", "rectal_bleeding",
    "bowel_habit_change", "weight_loss", "abdominal_pain", "abdominal_mass", "rectal_mass", "anal_mass",
    "iron_deficiency_anaemia", "family_history", "smoker", "pack_years", "height", "weight",
)  # fmt: skip
_ADVICE = (
    "Give each exam report a row on the sheet Patients. Leave a cell empty if there is no result.",
    "The built-in model needs only age and FIT. Delete any column that you do not have, and add any "
    "that you do.",
    "If your laboratory uses another unit, change the unit in the header, as in Haemoglobin (g/dL).",
    "Type results beyond a limit as the laboratory reports them, such as <10 or >400.",
    "Fill in Diagnosis only to train or check a model, for patients who have had their colonoscopy.",
)
_LAST_ROW = 100_000


def template() -> bytes:
    """The .xlsx file that the Upload page offers."""
    import xlsxwriter  # Reading a file never needs it.

    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        sheet = book.add_worksheet("Patients")
        variables = [VARIABLES[name] for name in _ITEMS]
        headers = [
            f"{v.label} ({v.unit})" if v.unit and v.name != "pack_years" else v.label for v in variables
        ]
        sheet.write_row(
            0, 0, ["Patient ID", *headers, "Diagnosis"], book.add_format({"bold": True, "text_wrap": True})
        )
        sheet.set_row(0, 32)
        # As text, an id keeps its leading zeros.
        sheet.set_column(0, 0, 14, book.add_format({"num_format": "@"}))
        sheet.set_column(1, len(headers) + 1, 15)
        sheet.freeze_panes(1, 1)
        for at, variable in enumerate(variables, 1):
            if variable.kind != "number":
                choices = ["male", "female"] if variable.name == "sex" else ["yes", "no"]
                sheet.data_validation(1, at, _LAST_ROW, at, {"validate": "list", "source": choices})
        advice = book.add_worksheet("How to fill in")
        advice.set_column(0, 0, 110)
        advice.write_column(0, 0, _ADVICE)
    return content.getvalue()
