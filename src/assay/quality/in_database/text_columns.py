"""What depends on the whole of a text column: its type, and which of its values are placeholders.

A column with few values is counted, and judged as a copy is. One with many is judged from a random sample, but only
where the sample leaves no doubt. Otherwise the rule is not tested in the database.
"""

import contextlib
import functools

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.quality.in_database.held_table import HeldTable, NotInDatabaseError, translating
from assay.quality.rules.base import text_list
from assay.quality.rules.views import Views
from assay.sources.databases.terms import SqlTerm
from assay.values import placeholders
from assay.values.buffers import Bools, as_numpy, matches
from assay.values.counted import Counted
from assay.values.moments import infinities, parse_moments
from assay.values.numbers import parse_numbers
from assay.values.types import Kind, Typing, parse_booleans

_SAMPLED_CELLS = 1_000
_CLEAR_SHARE = 0.7
"""A sample shows this share of cells that half of the column lacks less than once in 10**34 times."""
_VARIED_SHARE = 0.9
"""With this share of distinct cells, no value is so common that a profile's sample would differ from a random one."""
_IS_PLAIN_INTEGER = "ltrim(x, '0123456789') = '' AND length(x) <= 18 AND (x = '0' OR x NOT LIKE '0%')"
_FEW_ARE_LIKE_DATES = "2 * count(*) FILTER (WHERE x LIKE '19______' OR x LIKE '20______') < count(x)"
"""A column in which half of the numbers are like 20240131 may be read as dates."""


class TextColumn:
    def __init__(self, table: HeldTable, name: str) -> None:
        self._table, self._name = table, name
        self._term = table.term(name)

    @functools.cached_property
    def typing(self) -> Typing:
        """The column's type. Its placeholders may be left out."""
        return self._counted.typing(self._name) if self._counted else self._plain_text()

    @property
    def likely_kind(self) -> Kind:
        if self._counted:
            return self._counted.likely_kind(self._name)
        self._plain_text()
        return "text"

    @functools.cached_property
    def numbers(self) -> SqlTerm | None:
        """Its values, if it is numbers of no fixed size in the database, or plain integers that are stored as text."""
        if decimals := self._table.decimals(self._name):
            return decimals
        with contextlib.suppress(NotInDatabaseError), translating():
            return self._integers()
        return None

    def _integers(self) -> SqlTerm | None:
        table = self._table
        cells = {"x": table.translator.filled(self._term)}
        if table.has_row(table.translate(f"NOT ({_IS_PLAIN_INTEGER})", cells).sql):
            return None
        [[is_no_date]] = table.values([table.translate(_FEW_ARE_LIKE_DATES, cells)], table.rows())
        return table.translator.integer(cells["x"]) if is_no_date else None

    @functools.cached_property
    def is_candidate(self) -> SqlTerm:
        """A condition that is true for every cell that could be a placeholder, and for few others."""
        with translating():
            plain = self._table.translator.lowered(self._table.translator.trimmed(self._term))
        return self._table.translate(f"x IN ({text_list(sorted(placeholders.CANDIDATES))})", {"x": plain})

    @functools.cached_property
    def placeholder_cells(self) -> list[str]:
        """The cells that stand for a missing value, as they are stored."""
        candidates = Counted(*self._table.count_values(self._term, self.is_candidate.sql))
        candidates = candidates.where(placeholders.could_be_placeholders(candidates.trimmed))
        trimmed = candidates.trimmed.to_pylist()
        if all(placeholders.spells_null(text) and not placeholders.may_be_name(text) for text in trimmed):
            return list(candidates.text.to_pylist())
        missing = self.typing.placeholders if self._counted else self._placeholders_among(candidates)
        return [cell for cell, text in zip(candidates.text.to_pylist(), trimmed, strict=True) if text in missing]

    @functools.cached_property
    def _counted(self) -> Views | None:
        loaded = self._table.counted(self._name)
        return Views(loaded, self._table.context) if loaded else None

    @functools.cached_property
    def _sample(self) -> Counted:
        """Some filled cells, picked at random."""
        table = self._table
        if not table.dialect.random:
            raise self._undecided()
        with translating():
            filled = table.translator.filled(self._term)
        rows = table.rows(where=table.translate("x IS NOT NULL", {"x": filled}).sql)
        cells = table.values([self._term], f"{rows} ORDER BY {table.dialect.random}", _SAMPLED_CELLS)
        counts = pa.array([cell for (cell,) in cells], pa.string()).value_counts()
        return Counted(counts.field("values"), as_numpy(counts.field("counts")))

    def _plain_text(self) -> Typing:
        """Any other type needs at least half of the cells to fit it."""
        sample = self._sample
        if not len(sample) or not self._is_clearly(~_may_be_typed(sample.trimmed)):
            raise self._undecided()
        return Typing("text")

    def _placeholders_among(self, candidates: Counted) -> frozenset[str]:
        """Lets the random sample stand in for a profile's, if both must give the same answer."""
        self._plain_text()
        sample, texts = self._sample, candidates.trimmed.to_pylist()
        is_varied = len(sample) >= _VARIED_SHARE * _SAMPLED_CELLS
        has_words = self._is_clearly(matches(sample.trimmed, r"(?s).*[0-9A-Za-z].*"))
        others = sample.where(~placeholders.could_be_placeholders(sample.trimmed))
        # NA is a region beside a single EMEA. The other names need many of their kind, of which none has a digit or @.
        has_peers = "NA" in texts or not pc.all(pc.match_substring_regex(others.trimmed, r"[0-9@]")).as_py()
        if not is_varied or not has_words or (has_peers and any(map(placeholders.may_be_name, texts))):
            raise NotInDatabaseError(f"which values of {self._name} are placeholders depends on all of them")
        return placeholders.placeholders_in_text(
            candidates, others, header=self._name, distinct=len(sample), rows=sample.rows
        )

    def _is_clearly(self, marks: Bools) -> bool:
        return bool(self._sample.counts[marks].sum() >= _CLEAR_SHARE * self._sample.rows)

    def _undecided(self) -> NotInDatabaseError:
        return NotInDatabaseError(f"the type of the text in {self._name} depends on all its values (see as_stored)")


def _may_be_typed(trimmed: pa.Array) -> Bools:
    """Marks the values that some column would read as a number, date, time or boolean, or pass over."""
    moments = parse_moments(trimmed)
    readings = [
        *(parse_numbers(trimmed, decimal_comma=is_comma, codes=True).fits for is_comma in (False, True)),
        *(moments.fits, moments.fits_swapped_only, infinities(trimmed) != 0),
        parse_moments(trimmed, clock_only=True).fits,
        *parse_booleans(trimmed),
        placeholders.could_be_placeholders(trimmed),
    ]
    marks: Bools = np.logical_or.reduce(readings)
    return marks
