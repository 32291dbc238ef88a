"""Small files for the dashboard's tests, each as a name and its content."""

import io

import openpyxl

from ui.state import Session


def make_csv(name, text, encoding="utf-8"):
    return name, text.encode(encoding)


def make_workbook(name, **sheets):
    """Each keyword is a sheet's name, and its value the sheet's rows as CSV text."""
    workbook, content = openpyxl.Workbook(), io.BytesIO()
    workbook.remove(workbook.active)
    for title, text in sheets.items():
        sheet = workbook.create_sheet(title)
        for line in text.splitlines():
            sheet.append([int(cell) if cell.isdigit() else cell for cell in line.split(",")])
    workbook.save(content)
    return name, content.getvalue()


def load_session(*files):
    session = Session()
    session.load_files(files)
    assert session.problem is None
    return session
