"""The score: the share of a table's cells that are sound.

Emptying a cell must never pay. So an empty cell counts whether or not it is a finding, and no fault costs more than
the one cell whose emptying would hide it.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from assay.profiling.model import ColumnProfile
from assay.quality.findings.absent import EMPTY, PLACEHOLDER
from assay.quality.findings.selections import CellSelection, is_selected
from assay.quality.model import ColumnScore, Finding, ScoreParts, TableScore

_INCONSISTENT = ("unit", "spacing", "case", "contradiction", "out_of_order", "miscalculated")
"""Such a cell would be right by itself, and disagrees with others. Any other wrong cell is invalid."""
_ENOUGH_FILLED = 0.5
"""Detectors need right cells to tell the wrong ones by. In a column that is less filled than this, the cells count for
less and less, so that the findings have ceased to matter by the time that they vanish."""


@dataclass(frozen=True)
class _Tally:
    """The cells of one column. None is counted under two faults."""

    is_optional: bool
    empty: int
    """Those that should have a value, and have none or a placeholder."""
    filled: int
    invalid: int
    inconsistent: int
    repeated: int
    """Those that repeat a key, apart from the first of each and those in duplicate rows."""

    def sound(self, rows: int) -> int:
        expected = rows - self.empty
        most = math.ceil(expected**2 / (_ENOUGH_FILLED * rows))
        return max(min(expected - self.invalid - self.inconsistent - self.repeated, most), 0)


def score_table(
    rows: int, profiles: Sequence[ColumnProfile], findings: Sequence[Finding], dismissed: Sequence[CellSelection]
) -> TableScore:
    """`findings` are those that are not dismissed."""
    if not (rows and profiles):
        return TableScore(None, None, [ColumnScore(each.name, each.type, each.class_, 0, None) for each in profiles])
    kinds: dict[str | None, Counter[str]] = defaultdict(Counter)
    for finding in findings:
        kinds[finding.column][finding.kind] += finding.count
    # Rows that are alike only because their most telling column is empty have paid for that already.
    copies = min(kinds[None].total(), _repeats(max(profiles, key=lambda each: each.distinct), rows))
    tallies = [_tally(each, rows, kinds[each.name], copies, dismissed) for each in profiles]
    columns = [
        ColumnScore(
            each.name,
            each.type,
            each.class_,
            flagged=kinds[each.name].total(),
            score=_percent(tally.sound(rows), rows),
            empty=tally.empty,
            optional=tally.is_optional,
        )
        for each, tally in zip(profiles, tallies, strict=True)
    ]
    sound = sum(tally.sound(rows) for tally in tallies) - copies
    return TableScore(_percent(sound, rows * len(profiles)), _parts(tallies, rows, copies), columns)


def with_malformed(score: TableScore, rows: int, malformed: int) -> TableScore:
    """Counts every cell of the rows that could not be read as invalid, so that breaking a faulty row gains nothing."""
    if not malformed or score.overall is None or score.parts is None:
        return score

    def lowered(percent: float) -> float:
        return _percent(round(10 * percent) * rows, 1000 * (rows + malformed))

    parts = replace(score.parts, validity=lowered(score.parts.validity))
    return replace(score, overall=lowered(score.overall), parts=parts)


def _tally(
    column: ColumnProfile, rows: int, kinds: Counter[str], copies: int, dismissed: Sequence[CellSelection]
) -> _Tally:
    is_optional = is_selected(dismissed, column.name, EMPTY, "")
    meant = (
        each.count for each in column.placeholder_values if is_selected(dismissed, column.name, PLACEHOLDER, each.value)
    )
    absent = column.missing + column.placeholders - sum(meant)
    # In an optional column a placeholder stands for nothing that is needed, but one that is flagged is still wrong.
    strays = kinds["placeholder"] if is_optional else 0
    others = sum(kinds[kind] for kind in ("missing", "placeholder", "repeated_key"))
    inconsistent = sum(kinds[kind] for kind in _INCONSISTENT)
    return _Tally(
        is_optional,
        empty=0 if is_optional else absent,
        filled=rows - absent + strays,
        invalid=kinds.total() - inconsistent - others + strays,
        inconsistent=inconsistent,
        repeated=min(kinds["repeated_key"], max(_repeats(column, rows) - copies, 0)),
    )


def _repeats(column: ColumnProfile, rows: int) -> int:
    """Counts the cells whose value an earlier cell has. Placeholders are no values."""
    return rows - column.missing - column.placeholders - (column.distinct - len(column.placeholder_values))


def _parts(tallies: Sequence[_Tally], rows: int, copies: int) -> ScoreParts:
    expected = rows * sum(not tally.is_optional for tally in tallies)
    filled = sum(tally.filled for tally in tallies)
    return ScoreParts(
        completeness=_percent(expected - sum(tally.empty for tally in tallies), expected),
        validity=_percent(filled - sum(tally.invalid for tally in tallies), filled),
        consistency=_percent(filled - sum(tally.inconsistent for tally in tallies), filled),
        uniqueness=_percent(rows - copies - max(tally.repeated for tally in tallies), rows),
    )


def _percent(good: int, total: int) -> float:
    """Rounds down to a tenth, so that 100 means no fault at all."""
    return 1000 * max(good, 0) // total / 10 if total else 100.0
