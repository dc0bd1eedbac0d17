"""The keys and near-keys of one table, the likeliest first."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from assay.engine import Engine, count_duplicate_rows
from assay.relations.columns import UNLIKELY, KeyColumn, compared
from assay.relations.excerpts import Excerpts

_MOST_KEYS = 10
_MOST_COMBINED = 24
_MOST_SCANS = 16
_MOST_ACCIDENTS = 3
_SURPRISING = 7
"""Where chance alone would make this many pairs of rows agree, it makes none agree once in a thousand times."""
_ROWS_PER_SURPRISE = 5_000
_SURPRISE_PER_FLAW = 10
"""A near-key must repeat this many times less often than chance would make it."""
_FLAWS_OF_PRIMARY, _FLAWS_OF_OTHER = 0.05, 0.01
"""The share of rows in which a near-key may repeat or be missing."""
_ODDNESS_PER_COLUMN = 0.5
_UNLIKELY_MOMENT = 3
"""Timestamps are often unique by accident, so they become unlikely at a lower oddness than other columns."""
_HANDLE_LENGTH, _HANDLES_LOOKED_AT = 32, 5
_MEANT_AS_KEY = 2
"""The oddness below which a column's name, place or values say that it is meant to identify rows."""


@dataclass(frozen=True, eq=False)
class Key:
    columns: tuple[KeyColumn, ...]
    is_exact: bool
    is_deliberate: bool
    """Whether chance does not explain that it is unique."""

    @property
    def oddness(self) -> float:
        return _oddness(self.columns)


def _oddness(columns: Sequence[KeyColumn]) -> float:
    return sum(column.oddness + _ODDNESS_PER_COLUMN for column in columns)


@dataclass
class KeySearch:
    """After `run`, `keys` holds what was found, and `bounded` says in sentences where the search stopped short."""

    engine: Engine
    columns: Sequence[KeyColumn]
    rows: int
    keys: list[Key] = field(default_factory=list)
    bounded: list[str] = field(default_factory=list)
    _scans: int = 0

    def run(self) -> None:
        ranked = sorted((column for column in self.columns if column.filled), key=lambda column: column.oddness)
        self._try_alone(ranked)
        # A column that is unique by itself is part of no other minimal key.
        self._try_combined([each for each in ranked if 1 < each.distinct < self.rows and self._are_few(each.missing)])
        self.keys.sort(key=lambda key: key.oddness)
        self.keys = [key for key in self.keys if not self._is_outdone(key)]

    def named(self, labels: Sequence[str]) -> tuple[KeyColumn, ...]:
        """Gives the columns of these names, in any letter case, or none unless the table has them all."""
        by_label = {column.label.casefold(): column for column in self.columns}
        columns = tuple(by_label[label.casefold()] for label in labels if label.casefold() in by_label)
        return columns if len(columns) == len(labels) else ()

    def _are_few(self, flaws: int, share: float = _FLAWS_OF_OTHER) -> bool:
        allowed = share * self.rows
        return flaws <= allowed or (flaws == 1 and allowed >= 0.5)  # Half a row is rounded up to one.

    def _try_alone(self, ranked: Sequence[KeyColumn]) -> None:
        for column in ranked:
            share = _FLAWS_OF_PRIMARY if column is ranked[0] else _FLAWS_OF_OTHER
            may_be_near = self._is_meant_as_key(column) and self._are_few(self.rows - column.distinct, share)
            if column.distinct < self.rows and not may_be_near:
                continue
            if column.oddness >= UNLIKELY and self.keys:
                return
            if len(self.keys) == _MOST_KEYS:
                self.bounded.append(f"Only the {_MOST_KEYS} likeliest single columns that are unique are listed.")
                return
            flaws = self.rows - column.distinct
            if not flaws and column.typing.type != "text":  # Different texts may be one number or one date.
                flaws = self._count_repeats([column])
            if not flaws or (may_be_near and self._are_few(flaws, share)):
                is_deliberate = column.oddness < (_UNLIKELY_MOMENT if column.kind == "moment" else UNLIKELY)
                self.keys.append(Key((column,), not flaws, is_deliberate))

    def _is_meant_as_key(self, column: KeyColumn) -> bool:
        """Ids, email addresses and hashes are meant so. Amounts, times and names that seldom repeat do so by luck."""
        some = column.sample[:_HANDLES_LOOKED_AT]
        is_handle = column.kind == "code" and all("@" in text or len(text) >= _HANDLE_LENGTH for text in some)
        return column.kind in ("whole", "code", "date") and (column.oddness < _MEANT_AS_KEY or is_handle)

    def _try_combined(self, ranked: Sequence[KeyColumn]) -> None:
        if len(ranked) > _MOST_COMBINED:
            self.bounded.append(
                f"Keys of several columns were sought among the {_MOST_COMBINED} likeliest of {len(ranked):,} columns."
            )
        pool = sorted(ranked[:_MOST_COMBINED], key=lambda column: column.position)
        combinations = (*itertools.combinations(pool, 2), *itertools.combinations(pool, 3))
        excerpts = Excerpts(self.engine, pool, self.rows)
        # A set comes after its parts, so each key that is found is minimal.
        for columns in sorted(combinations, key=_oddness):
            by_chance = math.prod(column.equal_pairs for column in columns) * self.rows * (self.rows - 1) / 2
            if not self._is_worth_trying(columns, by_chance) or self._fails_early(columns, excerpts):
                continue
            if self._scans == _MOST_SCANS:
                self.bounded.append(f"The search for keys of several columns stopped after {_MOST_SCANS} candidates.")
                return
            self._scans += 1
            flaws = self._count_repeats(columns) + sum(column.missing for column in columns)
            if not flaws or (self._are_few(flaws) and by_chance >= _SURPRISING + _SURPRISE_PER_FLAW * flaws):
                self.keys.append(Key(columns, not flaws, by_chance >= _SURPRISING))

    def _is_worth_trying(self, columns: Sequence[KeyColumn], by_chance: float) -> bool:
        """`by_chance` is the number of pairs of rows that would agree if the columns were independent."""
        if math.prod(column.distinct for column in columns) < self.rows * (1 - _FLAWS_OF_OTHER) - 1:
            return False
        oddness = _oddness(columns)
        better = [key for key in self.keys if key.oddness <= oddness]
        for key in better:
            if all(column in columns for column in key.columns):
                # Almost any column would mend a near-key, and hide its faults.
                counts_within = all(column.name.is_counter for column in columns if column not in key.columns)
                if key.is_exact or not (counts_within or by_chance >= _SURPRISING):
                    return False
                if counts_within and len(better) == 1:
                    return True
        if any(key.is_deliberate for key in better):
            is_plausible = all(column.oddness < UNLIKELY for column in columns)
            return is_plausible and by_chance >= max(_SURPRISING, self.rows / _ROWS_PER_SURPRISE)
        return by_chance >= _SURPRISING or len(better) < _MOST_ACCIDENTS

    def _fails_early(self, columns: Sequence[KeyColumn], excerpts: Excerpts) -> bool:
        """Tells whether some rows already repeat more than those of a near-key would."""
        lead = min(columns, key=lambda column: column.equal_pairs)
        others_agree = math.prod(column.equal_pairs for column in columns if column is not lead)
        for excerpt in excerpts.for_testing(lead):
            if repeats := excerpt.repeats(columns):
                by_chance = excerpt.equal_pairs(lead) * others_agree
                if repeats > min(by_chance / _SURPRISE_PER_FLAW, 2 * _FLAWS_OF_OTHER * excerpt.rows + 1):
                    return True
        return False

    def _count_repeats(self, columns: Sequence[KeyColumn]) -> int:
        table = compared(columns)
        return count_duplicate_rows(self.engine, table, table.names)

    def _is_outdone(self, key: Key) -> bool:
        if not key.is_exact:
            parts = set(key.columns)
            return any(
                parts < set(other.columns) if other.is_exact else parts > set(other.columns) for other in self.keys
            )
        is_unlikely = any(column.oddness >= UNLIKELY for column in key.columns)
        return is_unlikely and self.keys[0] is not key and self.keys[0].oddness < UNLIKELY
