import functools
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc
import pydantic

from assay.documents import MistakeError, Model, Text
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
_DIRECTIONS = {"ascending": "ASC", "descending": "DESC"}


class Aggregate(Model):
    function: Literal["count", "sum", "mean", "min", "max", "first", "last", "concatenate", "list"]
    column: str | None = None
    into: str | None = None
    separator: Text = ", "
    sort: Literal["ascending", "descending"] | None = None
    skip_empty: bool = True

    @property
    def name(self) -> str:
        return self.into or "_".join(filter(None, [self.column, self.function]))

    def type(self, cells: pa.DataType) -> pa.DataType:
        if self.function in ("min", "max", "first", "last"):
            return cells
        if self.function == "count":
            return pa.int64()
        is_exact = pa.types.is_integer(cells) or pa.types.is_decimal128(cells)
        if self.function in ("concatenate", "list") or not (is_exact or pa.types.is_floating(cells)):
            return pa.string()
        is_exact_sum = is_exact and self.function == "sum"
        return pa.decimal128(_SUM_DIGITS, getattr(cells, "scale", 0)) if is_exact_sum else pa.float64()

    @property
    def needs_values(self) -> bool:
        return self.function in ("sum", "mean", "min", "max") or bool(self.sort)

    def typing(self, rows: Flow, column: str) -> Typing | None:
        """None where the cells' values do not matter."""
        if not self.needs_values:
            return None
        typing = settled_typing(rows, column)
        if self.function in ("sum", "mean") and typing.type not in ("integer", "decimal", "empty"):
            raise AssayError(f"The column {column!r} does not hold numbers. Convert it first, with to-number.")
        return typing

    def inputs(self, batch: pa.RecordBatch, column: str, typing: Typing | None, count: int) -> list[pa.Array]:
        """The cell; whether it counts; and its value, if that matters."""
        cells = batch[column]
        shown = as_text(cells) if self.function in ("concatenate", "list") else carried([column])(batch)[0]
        if typing is None:
            return [shown, filled_text(cells).is_valid()]
        read = convert(cells, typing)
        if not self.sort and read.unreadable.any():
            raise AssayError(
                f"Some cells of {column!r} do not fit its type, {typing.type}, so the {self.function} would leave them "
                "out. Convert the column first, with to-number or to-date, which set such rows aside."
            )
        values = read.values
        if pa.types.is_decimal(values.type):
            values = values.cast(pa.decimal128(_SUM_DIGITS, values.type.scale))
            largest = pc.max(pc.abs(values)).as_py() or 0
            if self.function in ("sum", "mean") and largest * count >= 10 ** (_SUM_DIGITS - values.type.scale):
                raise AssayError(f"A sum of {column!r} could pass the limit of {_SUM_DIGITS} digits. Round it first.")
        return [shown, (filled_text(cells) if self.sort else values).is_valid(), values]

    def sql(self, pick: str, kind: pa.DataType, typing: Typing | None, *, of_partial: bool) -> str:
        """Over the rows, or over what `partial` has made of them."""
        cell, _, value, weight = numbered(pick, 4)
        count = f"sum({weight})::BIGINT" if of_partial else self._count(pick)
        if self.function == "count":
            return count
        if not (typing and self.function in ("sum", "mean")):
            return self._of(cell, pick)
        if typing.type == "empty":
            return "NULL::VARCHAR"
        # The order makes runs agree.
        total = f"fsum({value} ORDER BY row)" if _is_float(kind, typing) else f"sum({value})"
        # Beyond 15 digits, a quotient of doubles shows only its rounding: 0.19999999999999998.
        text = f"{total}::VARCHAR" if self.function == "sum" else f"printf('%.15g', {total}::DOUBLE / {count})"
        return f"replace({text}, '.', ',')" if typing.decimal_comma else text

    def partial(self, pick: str, kind: pa.DataType, typing: Typing | None) -> str | None:
        """What stands for a group's rows in one stretch. None if no one row can, with the very same result."""
        cell, counts, value, weight = numbered(pick, 4)
        if self.function in ("concatenate", "list"):
            return None
        if self.function == "count":
            return f"{self._count(pick)} AS {weight}"
        if typing and self.function in ("sum", "mean"):
            if typing.type == "empty":
                return f"0 AS {weight}"
            return None if _is_float(kind, typing) else f"sum({value}) AS {value}, {self._count(pick)} AS {weight}"
        picked = (f"{self._of(name, pick)} AS {name}" for name in ([cell, value] if typing else [cell]))
        return ", ".join([*picked, f"bool_or({counts}) AS {counts}"])

    def _count(self, pick: str) -> str:
        return f"count(*) FILTER ({pick}1)" if self.skip_empty or self.function != "count" else "count(*)"

    def _of(self, cell: str, pick: str) -> str:
        _, counts, value = (f"t.{name}" for name in numbered(pick, 3))
        wanted = f"FILTER ({counts})" if self.skip_empty else ""
        order = f"ORDER BY {value} {_DIRECTIONS[self.sort]} NULLS LAST, t.row" if self.sort else "ORDER BY t.row"
        return {
            "min": f"first({cell} ORDER BY {value}, t.row) FILTER ({counts})",
            "max": f"first({cell} ORDER BY {value} DESC, t.row) FILTER ({counts})",
            "first": f"first({cell} {order}) {wanted}",
            "last": f"last({cell} {order}) {wanted}",
            "concatenate": f"string_agg(coalesce({cell}, ''), {quote_text(self.separator)} {order}) {wanted}",
            "list": f"coalesce(to_json(list({cell} {order}) {wanted})::VARCHAR, '[]')",
        }[self.function]


def _is_float(kind: pa.DataType, typing: Typing) -> bool:
    return bool(pa.types.is_floating(arrow_type(typing) if kind == pa.string() else kind))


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
        rows, keys = wiring.input, wiring.input.columns(self.by or [])
        fields, work = [rows.schema.field(key) for key in keys], []
        for aggregate in self.aggregates:
            if aggregate.column is None and aggregate.function != "count":
                raise MistakeError(f"The {aggregate.function} needs a `column`.", "aggregates")
            if aggregate.sort and aggregate.function not in ("first", "last", "concatenate", "list"):
                raise MistakeError(f"The {aggregate.function} takes no `sort`.", "aggregates")
            column = rows.column(aggregate.column or rows.names[0])
            fields.append(pa.field(aggregate.name, aggregate.type(rows.schema.field(column).type)))
            work.append((aggregate if aggregate.column else aggregate.model_copy(update={"skip_empty": False}), column))
        schema = pa.schema(fields)
        if unique_names(schema.names) != schema.names:
            raise MistakeError("Two columns would have the same name. Give one another, with `into`.", "aggregates")

        rows.to_count += [column for aggregate, column in work if aggregate.needs_values]

        def produce() -> Table:
            picks, grouped, count, asked = {"k": carried(keys)}, numbered("k", len(keys)), rows.table().rows, []
            for at, (aggregate, column) in enumerate(work):
                typing = aggregate.typing(rows, column)
                picks[f"a{at}_"] = functools.partial(aggregate.inputs, column=column, typing=typing, count=count)
                asked.append((aggregate, (f"a{at}_", rows.schema.field(column).type, typing)))
            table, rest = staged(rows, **picks), f"FROM t GROUP BY ({', '.join(grouped)})"
            partials = [sql for aggregate, how in asked if (sql := aggregate.partial(*how))]
            if shrinks := table.is_spread and len(partials) == len(asked):
                sql = f"SELECT {', '.join([*grouped, *partials])}, min(t.row) AS row {rest}"
                table = rows.engine.query(sql, {"t": []}, t=table)
            selected = [*grouped, *(aggregate.sql(*how, of_partial=shrinks) for aggregate, how in asked)]
            split = {"t": grouped} if keys else {}
            return restored(in_order(rows.engine, selected, rest, ["min(row)"], split, t=table), schema)

        groups = rows.then(schema, wiring.blamed(produce))
        for aggregate, column in work:
            made = rows.made_of([] if aggregate.function == "count" else [column])
            groups.lineage[aggregate.name] = made.of_type(schema.field(aggregate.name).type)
        return {MAIN: groups}
