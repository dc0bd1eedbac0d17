"""The sheet on which a marked workbook lists its findings. It is no table of the user's, and is not read as one."""

import re

from assay.sources.workbook.file import Workbook

NAME = "Findings"
TITLE = "What Assay found in this workbook"
"""Its first cell, which tells it from a user's sheet of that name."""


def findings_sheet(book: Workbook) -> str | None:
    for name in book.sheets:
        if re.fullmatch(rf"{NAME}( \d+)?", name) and [row[0] for row in book.read(name).cells[:1]] == [TITLE]:
            return name
    return None
