"""Rules that compare a row's key with other rows."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, Self

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import model_validator

from assay.documents import DocumentModel, MistakeError, Text
from assay.engine import BATCH_ROWS, Engine, Table, join_split, possible_repeats
from assay.engine.binder import attempt
from assay.quality.rules.base import Names, RowRule, listing
from assay.quality.rules.parents import shown_source
from assay.quality.rules.scope import Scope, scale_of, settled, source
from assay.quality.rules.views import ColumnView, Views
from assay.sources import formats
from assay.values.types import Kind, Typing, ValueType


class Unique(RowRule):
    KIND = "unique"
    unique: Names
    """A key of one or more columns. Every row of a repeated key fails."""
    match_nulls: bool = False
    """Whether missing parts of a key equal each other, as in GROUP BY. By default such a key is not tested."""

    def label(self) -> str:
        return f"{' + '.join(self.unique)} is unique"

    def failing(self, scope: Scope) -> str:
        views, inner = scope.views, Scope(scope.views)
        inner.as_stored, inner.is_strict = scope.as_stored, scope.is_strict
        # Timestamps differ just where their texts do, and a database cannot make those.
        kinds = {
            name: inner.kind(name) if inner.stored_type(name) == "timestamp" else inner.key_kind(name)
            for name in self.unique
        }
        parts = [_key_view(inner, name, kinds[name]) for name in self.unique]
        keys = [_as_text(inner, part) if part.unreadable_cells else part for part in parts]
        values = [key.value for key in keys]
        scope.name_columns(inner.columns)
        if scope.joins:
            return scope.joins.repeats(values, scope.applies, match_nulls=self.match_nulls).value
        rows, names = views.scan([*keys, *scope.read_views]), list(dict.fromkeys(key.name for key in keys))
        if rows.rows > BATCH_ROWS:
            if _is_rising(views.engine, rows.select(names)):
                return "false"
            rows = possible_repeats(views.engine, rows, names)
        if not rows.rows:
            return "false"
        sql = f"""SELECT row FROM {source(scope.read_views, scope.width)}
            WHERE {scope.applies} AND {"true" if self.match_nulls else _are_filled(values)}
            QUALIFY count(*) OVER (PARTITION BY {", ".join(values)}) > 1"""
        return scope.is_among(attempt(views.engine, sql, {"t": names}, t=rows))


def _is_rising(engine: Engine, key: Table) -> bool:
    """Tables often come in the order of their key, which proves it unique at little cost."""
    return _joined_ends(engine.gather(key, _ends, _joined_ends)) is not None


def _ends(keys: pa.RecordBatch) -> pa.RecordBatch | None:
    """Gives the first key and the last, which may be the same one; or None unless the keys rise."""
    if any(part.null_count for part in keys.columns) or not _all_before(keys[:-1], keys[1:]):
        return None
    return keys.take(sorted({0, len(keys) - 1}))


def _joined_ends(parts: Iterable[pa.RecordBatch | None]) -> pa.RecordBatch | None:
    ends = None
    for part in parts:
        if part is None:
            return None
        ends = _ends(pa.concat_batches([ends, part]) if ends else part)
        if ends is None:
            return None
    return ends


def _all_before(first: pa.RecordBatch, second: pa.RecordBatch) -> bool:
    is_before = pc.less(first.columns[-1], second.columns[-1])
    for ours, theirs in zip(first.columns[-2::-1], second.columns[-2::-1], strict=True):
        is_before = pc.or_(pc.less(ours, theirs), pc.and_(pc.equal(ours, theirs), is_before))
    return bool(pc.all(is_before, min_count=0).as_py())


class Parent(DocumentModel):
    source: Text | None = None
    """A file, from the rules file's folder, or a database URL. Default: the sources that are checked."""
    table: Text | None = None
    """Which of the source's tables. With no source either, a table refers to itself."""
    column: Names


class _Pairing(NamedTuple):
    """A key and the parent's key, as SQL of the same types, with the views that each reads."""

    keys: list[str]
    views: Sequence[ColumnView]
    parent: Views
    parent_keys: list[str]
    parent_views: Sequence[ColumnView]


class Lookup(DocumentModel):
    column: Names
    references: Parent
    """Where each value, or each combination of values, must occur."""

    @model_validator(mode="after")
    def _pairs_up(self) -> Self:
        if len(self.column) != len(self.references.column):
            raise MistakeError("Both sides must name as many columns, in the same order.", "references")
        return self

    def answers(self, name: str, scope: Scope) -> ColumnView:
        """Gives a column that says for each row whether its key is filled and occurs in the parent."""
        pairing = self._paired(scope, as_stored=False)
        if pairing and scope.joins:
            return scope.joins.occurs(pairing.keys, pairing.parent, pairing.parent_keys)
        found = _looked_up(scope.views, pairing, "IN", lambda test: f"SELECT row, {test} AS answer FROM t")
        return ColumnView(
            name, Typing("boolean"), scope.views.engine.sort(found, ["row"]).select(["answer"]).rename([name])
        )

    def _paired(self, scope: Scope, *, as_stored: bool) -> _Pairing | None:
        """Gives None while rules are only validated."""
        scope.name_columns(self.column)
        if not scope.parent_of:
            return None
        to = self.references
        own, parent = Scope(scope.views), Scope(scope.parent_of(to.source, to.table, to.column))
        own.as_stored = parent.as_stored = as_stored
        pairs = [_comparable(own, parent, *names) for names in zip(self.column, to.column, strict=True)]
        ours, theirs, casts = zip(*pairs, strict=True)
        keys, parent_keys = ([v.value + cast for v, cast in zip(side, casts, strict=True)] for side in (ours, theirs))
        return _Pairing(keys, ours, parent.views, parent_keys, theirs)


class References(Lookup, RowRule):
    KIND = "references"

    def label(self) -> str:
        parent = self.references
        place = parent.table or (shown_source(parent.source) if parent.source else "the same table")
        return f"{listing(self.column)} occurs as {listing(parent.column)} in {place}"

    def failing(self, scope: Scope) -> str:
        pairing = self._paired(scope, as_stored=scope.as_stored)
        if pairing and scope.joins:
            occurs = scope.joins.occurs(pairing.keys, pairing.parent, pairing.parent_keys)
            return f"{_are_filled(pairing.keys)} AND NOT {occurs.value}"
        return scope.is_among(_looked_up(scope.views, pairing, "NOT IN", "SELECT row FROM t WHERE {}".format))


def _looked_up(views: Views, pairing: _Pairing | None, operator: str, select: Callable[[str], str]) -> Table:
    """`select` writes a query around the test of a row's key."""
    if not pairing:
        return attempt(views.engine, select("false"), {"t": []}, t=views.scan([]))
    keys, ours, parent, parent_keys, theirs = pairing
    known = f"SELECT {', '.join(parent_keys)} FROM parent WHERE {_are_filled(parent_keys)}"
    sql = select(f"{_are_filled(keys)} AND ({', '.join(keys)}) {operator} ({known})")
    split = join_split({"t": [v.name for v in ours], "parent": [v.name for v in theirs]}, parent.table)
    return attempt(views.engine, sql, split, t=views.scan(ours), parent=parent.scan(theirs))


def _comparable(scope: Scope, parent: Scope, name: str, parent_name: str) -> tuple[ColumnView, ColumnView, str]:
    """Gives both columns, and the cast that gives them one type. If either is typed, the other is read as that type."""
    kind = scope.key_kind(name) if parent.key_kind(parent_name) == "text" else parent.key_kind(parent_name)
    if scope.as_stored and {_number_type(scope, name), _number_type(parent, parent_name)} == {"integer", "decimal"}:
        kind = "number"  # To a database, too, 1 is 1.00.
    ours, theirs = _key_view(scope, name, kind), _key_view(parent, parent_name, kind)
    if "text" in (ours.typing.type, theirs.typing.type):
        return scope.view(name, "text"), parent.view(parent_name, "text"), ""
    typings = ours.typing, theirs.typing
    readings = {(each.day_first, each.decimal_comma, each.latest_year, each.ambiguity) for each in typings}
    if len(readings) > 1:  # the same guess on both sides does no harm
        settled(ours)
        settled(theirs)
    cast = _cast_to_one_type(ours, theirs, kind)
    if ours.unreadable_cells or theirs.unreadable_cells:
        return _as_text(scope, ours, cast), _as_text(parent, theirs, cast), ""
    return ours, theirs, cast


def _number_type(scope: Scope, name: str) -> ValueType | None:
    """Gives the type that the source stores. A format without types, such as CSV, has that of the cells."""
    views, column = scope.views, scope.views.resolve(name)
    if formats.named(views.loaded.log.reading.format).is_grid:
        return views.typing(column).type
    return scope.stored_type(column)


def _cast_to_one_type(ours: ColumnView, theirs: ColumnView, kind: Kind) -> str:
    types = ours.type, theirs.type
    if ours.type == theirs.type:
        return ""
    if kind != "number":
        has_nanoseconds = pa.timestamp("ns") in types and not any(map(pa.types.is_date, types))
        return "::TIMESTAMP_NS" if has_nanoseconds else "::TIMESTAMP"
    if any(map(pa.types.is_floating, types)):
        return "::DOUBLE"
    return f"::DECIMAL(38, {max(scale_of(ours), scale_of(theirs))})"


def _key_view(scope: Scope, name: str, kind: Kind) -> ColumnView:
    """Reads a key as text where its typed values would round different keys into one."""
    view = scope.view(name, kind)
    is_rounded = view.typing.type == "integer" and pa.types.is_floating(view.type)
    return scope.view(name, "text") if is_rounded or view.typing.nanoseconds == "cut" else view


def _as_text(scope: Scope, view: ColumnView, cast: str = "") -> ColumnView:
    """A cell that does not fit the type, as `A17` among numbers, is still a key: it is compared as text."""
    text = scope.view(view.column, "text")
    sql = f"CASE WHEN {view.unreadable} THEN {text.value} ELSE {view.value}{cast}::VARCHAR END"
    return scope.views.computed(view.column, sql, [view, text])


def _are_filled(keys: list[str]) -> str:
    return " AND ".join(f"{key} IS NOT NULL" for key in keys)
