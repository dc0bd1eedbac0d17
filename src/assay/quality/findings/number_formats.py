"""Numbers that mark their thousands differently from most in their column, and codes of the wrong width."""

from collections import Counter
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from assay.quality.findings.column import Column
from assay.quality.findings.model import Reason, Suspects, suspect
from assay.values.buffers import as_numpy, matches, where
from assay.values.counted import Counted

_FEWEST_CELLS = 30
_USUAL_SHARE = 0.8
_FIXED_SHARE = 0.95


def find(column: Column) -> Iterator[Suspects]:
    if not column.is_number or not column.profile.spelling or column.typing.ambiguity:
        return
    mark, point = (r"\.", ",") if column.typing.decimal_comma else (",", r"\.")
    grouped, plain = (rf"-?{whole}({point}\d+)?" for whole in (rf"\d{{1,3}}({mark}\d{{3}})+", r"\d{4,}"))

    def cells(pattern: str) -> int:
        return column.total(lambda values: values.where(matches(values.trimmed, pattern)).rows)

    (fewer, odd), (more, _) = sorted((cells(pattern), pattern) for pattern in (grouped, plain))
    if fewer and more >= max(_USUAL_SHARE * (fewer + more), _FEWEST_CELLS):
        reason = Reason(
            "rare_format", f"Most numbers here {'do not ' if odd == grouped else ''}mark their thousands.", "thousands"
        )
        yield Suspects(reason, lambda values: suspect(where(values.text, matches(values.trimmed, odd))))


def of_width(column: Column) -> Iterator[Suspects]:
    """Codes of digits have a set width if they are postal codes, or are padded with zeros."""
    if column.filled < _FEWEST_CELLS or column.type not in ("text", "integer") or column.is_prose:
        return
    digits = where(column.sample, matches(column.sample, r"\d+"))
    if not len(digits) or not (column.class_name == "postal_code" or matches(digits, r"0\d+").sum() > 1):
        return
    ((width, cells),) = Counter(map(len, digits.to_pylist())).most_common(1)
    if cells < _FIXED_SHARE * len(column.sample):
        return

    def others(values: Counted) -> pa.RecordBatch:
        has_width = as_numpy(pc.utf8_length(values.trimmed)) == width
        return suspect(where(values.text, matches(values.trimmed, r"\d+") & ~has_width))

    yield Suspects(Reason("rare_format", f"Nearly all other codes have {width} digits.", "width"), others)
