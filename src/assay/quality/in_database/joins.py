"""The rules that compare a row's key with other rows, as joins."""

import itertools
from collections.abc import Sequence

import pyarrow as pa

from assay.quality.in_database.held_table import NotInDatabaseError
from assay.quality.in_database.views import DatabaseViews
from assay.quality.rules.views import ColumnView, Views
from assay.sources.databases.terms import SqlTerm

_ANY_VALUE = {"text": "''", "boolean": "false", "date": "'2000-01-01'", "timestamp": "'2000-01-01'"}
_join_numbers = itertools.count()


class DatabaseJoins:
    """Joins each row to the one group of rows that has its key. There is one for each rule."""

    def __init__(self, views: DatabaseViews) -> None:
        self._views = views
        self.clauses: list[str] = []
        """What must follow the table in a query that reads the answers."""

    def repeats(self, keys: Sequence[str], among: str, *, match_nulls: bool) -> ColumnView:
        views = self._views
        if match_nulls:  # Databases join quickly only by plain equality.
            fillers = [_ANY_VALUE.get(views.translate(key).kind, "0") for key in keys]
            filled = [f"coalesce({key}, {filler})" for key, filler in zip(keys, fillers, strict=True)]
            keys = [*filled, *(f"CASE WHEN {key} IS NULL THEN 1 ELSE 0 END" for key in keys)]
        terms = [views.translate(key) for key in keys]
        return self._joined(terms, terms, views.held.rows(where=views.translate(among).sql), " HAVING count(*) > 1")

    def occurs(self, keys: Sequence[str], parent: Views, parent_keys: Sequence[str]) -> ColumnView:
        assert isinstance(parent, DatabaseViews)
        ours, theirs = [self._views.translate(key) for key in keys], [parent.translate(key) for key in parent_keys]
        if any(map(parent.held.has_doubts, theirs)):
            raise NotInDatabaseError(f"{parent.held.name} has keys that the database compares in another way")
        return self._joined(ours, theirs, parent.held.rows())

    def _joined(self, ours: Sequence[SqlTerm], theirs: Sequence[SqlTerm], rows: str, having: str = "") -> ColumnView:
        name = f"assay_join_{next(_join_numbers)}"
        own, other = (list(map(self._views.held.key, side)) for side in (ours, theirs))
        cells = "".join(f"{key} AS {name}_{at}, " for at, key in enumerate(other))
        groups = f"SELECT {cells}1 AS {name}_found FROM {rows} GROUP BY {', '.join(other)}{having}"
        tests = (f"{key} = {name}_{at}" for at, key in enumerate(own))
        self.clauses.append(f"LEFT JOIN ({groups}) {name} ON {' AND '.join(tests)}")
        doubts = tuple(doubt for term in ours for doubt in term.doubts)
        # ClickHouse gives 0, and not null, for a row without a match.
        return self._views.named("found", SqlTerm(f"(coalesce({name}_found, 0) = 1)", pa.bool_(), doubts))
