"""Numbers that mark their thousands differently from most in their column."""

from collections.abc import Iterator

from assay.quality.findings.column import Column
from assay.quality.findings.model import Reason, Suspects, suspect
from assay.values.buffers import matches, where

_FEWEST_CELLS = 30
_USUAL_SHARE = 0.8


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
