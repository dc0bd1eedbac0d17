import dataclasses
from collections.abc import Iterable
from typing import Annotated

import pydantic

from assay.jobs.analyser import BLANK, NULL, AnalysedColumn, CountedCells, ListAnalyser, label
from assay.runs import Cell, Tabulation
from assay.values.credentials import holds_secret
from assay.values.loose_patterns import PATTERN_ROWS, Grammar, Patterns, spelt
from assay.values.masking import Mask

_HEADER = ["", "Match count", "Sample"]
_OTHER = "<other>"
Mark = Annotated[str, pydantic.Field(max_length=1)]


class CountPatternsStep(ListAnalyser):
    """Counts patterns of `A` and `a` for letters, `#` for a number and `?` for both mixed. Runs that differ only in
    length share a pattern, which shows the longest."""

    top: pydantic.PositiveInt = 100
    """How many patterns to list. The rest share one row."""
    tell_case: bool = Grammar.tell_case
    """Whether capitals make a run of their own."""
    tell_negatives: bool = Grammar.tell_negatives
    """Whether negative numbers have a pattern of their own."""
    tell_decimals: bool = Grammar.tell_decimals
    """Whether numbers with a fraction have a pattern of their own."""
    mixed: bool = Grammar.mixed
    """Whether letters and digits that touch are one run."""
    stretch_upper: bool = Grammar.stretch_upper
    """Whether runs of capitals may differ in length."""
    stretch_lower: bool = Grammar.stretch_lower
    """Whether runs of other letters may differ in length."""
    stretch_spaces: bool = Grammar.stretch_spaces
    """Whether runs of white space may differ in length."""
    decimal_mark: Mark = Grammar.decimal_mark
    """The decimal mark, which is part of a number where it stands between digits. It may be empty."""
    group_mark: Mark = Grammar.group_mark
    """The thousands mark, which is part of a number where it stands between digits. It may be empty."""
    minus: Mark = Grammar.minus
    """The minus sign, which is part of a number that it stands before. It may be empty."""

    def tabulate(self, subjects: list[AnalysedColumn]) -> Iterable[Tabulation]:
        """Lists no patterns for a column of secrets, since the pattern of a password would help to guess it."""
        for subject in subjects:
            if subject.is_withheld:
                yield Tabulation(subject.name, _HEADER, [[_OTHER, subject.counted.rows, None]])
            else:
                yield from super().tabulate([subject])

    def list_cells(self, cells: CountedCells, mask: Mask | None) -> list[Tabulation]:
        grammar = Grammar(**{field.name: getattr(self, field.name) for field in dataclasses.fields(Grammar)})
        top = cells.combine(
            PATTERN_ROWS,
            lambda values: Patterns.of(values, grammar).as_rows(),
            lambda parts: Patterns.joined(parts).commonest(self.top),
        )
        found: list[tuple[str, int, str | None]] = [(NULL, cells.nulls, None)] if cells.nulls else []
        found += spelt(top, grammar)
        rows: list[list[Cell]] = []
        rest = cells.rows
        for pattern, count, sample in sorted(found, key=lambda entry: -entry[1]):
            # The pattern of a cell that holds a secret is counted with the rest.
            if mask is Mask.NOTHING or not holds_secret(sample or ""):
                rows.append([pattern or BLANK, count, label(sample, mask) if mask else None])
                rest -= count
        if rest:
            rows.append([_OTHER, rest, None])
        return [Tabulation("", _HEADER, rows)]
