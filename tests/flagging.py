"""Flags a table as `assay check` does, and gives plain Python values."""

from dataclasses import dataclass

import pyarrow as pa

from assay.engine import open_engine
from assay.profiling.model import ProfileOptions
from assay.profiling.table import duplicate_rows, study_columns
from assay.progress import silent
from assay.quality.findings import Flags
from assay.quality.findings.run import flag_cells
from assay.quality.fixes import with_changes
from assay.quality.safety import safe_cells
from assay.sources import ReadContext, ReadOptions, find_all, load


@dataclass
class Flagged:
    flags: Flags
    cells: list[dict]
    fixed: pa.Table

    @property
    def kinds(self):
        return {(cell["row"], cell["column"]): cell["kind"] for cell in self.cells}


def flag(columns, dismissed=()):
    with open_engine() as engine:
        context = ReadContext(engine, ReadOptions(), silent)
        (found,) = find_all([pa.table(columns)], context)
        loaded = load(found, context)
        table = loaded.table
        studies = list(study_columns(loaded, context, ProfileOptions(), table.names))
        copies = duplicate_rows(engine, table, [study.profile for study in studies])
        flags = flag_cells(table, studies, context, duplicate_rows=copies, dismissed=dismissed)
        fixed = with_changes(engine, table, safe_cells(engine, flags.cells)).to_arrow()
        return Flagged(flags, flags.cells.to_arrow().to_pylist(), fixed)


def flag_column(values, name="x"):
    """Beside a column of row numbers, so that no row repeats."""
    return flag({"n": range(len(values)), name: values})
