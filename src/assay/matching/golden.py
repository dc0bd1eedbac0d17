"""Golden records: one row for each entity, with each cell taken unchanged from one of its rows."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from assay.engine import Engine, Table
from assay.errors import AssayError, unknown_name
from assay.matching.buckets import sizes_of
from assay.matching.columns import header_words
from assay.matching.model import Field, Model
from assay.matching.records import column_for, standardised
from assay.values.buffers import Bools, Ints, as_numpy, trim
from assay.values.counted import as_text
from assay.values.moments import parse_moments
from assay.values.placeholders import could_be_placeholders
from assay.values.types import USUAL_LATEST_YEAR

_ALL_COLUMNS = "*"
_RULE = r"(?i)(commonest|longest|first|last)|(latest) by (.+)|(from) (.+)"
_WORDY_ROLES = ("first_name", "last_name", "name", "address", "text")
_ADDRESS_WORDS = (
    r"\b(address|addr|street|house|building|flat|apartment|unit|suburb|city|town|state|province|county|region|country"
    r"|zip|zipcode|postcode|postal|post|hausnummer|ort|stadt|ville|ciudad)\d*\b"
)
_ADDRESS_FILLER = r"\b(line|number|no|nr|name|code)?\d*\b"
_LOWEST = np.iinfo(np.int64).min
Rank = NDArray[Any]
"""For each row, a whole number or a truth value. The highest wins."""


@dataclass(frozen=True)
class Pick:
    """How one column's value is picked."""

    column: str
    field: Field | None
    """Gives the standard forms. Without one, only letter case and outer spaces do not count."""
    rule: str
    by: str = ""
    """The column that holds the dates for `latest`, or the sources for `from`."""
    sources: Sequence[str] = ()


@dataclass(frozen=True)
class Survivorship:
    groups: list[list[Pick]]
    """Most hold one column. The others are addresses, with the street first."""
    day_first: Mapping[str, bool]
    """For the date columns whose order is known."""
    latest_years: Mapping[str, int]
    """For the date columns, the last year that two digits stand for."""

    @classmethod
    def of(
        cls,
        model: Model,
        columns: Sequence[str],
        source: str | None = None,
        day_first: Mapping[str, bool] | None = None,
    ) -> Self:
        """Checks the model's rules against the columns. `source` is the one among them that names each row's source."""
        # A generation is too small a part of a name, or of a suffix such as `Jr, MD`, to vote for the cell.
        voting = [field for field in reversed(model.fields) if field.role != "generation"]
        fields = {name: field for field in voting if (name := column_for(field, columns))}
        known = {alias: name for name, field in fields.items() for alias in (field.name, *field.columns)}
        known |= {name: name for name in columns}

        def find(name: str) -> str:
            if found := next((known[own] for own in reversed(known) if own.casefold() == name.casefold()), None):
                return found
            raise unknown_name("column", name, columns, where="the rows, which the model's survivorship needs")

        def pick(column: str) -> Pick:
            text = rules.get(column, rules.get(_ALL_COLUMNS, "commonest"))
            if not (found := re.fullmatch(_RULE, text.strip())):
                raise AssayError(
                    f"The model's survivorship has no rule {text!r}. "
                    "Choose from: commonest, longest, first, last, latest by COLUMN, from SOURCE, SOURCE."
                )
            field = fields.get(column)
            if field and column.casefold() not in map(str.casefold, field.columns):  # a full name
                field = Field(name=field.name, role="name", columns=[column])
            if found[2]:
                return Pick(column, field, "latest", find(found[3].strip()))
            if found[4] and source:
                return Pick(column, field, "from", source, [name.strip() for name in found[5].split(",")])
            return Pick(column, field, (found[1] or "commonest").lower())

        rules = {name if name == _ALL_COLUMNS else find(name): rule for name, rule in model.survivorship.items()}
        picks = {column: pick(column) for column in columns}
        groups = [
            [picks.pop(street), *(picks.pop(part) for part in parts if part not in rules)]
            for street, *parts in _addresses(picks.values())
        ]
        latest_years = {name: field.latest_year for name, field in fields.items()}
        return cls([*groups, *([each] for each in picks.values())], day_first or {}, latest_years)

    @property
    def picks(self) -> list[Pick]:
        return [pick for group in self.groups for pick in group]

    def survivors(self, rows: pa.RecordBatch, sizes: Ints | None = None) -> pa.RecordBatch:
        """The golden record of one entity's rows; or of several entities that follow each other, with these sizes.

        A column that it was not made for keeps the first row's value.
        """
        sizes = np.array([len(rows)]) if sizes is None else sizes
        winners, is_contested = {name: sizes.cumsum() - sizes for name in rows.schema.names}, sizes > 1
        if len(places := np.flatnonzero(np.repeat(is_contested, sizes))):
            ballot = _Ballot(rows.take(places), sizes[is_contested], self.day_first, self.latest_years)
            for group in self.groups:
                for column, won in ballot.winners(group).items():
                    winners[column][is_contested] = places[won]
        return pa.record_batch([rows[name].take(won) for name, won in winners.items()], rows.schema)


def golden_records(engine: Engine, rows: Table, entity: str, survivorship: Survivorship) -> Table:
    """The same columns, in the order of `entity`, which holds integers. The rows' order decides which is first."""
    # Users' column names stay out of the SQL, where they could clash with `row`.
    schema, places = rows.schema, [f"c{place}" for place in range(len(rows.names))]
    key, portable = places[rows.names.index(entity)], pa.schema(zip(places, map(_portable, schema.types), strict=True))

    def picked(batch: pa.RecordBatch, _: int) -> pa.RecordBatch:
        batch = batch.take(np.lexsort((as_numpy(batch["row"]), as_numpy(batch[key]))))
        own = batch.select(places).rename_columns(schema.names).cast(schema)
        return survivorship.survivors(own, sizes_of(as_numpy(batch[key]))).rename_columns(places).cast(portable)

    found = engine.transform(engine.grouped(rows.rename(places).cast(portable).numbered(), key), portable, picked)
    return engine.sort(found, [key]).rename(schema.names).cast(schema)


def _portable(kind: pa.DataType) -> pa.DataType:
    """SQL has no place for nanoseconds, or for the longest decimals."""
    if pa.types.is_temporal(kind):
        return pa.int32() if kind.bit_width == 32 else pa.int64()
    return pa.string() if pa.types.is_decimal(kind) else kind


def _addresses(picks: Iterable[Pick]) -> list[list[str]]:
    """The words that a header has besides an address's own, such as `billing`, tell one address from another."""
    found: dict[str, list[tuple[bool, str]]] = {}
    for pick in picks:
        header, role = header_words(pick.column), pick.field and pick.field.role
        rest, count = re.subn(_ADDRESS_WORDS, "", header)
        if count or role in ("address", "postal_code"):
            kind = " ".join(re.sub(_ADDRESS_FILLER, "", rest).split()) if count else ""
            is_street = role == "address" or bool(re.fullmatch(r"(.* )?(street|address)( name| line)? ?1?", header))
            found.setdefault(kind, []).append((not is_street, pick.column))
    return [[column for _, column in sorted(parts, key=lambda part: part[0])] for parts in found.values()]


class _Ballot:
    """Among the rows of several entities at once."""

    def __init__(
        self, rows: pa.RecordBatch, sizes: Ints, day_first: Mapping[str, bool], latest_years: Mapping[str, int]
    ) -> None:
        self._latest_years = latest_years
        self._rows, self._day_first, self._dates = rows, day_first, dict[str, Ints]()
        self._taken: list[tuple[Field, pa.Array, Ints]] = []
        self._starts, self._owners = sizes.cumsum() - sizes, np.repeat(np.arange(len(sizes)), sizes)

    def winners(self, group: Sequence[Pick]) -> dict[str, Ints]:
        """Each part of an address is picked among the rows that have the winning street, and no other part amiss."""
        winners, may_vote = {}, np.ones(len(self._rows), bool)
        for pick in group:
            text = as_text(self._rows[pick.column]).fill_null("")
            forms, lengths = self._forms(pick, text)
            is_real = forms >= 0
            first = self._best(may_vote, is_real, ~self._echoes(pick, text), *self._by_rule(pick, text))
            is_wordy = pick.field is not None and pick.field.role in _WORDY_ROLES
            form = forms[self._earliest(self._best(first, self._votes(forms, first & is_real), lengths * is_wordy))]
            agrees = forms == form[self._owners]
            is_mixed_case = ~as_numpy(pc.or_(pc.utf8_is_upper(text), pc.utf8_is_lower(text))) & is_wordy
            spellings = self._votes(as_numpy(text.dictionary_encode().indices), first & agrees)
            is_filled = as_numpy(pc.not_equal(text, ""))
            winners[pick.column] = self._earliest(self._best(first & agrees, is_filled, spellings, is_mixed_case))
            self._taken += [(pick.field, text, winners[pick.column])] if pick.field else []
            may_vote &= agrees | (~is_real & (pick is not group[0]))
        return winners

    def _echoes(self, pick: Pick, text: pa.Array) -> Bools:
        """Where a row has its two names the other way round, one of them must not win both columns."""
        for field, its_text, won in self._taken:
            if pick.field and (field.swaps_with == pick.field.name or pick.field.swaps_with == field.name):
                own, its = pc.utf8_lower(trim(text)), pc.utf8_lower(trim(its_text))
                return as_numpy(pc.and_not(pc.equal(own, its.take(won[self._owners])), pc.equal(own, its)))
        return np.zeros(len(text), bool)

    def _forms(self, pick: Pick, text: pa.Array) -> tuple[Ints, Ints]:
        """The number of each cell's standard form, or -1 if it has no value; and that form's length."""
        if pick.field:
            forms = standardised(pa.record_batch([text], [pick.column]), [pick.field], self._day_first)[pick.field.name]
        else:
            text = trim(text)
            forms = pc.if_else(pc.or_(could_be_placeholders(text), pc.equal(text, "")), None, pc.utf8_lower(text))
        numbers = as_numpy(forms.dictionary_encode().indices.fill_null(-1)).astype(np.int64)
        return numbers, as_numpy(pc.utf8_length(forms).fill_null(0))

    def _by_rule(self, pick: Pick, text: pa.Array) -> list[Rank]:
        if pick.rule == "longest":
            return [as_numpy(pc.utf8_length(trim(text)))]
        if pick.rule in ("first", "last"):
            return [np.arange(len(text)) * (1 if pick.rule == "last" else -1)]
        if pick.rule == "from":
            wanted = pc.utf8_lower(pa.array(pick.sources))
            return [-as_numpy(pc.index_in(pc.utf8_lower(self._rows[pick.by]), wanted).fill_null(len(wanted)))]
        return [self._moments(pick.by)] if pick.rule == "latest" else []

    def _moments(self, column: str) -> Ints:
        if column not in self._dates:
            text = trim(as_text(self._rows[column]).fill_null(""))
            latest_year = self._latest_years.get(column, USUAL_LATEST_YEAR)
            moments = parse_moments(text, day_first=self._day_first.get(column, False), latest_year=latest_year)
            self._dates[column] = np.where(moments.fits, moments.micros, _LOWEST)
        return self._dates[column]

    def _votes(self, numbers: Ints, voters: Bools) -> Ints:
        """For each voter, how many of its entity's voters have its number."""
        votes = np.zeros(len(numbers), np.int64)
        _, kinds, counts = np.unique((self._owners << 32 | numbers)[voters], return_inverse=True, return_counts=True)
        votes[voters] = counts[kinds]
        return votes

    def _best(self, running: Bools, *ranks: Rank) -> Bools:
        """Each rank settles the ties of those before it."""
        for rank in ranks:
            scores = np.where(running, rank.astype(np.int64), _LOWEST)
            running = running & (scores == np.maximum.reduceat(scores, self._starts)[self._owners])
        return running

    def _earliest(self, running: Bools) -> Ints:
        places: Ints = np.minimum.reduceat(np.where(running, np.arange(len(running)), len(running)), self._starts)
        return places
