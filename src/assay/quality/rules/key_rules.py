"""Rules that compare a row's key with other rows."""

from typing import Self

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import model_validator

from assay.documents import MistakeError, Model, Text
from assay.engine import BATCH_ROWS, Table, quote_name
from assay.engine.binding import attempt
from assay.engine.needs import Kind
from assay.engine.ties import Ties
from assay.quality.rules.base import Names, RowRule, listing
from assay.quality.rules.parents import shown_source
from assay.quality.rules.scope import Scope, scale_of, settled, source
from assay.quality.rules.views import View
from assay.values.types import Typing


class Unique(RowRule):
    KIND = "unique"
    unique: Names
    """A key of one or more columns. Every row of a repeated key fails."""

    def label(self) -> str:
        return f"{' + '.join(self.unique)} is unique"

    def failing(self, scope: Scope) -> str:
        views, inner = scope.views, Scope(scope.views)
        parts = [_key_view(inner, name, inner.kind(name)) for name in self.unique]
        keys = [_key(inner, part, as_text=part.unreadable_cells > 0) for part in parts]
        rows = views.scan([*inner.read_views, *scope.read_views])
        if rows.rows > BATCH_ROWS:
            key = rows.select(list(dict.fromkeys(part.name for part in parts)))
            tied = () if _is_rising(key) else Ties(views.engine, key).rows(rows, tied=True)
            rows = views.engine.store(rows.schema, tied)
        scope.name_columns(inner.columns)
        if not rows.rows:
            return "false"
        repeated = attempt(
            views.engine,
            f"SELECT row FROM {source(scope.read_views, scope.width)} WHERE {scope.applies} AND {_are_filled(keys)} "
            f"QUALIFY count(*) OVER (PARTITION BY {', '.join(keys)}) > 1",
            t=rows,
        )
        return f"row IN (FROM {scope.add_table(repeated)})" if repeated.rows else "false"


def _is_rising(key: Table) -> bool:
    """Tables often come in the order of their key, which proves it unique at little cost."""
    last = None
    for batch in key.batches():
        if any(part.null_count for part in batch.columns):
            return False
        if last and not _all_before(last, batch[:1]):
            return False
        if not _all_before(batch[:-1], batch[1:]):
            return False
        last = batch[-1:]
    return True


def _all_before(first: pa.RecordBatch, second: pa.RecordBatch) -> bool:
    is_before = pc.less(first.columns[-1], second.columns[-1])
    for ours, theirs in zip(first.columns[-2::-1], second.columns[-2::-1], strict=True):
        is_before = pc.or_(pc.less(ours, theirs), pc.and_(pc.equal(ours, theirs), is_before))
    return bool(pc.all(is_before, min_count=0).as_py())


class Parent(Model):
    source: Text | None = None
    """A file, from the rules file's folder, or a database URL. Default: the sources that are checked."""
    table: Text | None = None
    """Which of the source's tables. With no source either, a table refers to itself."""
    column: Names


class Lookup(Model):
    column: Names
    references: Parent
    """Where each value, or each combination of values, must occur."""

    @model_validator(mode="after")
    def _pairs_up(self) -> Self:
        if len(self.column) != len(self.references.column):
            raise MistakeError("Both sides must name as many columns, in the same order.", "references")
        return self

    def answers(self, name: str, scope: Scope) -> View:
        """For each row, whether its key is filled and occurs."""
        views, inner = scope.views, Scope(scope.views, scope.parent_of)
        sql = f"SELECT {self._test(inner, 'IN')} AS {quote_name(name)} FROM t ORDER BY row"
        table = attempt(views.engine, sql, t=views.scan(inner.read_views), **inner.tables)
        scope.name_columns(inner.columns)
        return View(name, Typing("boolean"), table)

    def _test(self, scope: Scope, operator: str) -> str:
        scope.name_columns(self.column)
        if not scope.parent_of:
            return "false"
        parent = Scope(scope.parent_of(self.references.source, self.references.table))
        pairs = [_comparable(scope, parent, *names) for names in zip(self.column, self.references.column, strict=True)]
        keys, parent_keys = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
        table = scope.add_table(parent.views.scan(parent.read_views))
        known = f"SELECT {', '.join(parent_keys)} FROM {table} WHERE {_are_filled(parent_keys)}"
        return f"{_are_filled(keys)} AND ({', '.join(keys)}) {operator} ({known})"


class References(Lookup, RowRule):
    KIND = "references"

    def label(self) -> str:
        parent = self.references
        place = parent.table or (shown_source(parent.source) if parent.source else "the same table")
        return f"{listing(self.column)} occurs as {listing(parent.column)} in {place}"

    def failing(self, scope: Scope) -> str:
        return self._test(scope, "NOT IN")


def _comparable(scope: Scope, parent: Scope, name: str, parent_name: str) -> tuple[str, str]:
    """Both columns as one type. If either is typed, so is the other, as far as its cells allow."""
    kind = scope.kind(name) if parent.kind(parent_name) == "text" else parent.kind(parent_name)
    ours, theirs = _key_view(scope, name, kind), _key_view(parent, parent_name, kind)
    if "text" in (ours.typing.type, theirs.typing.type):
        return scope.view(name, "text").value, parent.view(parent_name, "text").value
    readings = {(view.typing.day_first, view.typing.decimal_comma, view.typing.ambiguity) for view in (ours, theirs)}
    if len(readings) > 1:  # the same guess on both sides does no harm
        settled(ours), settled(theirs)
    cast = ""
    if ours.type != theirs.type:
        is_exact = not pa.types.is_floating(ours.type) and not pa.types.is_floating(theirs.type)
        number = f"DECIMAL(38, {max(scale_of(ours), scale_of(theirs))})" if is_exact else "DOUBLE"
        cast = f"::{number}" if kind == "number" else "::TIMESTAMP"
    as_text = bool(ours.unreadable_cells or theirs.unreadable_cells)
    return _key(scope, ours, cast, as_text=as_text), _key(parent, theirs, cast, as_text=as_text)


def _key_view(scope: Scope, name: str, kind: Kind) -> View:
    view = scope.view(name, kind)
    is_rounded = view.typing.type == "integer" and pa.types.is_floating(view.type)
    return scope.view(name, "text") if is_rounded else view


def _key(scope: Scope, view: View, cast: str = "", *, as_text: bool) -> str:
    """A cell that does not fit the type, as `A17` among numbers, is still a key: it is compared as text."""
    if not as_text:
        return view.value + cast
    text = scope.view(view.column, "text").value
    return f"CASE WHEN {view.unreadable} THEN {text} ELSE {view.value}{cast}::VARCHAR END"


def _are_filled(keys: list[str]) -> str:
    return " AND ".join(f"{key} IS NOT NULL" for key in keys)
