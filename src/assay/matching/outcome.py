"""A match from start to end, and the tables that it gives: all rows, golden records, and pairs to review."""

import functools
from collections.abc import Collection, Sequence
from dataclasses import replace

import pyarrow as pa

from assay.engine import Table
from assay.errors import AssayError, unknown_name
from assay.matching.columns import Unused
from assay.matching.golden import Survivorship, golden_records
from assay.matching.model import Field, Model
from assay.matching.records import column_for
from assay.matching.run import date_orders, match_tables
from assay.matching.uniting import ENTITY_ID, SOURCE_TABLE, United, unite
from assay.profiling.model import ProfileOptions
from assay.profiling.table import study_columns
from assay.sources import Loaded, ReadContext
from assay.sources.names import unique_names
from assay.values.counted import as_text

_REVIEW = pa.schema(
    [("probability", pa.float64()), ("merged", pa.bool_()), ("row_a", pa.int64()), ("row_b", pa.int64())]
)


class Outcome:
    def __init__(
        self, tables: Sequence[Loaded], context: ReadContext, model: Model | None, ignore: Collection[str]
    ) -> None:
        self.tables, self.context, self.engine = tables, context, context.engine
        self.has_model = model is not None or sum(each.table.rows for each in tables) > 1
        """Otherwise there was nothing to learn from, and a model with no weights stands in."""
        names = [name for each in tables for name in each.table.names]
        if not self.has_model:
            model = Model(fields=[Field(name="any", role="text", columns=names)], buckets=[])
        # The result of an earlier match is no evidence, unless the model says so.
        if not any(column_for(field, [ENTITY_ID]) for field in (model.fields if model else ())):
            ignore = [*ignore, *(name for name in names if name.casefold() == ENTITY_ID)]
        self._ignored = {name.casefold() for name in ignore}
        # A table with no rows has no say in what is learnt.
        filled = [each for each in tables if each.table.rows] or tables[:1]
        unmet = {name.casefold() for name in names} - {name.casefold() for each in filled for name in each.table.names}
        matched = match_tables(filled, context, model, [name for name in ignore if name.casefold() not in unmet])
        self.prepared, self.scorer, self.entities = matched.prepared, matched.prepared.scorer, matched.entities
        self.fields = self.scorer.model.fields if self.has_model else []
        self.as_given = unite(self.engine, tables, [], [{}] * len(tables))

    def column_for(self, field: Field, loaded: Loaded) -> str | None:
        return column_for(field, [name for name in loaded.table.names if name.casefold() not in self._ignored])

    @property
    def unused(self) -> list[Unused]:
        """Every column that no field reads."""
        reasons = {(each.table, each.column): each.reason for each in self.prepared.unused}
        unused = []
        for loaded in self.tables if self.has_model else ():
            read = {self.column_for(field, loaded) for field in self.fields}
            for name in (name for name in loaded.table.names if name not in read):
                reason = reasons.get((loaded.name, name), "the model does not read it")
                reason = "it is from an earlier match" if name.casefold() == ENTITY_ID else reason
                unused.append(Unused(loaded.name, name, reason))
        return unused

    @functools.cached_property
    def lined_up(self) -> United:
        """One column for each field, however the tables name it."""
        if len(self.tables) == 1:
            return self.as_given
        orders = [date_orders(each, self.fields, self.context) for each in self.tables]
        return unite(self.engine, self.tables, self.fields, orders)

    def rows(self, united: United) -> Table:
        return self.engine.beside([self.entities.members.select(["entity"]).rename([ENTITY_ID]), united.table])

    def golden(self) -> Table:
        united, source = self.lined_up, SOURCE_TABLE if len(self.tables) > 1 else None
        rules = Survivorship.of(self.scorer.model, united.columns, source)
        self._check_sources({name for pick in rules.picks for name in pick.sources})
        if dates := {pick.by for pick in rules.picks if pick.rule == "latest"}:
            united, rules = self._with_dates_read(rules, dates)
        return golden_records(self.engine, self.rows(united), ENTITY_ID, rules).select([ENTITY_ID, *united.columns])

    def _check_sources(self, names: Collection[str]) -> None:
        known = [each.name for each in self.tables]
        for name in sorted(names):
            if name.lower() not in map(str.lower, known):
                raise unknown_name("source", name, known, where="this match, which the model's survivorship needs")

    def _with_dates_read(self, rules: Survivorship, deciding: Collection[str]) -> tuple[United, Survivorship]:
        """The dates that decide which value is the latest must be readable beyond doubt."""
        orders, latest_years = [], dict[str, int]()
        for loaded, places in zip(self.tables, self.lined_up.places, strict=True):
            orders.append(own := date_orders(loaded, self.fields, self.context))
            names = [name for name, column in places.items() if column in deciding]
            for name, study in zip(names, study_columns(loaded, self.context, ProfileOptions(), names), strict=True):
                if study.typing.type not in ("date", "timestamp", "empty"):
                    raise AssayError(f"`latest by` needs a column of dates, and {name!r} in {loaded.name} is not one.")
                if study.typing.ambiguity:
                    raise AssayError(f"Cannot tell which {name!r} is the latest. {study.typing.ambiguity}")
                own[name], year = study.typing.day_first, study.typing.latest_year
                latest_years[places[name]] = min(year, latest_years.get(places[name], year))
        united = unite(self.engine, self.tables, self.fields, orders)
        pairs = zip(orders, united.places, strict=True)
        day_first = {places[name]: True for own, places in pairs for name, order in own.items() if order}
        return united, replace(rules, day_first=day_first, latest_years={**rules.latest_years, **latest_years})

    def doubts(self) -> Table:
        """With `doubt`, which is zero where a pair lies right on the threshold."""
        sql = f"SELECT *, round(abs(odds - {self.scorer.bar}), 4) AS doubt FROM t"
        return self.engine.query(sql, {"t": []}, t=self.entities.doubts)

    def review(self) -> Table:
        rows, engine, doubts = self.rows(self.lined_up), self.engine, self.doubts()
        places = [f"c{place}" for place in range(len(rows.names))]
        ends = engine.chain([doubts.select([end]).rename(["row"]) for end in ("left", "right")])
        marks = engine.query("SELECT DISTINCT row FROM t", {"t": ["row"]}, t=ends)
        cells = engine.rows_at(rows.rename(places).numbered(), marks)
        text = pa.schema([("row", pa.int64()), *((name, pa.string()) for name in places)])
        cells = cells.derive(text, lambda batch, _: pa.record_batch([batch[0], *map(as_text, batch.columns[1:])], text))
        pairs = engine.query("SELECT *, round(1 / (1 + pow(2, -odds)), 3) AS probability FROM t", {"t": []}, t=doubts)
        for end in ("left", "right"):
            added = ", ".join(f"{name} AS {end}_{name}" for name in places)
            sql = f'SELECT p.*, {added} FROM p JOIN c ON "{end}" = row'
            pairs = engine.query(sql, {"p": [end], "c": ["row"]}, p=pairs, c=cells)
        paired = [f"{end}_{name}" for name in places for end in ("left", "right")]
        ordered = engine.sort(pairs, ["doubt", "left", "right"])
        return ordered.select(["probability", "merged", "left", "right", *paired]).rename(
            review_schema(rows.names).names
        )


def review_schema(columns: Sequence[str]) -> pa.Schema:
    names = unique_names([*_REVIEW.names, *(f"{name}_{end}" for name in columns for end in "ab")])
    return pa.schema([*_REVIEW, *((name, pa.string()) for name in names[len(_REVIEW) :])])
