"""Missing values, and the placeholders that stand for them."""

import re
from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from assay.profiling.column import ColumnStudy
from assay.quality.findings.column import Column
from assay.quality.findings.model import Reason, Suspects, suspect
from assay.values.buffers import as_numpy
from assay.values.counted import Counted

_MOST_MISSING = 0.06
_FEWEST_FILLED = 20
# A dash may mean zero, a star "withheld", and Null is a surname. These can only mean that there is no value.
_NO_VALUE = re.compile(r"(?i:#?n/a|#na|<na>|\\n|[(<\[](null|blank|empty)[)>\]])|NULL|null|NaN")
_NO_TYPED_VALUE = re.compile(r"(?i:na|nan|nat|null|none|n\.a\.?|undefined|missing|empty|blank)")


def customary_placeholders(studies: Sequence[ColumnStudy], rows: int) -> frozenset[str]:
    """The table's own way to write an empty cell: one that fills most of a column, and outnumbers the empty cells."""
    empty = sum(study.profile.missing for study in studies)
    listed = (each for study in studies for each in study.profile.placeholder_values[:1])
    return frozenset(each.value.strip() for each in listed if 2 * each.count > rows and each.count > empty)


def find(column: Column, customary: frozenset[str]) -> Iterator[Suspects]:
    is_nearly_full = column.filled >= max((1 - _MOST_MISSING) * column.rows, _FEWEST_FILLED)
    if column.profile.missing and is_nearly_full:
        yield Suspects(Reason("missing", "Empty, though the column is nearly always filled."), suspect([""]))
    if words := column.typing.placeholders - (frozenset() if is_nearly_full else customary):
        listed = pa.array(list(words))
        parts = column.study.counted.map(lambda values: values.where(as_numpy(pc.is_in(values.trimmed, listed))))
        found = Counted.joined(parts).text.to_pylist()
        # Where a value is expected, emptying the cell would only trade one fault for another.
        safe = [not is_nearly_full and _means_no_value(text.strip(), column) for text in found]
        reason = Reason("placeholder", "A word or sign stands in for a missing value.")
        yield Suspects(reason, suspect(found, [""] * len(found), safe))


def _means_no_value(text: str, column: Column) -> bool:
    return bool(_NO_VALUE.fullmatch(text) or (column.type != "text" and _NO_TYPED_VALUE.fullmatch(text)))
