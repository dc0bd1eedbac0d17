"""Says where a column was not searched in full, so that it does not merely look cleaner."""

from collections.abc import Iterator, Sequence

from assay.quality.findings.column import Column
from assay.quality.findings.evidence.sampling import is_measured_whole
from assay.quality.findings.misfits import is_left_unverified

_SCREENED = "Slips and stray values may be missed in {}, where there are too many or too long values to measure each."
_UNVERIFIED = "Only the pattern of the class was tested in {}, where there are too many values to verify each."
_MARKED = "A mark that the table uses for a withheld or missing number was left alone in {}."
_MOST_NAMED = 5


def limits_of(column: Column) -> Iterator[str]:
    """Yields the note of each limit that the column passes, with a gap for the names of columns."""
    if not column.filled or column.study.mask.is_secret:
        return
    if not is_measured_whole(column):
        yield _SCREENED
    if is_left_unverified(column):
        yield _UNVERIFIED
    if column.blanks != column.typing.placeholders:
        yield _MARKED


def notes_on(limits: dict[str, list[str]]) -> Iterator[str]:
    """Takes the limits of each column, and yields one note for each limit."""
    for note in (_SCREENED, _UNVERIFIED, _MARKED):
        if names := [name for name, passed in limits.items() if note in passed]:
            yield note.format(_listed(names))


def _listed(names: Sequence[str]) -> str:
    named = ", ".join(names[:_MOST_NAMED])
    return f"{named} and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else named
