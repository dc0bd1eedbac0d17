"""Makes the workbooks in this folder: run it here, with LibreOffice installed."""

import datetime
import subprocess
import tempfile
from pathlib import Path

import openpyxl

ROWS = [
    ["Orders"],
    ["region", "zip", "ssn", "budget", "ratio", "price", "founded"],
    ["North", 501, 12345678, 500, "=1/0", 0.1 + 0.2, datetime.date(1850, 1, 1)],
    [None, 501, 123456789, None, "=7*0.1", 2.345, datetime.datetime(1850, 1, 1, 7)],
    [None, 10001, 123456789, None, "=NA()", 2.345, datetime.date(2024, 2, 29)],
    ["South", 2134.5, 7, 40, "=1/3", 1000, datetime.date(1800, 5, 6)],
]


def save(path):
    book = openpyxl.Workbook()
    for row in ROWS:
        book.active.append(row)
    for column, number_format in {"B": "00000", "C": "000-00-0000", "F": "#,##0.00"}.items():
        for cell in book.active[column]:
            cell.number_format = number_format
    for cells in ("A1:F1", "A3:A5", "D3:D5"):
        book.active.merge_cells(cells)
    book.save(path)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        save(source := Path(folder, "orders.xlsx"))
        for suffix in ("xlsx", "xls", "ods"):
            subprocess.run(["soffice", "--headless", "--convert-to", suffix, source], check=True)
