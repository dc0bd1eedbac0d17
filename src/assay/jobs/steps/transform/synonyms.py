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
from assay.jobs.reference import Referring
from assay.jobs.step import Columns, Names, Outlets, Transform, check_targets, each_value
from assay.jobs.wiring import Wiring
from assay.values.counted import as_text

_TOKEN = re.compile(r"\w+(?:['’]\w+)*|\S")
_OUTCOME = pa.struct([(name, pa.string()) for name in ("replaced", "synonym", "master")])


class SynonymsStep(Referring, Transform):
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
    _starts: set[str] = pydantic.PrivateAttr(default_factory=set)
    """Each entry up to the end of each of its words."""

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

    def kernel(self, rows: Flow, wiring: Wiring) -> Callable[[pa.RecordBatch], Columns]:
        column, masters, starts, fold = rows.column(self.column), self._masters, self._starts, self._fold

        def whole(text: str) -> list[tuple[int, int]]:
            return [(0, len(text))] if fold(text.strip()) in masters else []

        def phrases(text: str) -> list[tuple[int, int]]:
            tokens, spans = [token.span() for token in _TOKEN.finditer(text)], [(0, 0)]
            for first, (start, _) in enumerate(tokens):
                longest, at = None, first
                while (
                    start >= spans[-1][1] and at < len(tokens) and (key := fold(text[start : tokens[at][1]])) in starts
                ):
                    longest, at = tokens[at][1] if key in masters else longest, at + 1
                spans += [(start, longest)] if longest else []
            return spans[1:]

        def outcome(text: str) -> tuple[str | None, str | None, str | None]:
            if not (spans := whole(text) if self.match == "cell" else phrases(text)):
                return text if self.unknown == "keep" else None, None, None
            found = [text[start:end].strip() for start, end in spans]
            terms = [masters[fold(synonym)] for synonym in found]
            gaps = zip([0, *(end for _, end in spans)], [*(start for start, _ in spans), len(text)], strict=True)
            replaced = "".join(text[start:end] + term for (start, end), term in zip(gaps, [*terms, ""], strict=True))
            return replaced, self.separator.join(found), self.separator.join(terms)

        look_up, targets = each_value(outcome, _OUTCOME), (self.into or column, self.synonym_into, self.master_into)
        check_targets(filter(None, targets))
        return lambda batch: {
            name: cells for name, cells in zip(targets, look_up(as_text(batch[column])).flatten(), strict=True) if name
        }
