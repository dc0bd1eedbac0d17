import dataclasses
from collections.abc import Iterable
from typing import Annotated

import pydantic

from assay.jobs.analyser import Subject
from assay.jobs.listing import BLANK, NULL, Cells, Listing, label
from assay.runs import Cell, Tabulation
from assay.values.credentials import holds_secret
from assay.values.loose_patterns import PATTERN_ROWS, Grammar, Patterns, spelt
from assay.values.masking import Mask

_HEADER, _OTHER = ["", "Match count", "Sample"], "<other>"
Mark = Annotated[str, pydantic.Field(max_length=1)]


class CountPatternsStep(Listing):
    """Counts patterns of `A` and `a` for letters, `#` for a number and `?` for both mixed. Runs that differ only in
    length share a pattern, which shows the longest."""

    top: pydantic.PositiveInt = 100
    """How many patterns to list. The rest share one row."""
    tell_case: bool = Grammar.tell_case
    """Whether capitals make a run of their own."""
    tell_negatives: bool = Grammar.tell_negatives
    """Whether negative numbers have a pattern of their own."""
    tell_decimals: bool = Grammar.tell_decimals
    """Whether numbers with a fraction have."""
    mixed: bool = Grammar.mixed
    """Whether letters and digits that touch are one run."""
    stretch_upper: bool = Grammar.stretch_upper
    """Whether runs of capitals may differ in length."""
    stretch_lower: bool = Grammar.stretch_lower
    """Whether runs of other letters may."""
    stretch_spaces: bool = Grammar.stretch_spaces
    """Whether runs of white space may."""
    decimal_mark: Mark = Grammar.decimal_mark
    """Part of a number where it stands between digits. May be empty."""
    group_mark: Mark = Grammar.group_mark
    """Likewise."""
    minus: Mark = Grammar.minus
    """Part of a number that it stands before. May be empty."""

    def tabulate(self, subjects: list[Subject]) -> Iterable[Tabulation]:
        """The pattern of a password would help to guess it. So would that of a cell that holds one, which is counted
        with the rest."""
        for subject in subjects:
            if subject.is_withheld:
                yield Tabulation(subject.name, _HEADER, [[_OTHER, subject.counted.rows, None]])
            else:
                yield from super().tabulate([subject])

    def list_cells(self, cells: Cells, mask: Mask | None) -> list[Tabulation]:
        grammar = Grammar(**{field.name: getattr(self, field.name) for field in dataclasses.fields(Grammar)})
        top = cells.combine(
            PATTERN_ROWS,
            lambda values: Patterns.of(values, grammar).as_rows(),
            lambda parts: Patterns.joined(parts).commonest(self.top),
        )
        found: list[tuple[str, int, str | None]] = [(NULL, cells.nulls, None)] if cells.nulls else []
        found += spelt(top, grammar)
        found = [entry for entry in found if mask is Mask.NOTHING or not holds_secret(entry[2] or "")]
        rows: list[list[Cell]] = [
            [pattern or BLANK, count, label(sample, mask) if mask else None]
            for pattern, count, sample in sorted(found, key=lambda entry: -entry[1])
        ]
        if rest := cells.rows - sum(count for _, count, _ in found):
            rows.append([_OTHER, rest, None])
        return [Tabulation("", _HEADER, rows)]
