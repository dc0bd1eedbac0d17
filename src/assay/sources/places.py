"""Where a table's cells stand in a workbook, and what the workbook's user calls them."""

import functools
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from assay.values.buffers import Ints, as_numpy, from_numpy

_PLAIN_NAME = re.compile(r"(?!([A-Z]{1,3}\d+|R\d*(C\d*)?|C\d*)$)[^\W\d]\w*", re.IGNORECASE)
"""A sheet's name needs no quotes if it is one word that cannot be taken for a cell."""


@dataclass(frozen=True)
class WorkbookFile:
    """An xlsx or xlsm workbook on this machine. Of these formats Assay can write a changed copy."""

    path: Path
    modified: int
    """When it had last been written as it was opened, in nanoseconds."""
    findings_sheet: str | None = None
    """The sheet that an earlier check added to it."""


@dataclass(frozen=True)
class SheetPlaces:
    """The places of a table's rows and columns in their sheet. Places count from 0, and a table's rows from 1."""

    sheet: str
    rows: Ints
    columns: Mapping[str, int]

    def of_rows(self, positions: Ints | slice) -> "SheetPlaces":
        return replace(self, rows=self.rows[positions])

    def of_columns(self, names: Iterable[str]) -> "SheetPlaces":
        return replace(self, columns={name: self.columns[name] for name in names})

    def address(self, row: int, column: str | None) -> str:
        """Names a cell, as in `Orders!B8`. With no column it names the table's whole row, as in `Orders!A8:F8`."""
        return str(self.addresses(pa.array([row]), pa.array([column], pa.string()))[0].as_py())

    def addresses(self, rows: pa.Array, columns: pa.Array) -> pa.Array:
        """Does what `address` does for many cells."""
        lines = from_numpy(self.rows[as_numpy(rows) - 1] + 1).cast(pa.string())
        letters = [column_letters(place) for place in self.columns.values()]
        own = pa.array(letters).take(pc.index_in(columns, pa.array(list(self.columns))))
        first, last = column_letters(min(self.columns.values())), column_letters(max(self.columns.values()))
        whole_rows = pc.binary_join_element_wise(first, lines, f":{last}", lines, "")
        cells = pc.coalesce(pc.binary_join_element_wise(own, lines, ""), whole_rows)
        return pc.binary_join_element_wise(quoted_sheet(self.sheet), cells, "!")


def quoted_sheet(name: str) -> str:
    """Writes a sheet's name as a formula does: `Orders`, but `'First quarter'`."""
    return name if _PLAIN_NAME.fullmatch(name) else "'" + name.replace("'", "''") + "'"


def cell_name(row: int, column: int) -> str:
    """Returns a reference such as `B7`."""
    return f"{column_letters(column)}{row + 1}"


@functools.cache
def column_letters(column: int) -> str:
    before, letter = divmod(column, 26)
    return (column_letters(before - 1) if before else "") + chr(ord("A") + letter)
