from dataclasses import dataclass
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc
import pydantic

from assay.documents import DocumentModel, MistakeError, Text
from assay.engine import Table, quote_text
from assay.errors import AssayError
from assay.jobs.flow import Flow
from assay.jobs.notation import settled_typing
from assay.jobs.relational import carried, in_order, numbered, restored, staged
from assay.jobs.step import MAIN, Names, Outlets, Step
from assay.jobs.wiring import Wiring
from assay.sources.names import unique_names
from assay.values.conversion import arrow_type, convert, filled_text
from assay.values.counted import as_text
from assay.values.types import Typing

_SUM_DIGITS = 38
"""The precision of the widest decimal in SQL."""
_DIRECTIONS = {"ascending": "ASC", "descending": "DESC"}


class Aggregate(DocumentModel):
    function: Literal["count", "sum", "mean", "min", "max", "first", "last", "concatenate", "list"]
    column: str | None = None
    into: str | None = None
    separator: Text = ", "
    sort: Literal["ascending", "descending"] | None = None
    skip_empty: bool = True

    @property
    def name(self) -> str:
        return self.into or "_".join(filter(None, [self.column, self.function]))

    @property
    def adds(self) -> bool:
        return self.function in ("sum", "mean")

    @property
    def collects(self) -> bool:
        return self.function in ("concatenate", "list")

    @property
    def needs_values(self) -> bool:
        """Whether the cells must be read as typed values, to add or to order them."""
        return self.adds or self.function in ("min", "max") or bool(self.sort)

    def result_type(self, cells: pa.DataType) -> pa.DataType:
        if self.function in ("min", "max", "first", "last"):
            return cells
        if self.function == "count":
            return pa.int64()
        is_exact = pa.types.is_integer(cells) or pa.types.is_decimal128(cells)
        if self.collects or not (is_exact or pa.types.is_floating(cells)):
            return pa.string()
        if is_exact and self.function == "sum":
            return pa.decimal128(_SUM_DIGITS, getattr(cells, "scale", 0))
        return pa.float64()


@dataclass(frozen=True)
class _AggregateSql:
    """The SQL of one aggregate. It reads the columns that `inputs` stages, whose names start with `prefix`."""

    aggregate: Aggregate
    column: str
    prefix: str
    typing: Typing | None
    """How the cells are read, or None if their values do not matter."""
    is_float: bool
    row_count: int

    @classmethod
    def of(cls, aggregate: Aggregate, column: str, prefix: str, rows: Flow) -> "_AggregateSql":
        typing = settled_typing(rows, column) if aggregate.needs_values else None
        kind = rows.type_of(column)
        if typing and aggregate.adds:
            if typing.type not in ("integer", "decimal", "empty"):
                raise AssayError(f"The column {column!r} does not hold numbers. Convert it first, with to-number.")
            if kind == pa.string() and typing.type != "empty":
                kind = arrow_type(typing)
        return cls(aggregate, column, prefix, typing, pa.types.is_floating(kind), rows.table().rows)

    def inputs(self, batch: pa.RecordBatch) -> list[pa.Array]:
        """Returns the cell, whether it is filled, and its typed value if that is needed."""
        aggregate, column = self.aggregate, self.column
        cells = batch[column]
        shown = as_text(cells) if aggregate.collects else carried([column])(batch)[0]
        if self.typing is None:
            return [shown, filled_text(cells).is_valid()]
        read = convert(cells, self.typing)
        if not aggregate.sort and read.unreadable.any():
            raise AssayError(
                f"Some cells of {column!r} do not fit its type, {self.typing.type}, so the {aggregate.function} would "
                "leave them out. Convert the column first, with to-number or to-date, which set such rows aside."
            )
        values = read.values
        if pa.types.is_decimal(values.type):
            values = values.cast(pa.decimal128(_SUM_DIGITS, values.type.scale))
            largest = pc.max(pc.abs(values)).as_py() or 0
            if aggregate.adds and largest * self.row_count >= 10 ** (_SUM_DIGITS - values.type.scale):
                raise AssayError(f"A sum of {column!r} could pass the limit of {_SUM_DIGITS} digits. Round it first.")
        return [shown, (filled_text(cells) if aggregate.sort else values).is_valid(), values]

    def final(self, *, of_partial: bool) -> str:
        """Returns the SQL of the result, over the staged rows or over the rows that `partial` made of them."""
        cell, _, value, weight = numbered(self.prefix, 4)
        function = self.aggregate.function
        count = f"sum({weight})::BIGINT" if of_partial else self._count()
        if function == "count":
            return count
        if not (self.typing and self.aggregate.adds):
            return self._chosen(cell)
        if self.typing.type == "empty":
            return "NULL::VARCHAR"
        # Floats are added in row order, so that every run rounds alike.
        total = f"fsum({value} ORDER BY row)" if self.is_float else f"sum({value})"
        # Beyond 15 digits, a quotient of doubles shows only its rounding: 0.19999999999999998.
        text = f"{total}::VARCHAR" if function == "sum" else f"printf('%.15g', {total}::DOUBLE / {count})"
        return f"replace({text}, '.', ',')" if self.typing.decimal_comma else text

    def partial(self) -> str | None:
        """Returns SQL that shrinks a group to one row in each partition, or None if that would change the result."""
        cell, is_filled, value, weight = numbered(self.prefix, 4)
        if self.aggregate.collects:
            return None
        if self.aggregate.function == "count":
            return f"{self._count()} AS {weight}"
        if self.typing and self.aggregate.adds:
            if self.typing.type == "empty":
                return f"0 AS {weight}"
            return None if self.is_float else f"sum({value}) AS {value}, {self._count()} AS {weight}"
        chosen = [f"{self._chosen(name)} AS {name}" for name in ([cell, value] if self.typing else [cell])]
        return ", ".join([*chosen, f"bool_or({is_filled}) AS {is_filled}"])

    def _count(self) -> str:
        _, is_filled = numbered(self.prefix, 2)
        counts_rows = self.aggregate.function == "count" and not (self.aggregate.column and self.aggregate.skip_empty)
        return "count(*)" if counts_rows else f"count(*) FILTER ({is_filled})"

    def _chosen(self, cell: str) -> str:
        """Returns the SQL of the functions that choose or collect cells."""
        aggregate = self.aggregate
        _, is_filled, value = numbered(f"t.{self.prefix}", 3)
        wanted = f"FILTER ({is_filled})" if aggregate.skip_empty else ""
        order = "ORDER BY t.row"
        if aggregate.sort:
            order = f"ORDER BY {value} {_DIRECTIONS[aggregate.sort]} NULLS LAST, t.row"
        return {
            "min": f"first({cell} ORDER BY {value}, t.row) FILTER ({is_filled})",
            "max": f"first({cell} ORDER BY {value} DESC, t.row) FILTER ({is_filled})",
            "first": f"first({cell} {order}) {wanted}",
            "last": f"last({cell} {order}) {wanted}",
            "concatenate": f"string_agg(coalesce({cell}, ''), {quote_text(aggregate.separator)} {order}) {wanted}",
            "list": f"coalesce(to_json(list({cell} {order}) {wanted})::VARCHAR, '[]')",
        }[aggregate.function]


class GroupStep(Step):
    """Gives one row for each group of rows, in the order in which the groups first appear. Text is read as the profile
    reads it. Sums are exact, but for those of floats; a sum or mean of text is text, with the same decimal mark."""

    by: Names | None = None
    """The columns that are equal within a group. Without it, all rows are one group."""
    aggregates: list[Aggregate] = pydantic.Field(min_length=1)
    """Each has a `function` (count, sum, mean, min, max, first, last, concatenate, or list for a JSON array) and a
    `column`; a count without one counts rows. Each may have `into` (by default, such as `price_sum`), `separator` (a
    comma and a space), `sort` (ascending or descending, in place of row order) and `skip_empty` (true)."""

    def build(self, wiring: Wiring) -> Outlets:
        rows = wiring.input
        keys = wiring.input.columns(self.by or [])
        fields = [rows.schema.field(key) for key in keys]
        work = []
        for aggregate in self.aggregates:
            if aggregate.column is None and aggregate.function != "count":
                raise MistakeError(f"The {aggregate.function} needs a `column`.", "aggregates")
            if aggregate.sort and aggregate.function not in ("first", "last", "concatenate", "list"):
                raise MistakeError(f"The {aggregate.function} takes no `sort`.", "aggregates")
            column = rows.column(aggregate.column or rows.names[0])
            fields.append(pa.field(aggregate.name, aggregate.result_type(rows.type_of(column))))
            work.append((aggregate, column))
        schema = pa.schema(fields)
        if unique_names(schema.names) != schema.names:
            raise MistakeError("Two columns would have the same name. Give one another, with `into`.", "aggregates")

        rows.to_count += [column for aggregate, column in work if aggregate.needs_values]

        def produce() -> Table:
            parts = [
                _AggregateSql.of(aggregate, column, f"a{at}_", rows) for at, (aggregate, column) in enumerate(work)
            ]
            table = staged(rows, k=carried(keys), **{part.prefix: part.inputs for part in parts})
            grouped = numbered("k", len(keys))
            rest = f"FROM t GROUP BY ({', '.join(grouped)})"
            # A cluster shuffles fewer rows if each partition is aggregated first.
            partials = [sql for part in parts if (sql := part.partial())]
            shrinks = table.is_spread and len(partials) == len(parts)
            if shrinks:
                sql = f"SELECT {', '.join([*grouped, *partials])}, min(t.row) AS row {rest}"
                table = rows.engine.query(sql, {"t": []}, t=table)
            selected = [*grouped, *(part.final(of_partial=shrinks) for part in parts)]
            split = {"t": grouped} if keys else {}
            return restored(in_order(rows.engine, selected, rest, ["min(row)"], split, t=table), schema)

        groups = rows.then(schema, wiring.blamed(produce))
        for aggregate, column in work:
            made = rows.made_of([] if aggregate.function == "count" else [column])
            groups.lineage[aggregate.name] = made.of_type(schema.field(aggregate.name).type)
        return {MAIN: groups}
