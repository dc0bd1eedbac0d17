"""A new workbook with a sheet for each table, for sources that are no xlsx workbook themselves."""

import itertools
import re

import numpy as np

from assay.engine import Engine
from assay.errors import AssayError
from assay.shortages import spilling
from assay.sources.model import Loaded, Stream
from assay.sources.places import SheetPlaces, WorkbookFile
from assay.sources.stored import Stored, form_of
from assay.sources.workbook.copies.areas import LAST_ROW
from assay.sources.workbook.findings_sheet import NAME
from assay.sources.workbook.writer import NewWorkbook

_NAME_LENGTH = 31
_NOT_IN_NAMES = re.compile(r"[\[\]:*?/\\\x00-\x1f\U00010000-\U0010ffff]|^'|'$")
"""Excel bars these but the last range, whose characters would count twice."""


class PlainBook:
    """Each sheet has a header in its first row, and under it the table's rows as they were read."""

    def __init__(self, engine: Engine) -> None:
        self._path = engine.scratch_path(".xlsx")
        self._book = NewWorkbook(engine)
        self._taken = {NAME.casefold(), "history"}  # Excel keeps the second for itself.

    def add(self, loaded: Loaded) -> SheetPlaces:
        table = loaded.table
        if table.rows > LAST_ROW:
            raise AssayError(
                f"{loaded.name} has {table.rows:,} rows, and a sheet holds {LAST_ROW:,}. "
                "Mark a --sample, or list only the flagged cells."
            )
        name = self._free_name(loaded.name)
        forms = [form_of(field, loaded.log.stored.get(field.name, Stored())) for field in table.schema]
        self._book.add_sheet(name, Stream(table.schema, table.stream()), forms, table.names)
        return SheetPlaces(name, np.arange(1, table.rows + 1), {each: at for at, each in enumerate(table.names)})

    def save(self) -> WorkbookFile:
        with spilling():
            self._book.save(self._path)
        return WorkbookFile(self._path, self._path.stat().st_mtime_ns)

    def _free_name(self, wanted: str) -> str:
        endings = itertools.chain([""], (f" ({number})" for number in itertools.count(2)))
        names = (_NOT_IN_NAMES.sub("_", wanted[: _NAME_LENGTH - len(ending)]) + ending for ending in endings)
        name = next(name for name in names if name and name.casefold() not in self._taken)
        self._taken.add(name.casefold())
        return name
