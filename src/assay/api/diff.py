"""`assay.diff`."""

import math
import numbers
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import ClassVar, Unpack

import pyarrow as pa

from assay.api.context import ReadingKeywords, as_tuple, check_type, read_context
from assay.api.outputs import Output, Outputs, as_paths, check_outputs, is_wanted
from assay.api.result import Report
from assay.diffing.hidden import refuse_hidden
from assay.diffing.listings import LISTED
from assay.diffing.model import Diff, DiffOptions
from assay.diffing.names import pair_tables
from assay.diffing.run import ComparedTables, summarise
from assay.errors import AssayError


class DiffResult(Diff, Report):
    """What `assay.diff` found. The verdict is `equal`."""

    COMMAND = "diff"
    FORMATS: ClassVar[dict[str, str]] = {**Report.FORMATS, ".xml": "to_junit"}

    def __bool__(self) -> bool:
        """Gives the verdict, so that `assert assay.diff(...)` fails when the tables differ."""
        return self.equal

    @property
    def rows(self) -> pa.Table:
        """Every difference, if the diff had `rows=True`."""
        return self._kept("rows")

    def to_junit(self) -> str:
        from assay.report import diff_junit

        return diff_junit.render(self)


def diff(
    left: object,
    right: object,
    *,
    key: str | Sequence[str] | None = None,
    ignore: str | Sequence[str] | None = None,
    rename: Mapping[str, str] | None = None,
    tolerance: float = 0,
    where: str | None = None,
    rows: Output = None,
    max_malformed: int = 0,
    visible_only: bool = False,
    values: bool = True,
    show_sensitive: bool = False,
    **reading: Unpack[ReadingKeywords],
) -> DiffResult:
    """Compares the tables of two sources, cell by cell.

    Sources are those of `assay.profile`, and the keywords are the options of `assay diff`. `rows` takes a path, or True
    for an Arrow table in the result. The verdict is the result's `equal`. Bad input raises `AssayError`.
    """
    check_type("where", where, str, "an SQL condition as text")
    check_type("rename", rename, Mapping, "a dict of the left's names and the right's")
    check_type("tolerance", tolerance, numbers.Real, "a number")
    if not 0 <= (tolerance or 0) < math.inf:
        raise AssayError("--tolerance is how far two numbers may be apart, such as 0.01.")
    if reading.get("sample") or reading.get("seed") is not None:
        raise AssayError("Samples of two tables hold different rows. To compare a part of each, use --where.")
    options = DiffOptions(
        key=as_tuple(key),
        ignore=as_tuple(ignore),
        rename=dict(rename or {}),
        tolerance=float(tolerance or 0),
        where=where,
        max_malformed=max_malformed,
        values=values,
        show_sensitive=show_sensitive,
    )
    with read_context(reading) as context, Outputs(context) as outputs:
        tables = pair_tables(left, right, context, hidden=not visible_only)
        check_outputs(as_paths(rows), tables.every)
        for side in () if visible_only else zip(*tables.pairs, strict=True):
            refuse_hidden(side, context, "pass --visible-only")
        results, listed = [], [context.engine.store(LISTED, [])]
        for pair in tables.pairs:
            compared = ComparedTables(pair, context, options, is_alone=len(tables.pairs) == 1)
            results.append((compared.result, compared.paired))
            if is_wanted(rows):
                listed.append(context.engine.store(LISTED, compared.listed().stream()))
            del compared  # This frees its share of the memory for the next tables.
        result = DiffResult(**vars(summarise(results, context, options, tables.only_left, tables.only_right)))
        outputs.put("rows", rows, listed)
    result.kept = outputs.kept
    result.other_inputs = [Path(found.location) for found in tables.every]
    return result
