import csv
import itertools
import re
from collections.abc import Callable, Sequence
from typing import Literal

import pyarrow as pa
import pydantic

from assay.documents import Text
from assay.errors import AssayError
from assay.jobs.flow import Flow
from assay.jobs.reference import WithReferenceData
from assay.jobs.step import ColumnMaker, Names, Outlets, Transform, check_targets, each_value
from assay.jobs.wiring import Wiring
from assay.values.counted import as_text

_TOKEN = re.compile(r"\w+(?:['’]\w+)*|\S")
_OUTCOME = pa.struct([(name, pa.string()) for name in ("replaced", "synonym", "master")])


class SynonymsStep(WithReferenceData, Transform):
    """Replaces synonyms with their master term. A master term is a synonym of itself."""

    column: str
    """The column to work on."""
    into: str | None = None
    """The new column. Without it, the cells change in place."""
    values: dict[str, Names] | None = None
    """The synonyms of each master term."""
    file: str | None = None
    """A text file with a master term and its synonyms on each line, between commas, and no header."""
    with_columns: Names | None = None
    """The other step's column of master terms, then those of synonyms. Without it, all, in their order."""
    match: Literal["cell", "words"] = "cell"
    """`words` replaces whole words and phrases inside a cell, the longest first."""
    unknown: Literal["keep", "empty"] = "keep"
    """What becomes of a cell in which nothing is found."""
    ambiguous: Literal["stop", "first", "last"] = "stop"
    """For a synonym that is listed under several master terms: stop the job, or take the first or last of them."""
    synonym_into: str | None = None
    """A column for the synonyms that were found, as the cell spelt them."""
    master_into: str | None = None
    """A column for their master terms."""
    separator: Text = " "
    """What stands between several in those two columns."""
    _masters: dict[str, str] = pydantic.PrivateAttr(default_factory=dict)
    """The master term of each synonym."""
    _starts: set[str] = pydantic.PrivateAttr(default_factory=set)
    """The entries' first words, first two words and so on, which tell when to stop extending a phrase."""

    def build(self, wiring: Wiring) -> Outlets:
        numbers = itertools.count(1)

        def add_lines(lines: pa.Array) -> None:
            for line in lines.to_pylist():
                self._add(next(csv.reader([line], skipinitialspace=True)), f"line {next(numbers):,} of {self.file}")

        def add_rows(columns: list[pa.Array]) -> None:
            for row in zip(*(column.fill_null("").to_pylist() for column in columns), strict=True):
                self._add(row, f"row {next(numbers):,} of {self.with_!r}")

        for master, synonyms in (self.values or {}).items():
            self._add([master, *synonyms], None)
        return super().build(self.loading(wiring, self.values is not None, add_lines, add_rows))

    def _add(self, entry: Sequence[str], place: str | None) -> None:
        """Adds a master term and its synonyms. An error names their `place`, since a cell may be sensitive."""
        if not entry or not (master := entry[0].strip()):
            return
        masters, fold = self._masters, self._fold
        for term in filter(None, map(str.strip, entry)):
            known = masters.setdefault(fold(term), master)
            if known != master and self.ambiguous == "stop":
                fault = (
                    f"A synonym in {place} is already listed under another master term."
                    if place
                    else f"The synonym {term!r} is listed under both {known!r} and {master!r}."
                )
                raise AssayError(f"{fault} Remove one, or choose with `ambiguous`.")
            if self.ambiguous == "last":
                masters[fold(term)] = master
            if self.match == "words":
                self._starts.update(fold(term[: token.end()]) for token in _TOKEN.finditer(term))

    @property
    def _fold(self) -> Callable[[str], str]:
        return str if self.case_sensitive else str.casefold

    def kernel(self, rows: Flow, wiring: Wiring) -> ColumnMaker:
        column = rows.column(self.column)
        masters = self._masters
        starts = self._starts
        fold = self._fold

        def whole(text: str) -> list[tuple[int, int]]:
            return [(0, len(text))] if fold(text.strip()) in masters else []

        def phrases(text: str) -> list[tuple[int, int]]:
            """Returns the spans of the entries in the text, from left to right, each as long as possible."""
            tokens = [token.span() for token in _TOKEN.finditer(text)]
            spans = []
            taken_to = 0
            for first, (start, _) in enumerate(tokens):
                if start < taken_to:
                    continue
                for last in range(first, len(tokens)):
                    _, end = tokens[last]
                    phrase = fold(text[start:end])
                    if phrase not in starts:
                        break
                    if phrase in masters:
                        taken_to = end
                if taken_to > start:
                    spans.append((start, taken_to))
            return spans

        def outcome(text: str) -> tuple[str | None, str | None, str | None]:
            """Returns the new text, the synonyms that were found, and their master terms."""
            spans = whole(text) if self.match == "cell" else phrases(text)
            if not spans:
                return (text if self.unknown == "keep" else None), None, None
            found = [text[start:end].strip() for start, end in spans]
            terms = [masters[fold(synonym)] for synonym in found]
            pieces = []
            copied_to = 0
            for (start, end), term in zip(spans, terms, strict=True):
                pieces += [text[copied_to:start], term]
                copied_to = end
            return "".join(pieces) + text[copied_to:], self.separator.join(found), self.separator.join(terms)

        look_up = each_value(outcome, _OUTCOME)
        targets = (self.into or column, self.synonym_into, self.master_into)
        check_targets(filter(None, targets))
        return lambda batch: {
            name: cells for name, cells in zip(targets, look_up(as_text(batch[column])).flatten(), strict=True) if name
        }
