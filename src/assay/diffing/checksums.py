"""Has databases find where two tables differ, so that few rows travel.

Rows are dealt into buckets by their key, and each database adds up a checksum of the rows of each bucket. Only the
buckets whose sums differ are fetched, and then compared as any two tables are. So a checksum may safely tell equal
rows apart, as it does where two databases print a float in different ways. It must only never take different rows for
equal: no two rows get the same text here, and of that text MD5 gives 60 bits.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from assay.diffing.both_databases import BothDatabases
from assay.diffing.keys import ROWS_TO_SEARCH, Searched, choose_key
from assay.diffing.model import DiffOptions
from assay.diffing.paired_columns import PairedColumns
from assay.diffing.sides import Sides
from assay.profiling.secret_settings import may_name_settings
from assay.quality.shown_values import ROWS_FOR_MASKS
from assay.sources import Found, Loaded, ReadContext, load
from assay.sources.columns import plain_fields
from assay.sources.databases.catalog import CatalogColumn, schema_of
from assay.sources.databases.dialect import CHECKSUM
from assay.sources.databases.reader import DatabaseReader, RefusedError
from assay.sources.databases.source_table import DatabaseTable
from assay.sources.model import ReadLog, Sample

FEWEST_ROWS = 50_000
"""Smaller tables are fetched whole, which is quicker than the queries that would spare it."""
_BUCKETS = (251, 1_021, 4_093, 16_381, 65_521)
"""These are primes, so that ids which go in steps still fill all buckets."""
_ROWS_PER_BUCKET = 400
_BUCKETS_IN_ONE_DATABASE = (*_BUCKETS, 262_139)
_ROWS_PER_BUCKET_IN_ONE_DATABASE = 25
"""No sums travel there, so the buckets can be smaller."""
_MOST_BUCKETS_FETCHED = 30_000


def sift(both: BothDatabases, context: ReadContext, options: DiffOptions, *, is_alone: bool) -> Sides | None:
    """Gives None if the tables must be fetched whole: where a database has no checksums, or most buckets differ."""
    if not all(map(_is_flat, both.sources)) or not all(CHECKSUM in each.dialect.spellings for each in both.readers):
        return None
    names = [schema_of(source.table.columns).names for source in both.sources]
    columns = PairedColumns.of(names, options, is_alone=is_alone)
    try:
        with both.readers[0].isolated(), both.readers[1].isolated():
            return _Sifting(both, columns, context).sifted(options.key) if columns.names else None
    except RefusedError:
        return None


def _family(column: CatalogColumn) -> str:
    """Within a family, cells that print alike are equal. Between two they need not be, as bytes and their digits."""
    kind = (column.for_analysis or column).type
    if pa.types.is_string(kind):
        return "exact" if column.mark else "text"
    if pa.types.is_integer(kind) or pa.types.is_decimal(kind) or pa.types.is_boolean(kind):
        return "exact"
    return "moment" if pa.types.is_temporal(kind) else str(kind)


def _is_flat(source: DatabaseTable) -> bool:
    schema = schema_of(source.table.columns)
    return bool(plain_fields(schema).names == schema.names)


@dataclass
class _Side:
    found: Found
    source: DatabaseTable
    reader: DatabaseReader[Any]

    def __post_init__(self) -> None:
        self.dialect = self.reader.dialect
        self.columns = {column.name: column for column in self.source.table.columns}
        self.log = ReadLog()
        self.source.describe(self.log)
        self.rows = f"{self.source.table.sql} WHERE {self.source.where}"
        """What follows FROM in a query over its rows."""

    def load(self, source: DatabaseTable) -> Loaded:
        return load(replace(self.found, read=source), source.context)

    def checksum(self, texts: Sequence[str]) -> str:
        return self.dialect.spell(CHECKSUM, self._joined(texts))

    def _joined(self, texts: Sequence[str]) -> str:
        """Joins by halves, since a chain as long as a wide table would overrun MySQL's stack."""
        if len(texts) == 1:
            return texts[0]
        half = len(texts) // 2
        return self.dialect.spell("concatenation", self._joined(texts[:half]), self._joined(texts[half:]))

    def field(self, name: str, other: CatalogColumn, *, is_alike: bool) -> list[str]:
        """Writes a cell as texts that show where it ends, and whether it is null."""
        column, dialect = self.columns[name], self.dialect
        printed = text = dialect.spell("a value as text", (column.for_analysis or column).sql)
        if _family(column) == "text":
            text = self._joined([dialect.spell("a value as text", dialect.spell("length", text)), "':'", text])
        elif not is_alike:
            text = self._in_common_spelling(text, column.type, other.type)
        # Both tests are needed: MySQL prints too long a cell as null, and to PostgreSQL a row of nulls is null.
        return [f"CASE WHEN {dialect.quote(name)} IS NULL AND {printed} IS NULL THEN 'null' ELSE {text} END", "','"]

    def _in_common_spelling(self, text: str, *types: pa.DataType) -> str:
        """Evens out how databases print booleans, the zone UTC and the zeros at the end of a fraction."""
        spell = self.dialect.spell
        if pa.types.is_boolean(types[0]):
            return f"CASE {text} WHEN 'true' THEN '1' WHEN 'false' THEN '0' END"
        if pa.types.is_timestamp(types[0]) and types[0].tz:
            text = spell("replace", spell("replace", text, "'+00'", "''"), "'Z'", "''")
        if any(pa.types.is_decimal(kind) or pa.types.is_timestamp(kind) for kind in types):
            is_fraction = f"{text} LIKE '%.%' AND lower({text}) NOT LIKE '%e%'"
            return f"CASE WHEN {is_fraction} THEN {spell('a fraction without its last zeros', text)} ELSE {text} END"
        return text


class _Sifting:
    def __init__(self, both: BothDatabases, columns: PairedColumns, context: ReadContext) -> None:
        self._both, self._columns, self._context = both, columns, context
        self._sides = list(map(_Side, both.tables, both.sources, both.readers))
        self._fetched = 0

    def sifted(self, given_key: Sequence[str]) -> Sides | None:
        left, right = (side.columns for side in self._sides)
        if any(_family(left[own]) != _family(right[other]) for own, other in self._columns.names.items()):
            return None
        self._context.progress(f"Summing {self._sides[0].found.name}", 0, None)
        counts = [int(rows[0][0]) for rows in self._ask([f"SELECT count(*) FROM {side.rows}" for side in self._sides])]
        if min(counts) < FEWEST_ROWS or 2 * min(counts) < max(counts):
            return None
        logs = [side.log for side in self._sides]
        if not (key := choose_key(given_key, self._columns, logs, map(self._searched, (0, 1), counts), self._context)):
            return None
        sizes, each = (
            (_BUCKETS_IN_ONE_DATABASE, _ROWS_PER_BUCKET_IN_ONE_DATABASE)
            if self._both.is_one
            else (_BUCKETS, _ROWS_PER_BUCKET)
        )
        size = next((size for size in sizes if size * each >= max(counts)), sizes[-1])
        identities = [self._identity(at, key.names) for at in (0, 1)]
        buckets = [f"COALESCE(abs({identity} % {size}), 0)" for identity in identities]
        most = min(size // 2, _MOST_BUCKETS_FETCHED)
        wanted = self._uneven(buckets, most)
        if len(wanted) <= most:
            wanted |= self._with_odd_keys(key.names, identities, buckets, most)
        if len(wanted) > most:
            return None
        if wanted:  # Masks and patterns need some rows that do not differ.
            wanted |= set(range(ROWS_FOR_MASKS * size // max(counts) + 1))
        listed = ", ".join(map(str, sorted(wanted)))
        sides = self._load([f"{bucket} IN ({listed})" if wanted else "1 = 0" for bucket in buckets])
        return Sides(sides, counts, self._fetched, self._columns, key)

    def _fields(self, at: int, names: Sequence[str]) -> list[str]:
        left, right = self._sides
        fields = []
        for name in names:
            pair = left.columns[name], right.columns[self._columns.names[name]]
            is_alike = type(left.dialect) is type(right.dialect) and pair[0].declared == pair[1].declared
            fields += self._sides[at].field(pair[at].name, pair[1 - at], is_alike=is_alike)
        return fields

    def _own_names(self, at: int, names: Sequence[str]) -> list[str]:
        return [self._columns.names[name] if at else name for name in names]

    def _identity(self, at: int, key: Sequence[str]) -> str:
        """Gives an integer that is the same for rows of one key or, without a key, for equal rows."""
        side = self._sides[at]
        types = (
            each.columns[name].type for place, each in enumerate(self._sides) for name in self._own_names(place, key)
        )
        if len(key) == 1 and all(map(pa.types.is_signed_integer, types)):
            return side.dialect.quote(self._own_names(at, key)[0])
        return side.checksum(self._fields(at, key or list(self._columns.names)))

    def _uneven(self, buckets: Sequence[str], most: int) -> set[int]:
        """Gives the buckets whose rows differ. In one database it stops once they are more than `most`."""
        sums = []
        for at, (side, bucket) in enumerate(zip(self._sides, buckets, strict=True)):
            # MySQL gives null for a text that outgrows a packet. Each side then has a checksum of its own.
            checksum = f"COALESCE({side.checksum(self._fields(at, list(self._columns.names)))}, {at + 1})"
            sums.append(
                f"SELECT {bucket} AS bucket, count(*) AS n, sum({checksum}) AS total FROM {side.rows} GROUP BY 1"
            )
        if self._both.is_one:
            both = f"SELECT * FROM ({sums[0]}) l UNION ALL SELECT bucket, -n, -total FROM ({sums[1]}) r"
            query = f"SELECT bucket FROM ({both}) sums GROUP BY 1 HAVING sum(n) <> 0 OR sum(total) <> 0"
            side = self._sides[0]
            return {int(bucket) for (bucket,) in side.reader.rows(side.dialect.limited(query, most + 1))}
        as_text = (side.dialect.spell("a value as text", "total") for side in self._sides)
        queries = [f"SELECT bucket, n, {total} FROM ({own}) sums" for total, own in zip(as_text, sums, strict=True)]
        left, right = ({tuple(map(int, row)) for row in rows} for rows in self._ask(queries))
        return {bucket for bucket, *_ in left ^ right}

    def _with_odd_keys(
        self, key: Sequence[str], identities: Sequence[str], buckets: Sequence[str], most: int
    ) -> set[int]:
        """Gives the buckets in which a key is repeated or null, which the report tells even if both sides agree."""
        queries: list[str | None] = []
        for at, side in enumerate(self._sides):
            names, declared = self._own_names(at, key), side.log.declared()
            is_null = " OR ".join(f"{side.dialect.quote(name)} IS NULL" for name in names)
            is_sound = declared.is_enforced and set(names) in map(set, declared.keys)
            query = f"""SELECT DISTINCT min({buckets[at]}) FROM {side.rows} GROUP BY {identities[at]}
                HAVING count(*) > 1 OR count(CASE WHEN {is_null} THEN 1 END) > 0"""
            queries.append(None if is_sound or not key else side.dialect.limited(query, most + 1))
        return {int(bucket) for rows in self._ask(queries) for (bucket,) in rows}

    def _searched(self, at: int, rows: int) -> Searched:
        side = self._sides[at]

        def repeats(key: list[str]) -> int:
            identity = self._identity(at, [self._columns.by_own_name[at][name] for name in key])
            distinct = f"SELECT DISTINCT {identity} AS known FROM {side.rows}"
            return rows - int(side.reader.rows(f"SELECT count(*) FROM ({distinct}) identities")[0][0])

        options = replace(side.source.context.options, sample=Sample("sequential", ROWS_TO_SEARCH))
        first = side.load(replace(side.source, context=replace(side.source.context, options=options)))
        self._fetched += first.table.rows
        return Searched(first, rows, repeats)

    def _load(self, conditions: Sequence[str]) -> list[Loaded]:
        def picked(at: int) -> Loaded:
            side, compared = self._sides[at], self._columns.by_own_name[at]
            needed = [name for name in side.columns if name in compared or may_name_settings(name)]
            return side.load(side.source.with_columns(needed).with_rows(conditions[at]))

        sides = self._both.each(picked)
        self._fetched += sum(side.table.rows for side in sides)
        return sides

    def _ask(self, queries: Sequence[str | None]) -> list[list[tuple[Any, ...]]]:
        return self._both.each(lambda at: self._sides[at].reader.rows(query) if (query := queries[at]) else [])
