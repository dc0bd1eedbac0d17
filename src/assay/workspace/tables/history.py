"""Each table's profiles, checks and metrics over time. Runs write them as they end."""

import dataclasses
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from assay.workspace.area import Area, as_model, named
from assay.workspace.declarations import PAGE
from assay.workspace.model import NotFoundError
from assay.workspace.store.database import clock
from assay.workspace.store.schema.tables import history, metrics, sources, tables
from assay.workspace.tables.catalog import as_part, id_of, is_table, is_within, locked_rows, rows_within
from assay.workspace.tables.entries import HistoryEntry
from assay.workspace.tables.model import (
    FailingRule,
    Measurement,
    Snapshot,
    TablePart,
    TableRef,
    TimelineEntry,
    Verdict,
)
from assay.workspace.tables.rule_results import keep_results

if TYPE_CHECKING:
    from assay.quality.baseline import BaselineTable

_STORED_METHOD = (
    sa.select(sa.cast(metrics.c.value, sa.Integer))
    .where(metrics.c.table == history.c.table, metrics.c.run == history.c.run)
    .where(metrics.c.column == "", metrics.c.name == "score_method")
    .correlate(history)
    .scalar_subquery()
)
SCORE_METHOD = sa.case(
    (history.c.score.is_not(None), sa.func.coalesce(_STORED_METHOD, 1)),
    ((history.c.kind == "check") & (history.c.rows == 0), _STORED_METHOD),
)
"""The method of a check that sought findings, and otherwise null. The first method did not record itself."""
SNAPSHOTS = sa.select(
    *history.c["id", "run", "time", "kind", "rows", "score", "is_sample", "verdict"],
    sa.func.nullif(tables.c.part, "").label("part"),
    SCORE_METHOD.label("score_method"),
).join_from(history, tables)
"""Selects the fields of `Snapshot`, and each check's verdict."""


def add_history(connection: sa.Connection, run: int, entries: Sequence[HistoryEntry]) -> None:
    """Stores what a run saw of its tables: the entries themselves, their metrics, and their rules' results."""
    if not entries:
        return
    rows = locked_rows(connection, (entry.table for entry in entries))
    ids = {table: row.id for table, row in rows.items()}
    shared = {"run": run, "time": clock(connection)}
    insert = history.insert().returning(history.c.id, sort_by_parameter_order=True)
    values = [{**shared, "table": ids[entry.table], **_columns_of(entry)} for entry in entries]
    added = list(zip(connection.scalars(insert, values).all(), entries, strict=True))

    _note_latest(connection, ids, added)
    _unlist_lost_parts(connection, rows, entries)
    _add_metrics(connection, ids, run, entries)
    for snapshot, entry in added:
        keep_results(connection, ids[entry.table], snapshot, entry)


def _columns_of(entry: HistoryEntry) -> dict[str, Any]:
    return {
        "kind": entry.kind,
        "rows": entry.rows,
        "score": entry.score,
        "is_sample": entry.is_sample,
        "verdict": entry.verdict and dataclasses.asdict(entry.verdict),
        "result": entry.result,
    }


_NOTE_LATEST = (
    tables.update()
    .filter_by(id=sa.bindparam("table"))
    .values(
        last=sa.bindparam("entry"),
        score=sa.case(
            (sa.bindparam("replaces_score", type_=sa.Boolean), sa.bindparam("new_score", type_=sa.Double)),
            else_=tables.c.score,
        ),
        baseline=sa.func.coalesce(sa.bindparam("new_baseline", type_=sa.BigInteger), tables.c.baseline),
    )
)


def _note_latest(
    connection: sa.Connection, ids: Mapping[TablePart, int], added: list[tuple[int, HistoryEntry]]
) -> None:
    changes = [
        {
            "table": ids[each.table],
            "entry": id,
            "replaces_score": each.replaces_score,
            "new_score": each.score,
            "new_baseline": id if each.is_baseline else None,
        }
        for id, each in added
    ]
    connection.execute(_NOTE_LATEST, changes)


def _unlist_lost_parts(
    connection: sa.Connection, rows: Mapping[TablePart, Any], entries: Sequence[HistoryEntry]
) -> None:
    """A sheet that has been renamed or removed leaves the lists. Its history and rules stay, in case it comes back."""
    present = {(each.table.source, each.table.table): each.parts for each in entries if each.parts is not None}
    for table, row in rows.items():
        parts = present.get((table.source, table.table))
        if row.last is not None and parts is not None and table.part not in parts:
            connection.execute(tables.update().filter_by(id=row.id).values(last=None))


def _add_metrics(
    connection: sa.Connection, ids: Mapping[TablePart, int], run: int, entries: Sequence[HistoryEntry]
) -> None:
    # A run's profile and check both count the rows, and a job may check one table twice. The later figure holds.
    values = {(ids[entry.table], *key): value for entry in entries for key, value in entry.metrics.items()}
    rows = [
        {"table": table, "run": run, "column": column, "name": name, "value": value}
        for (table, column, name), value in values.items()
    ]
    connection.execute(metrics.insert(), rows)


def baselines_of(connection: sa.Connection, refs: Sequence[TableRef]) -> dict[TablePart, "BaselineTable"]:
    """Returns what drift needs of the latest whole profile of each of these tables, or of their parts."""
    from assay.quality.baseline import BaselineTable

    query = sa.select(*tables.c["source", "name", "part", "baseline"]).where(tables.c.baseline.is_not(None))
    profile = sa.select(history.c.result).filter_by(id=sa.bindparam("id"))
    return {  # one at a time, since a whole profile is far larger than what is kept of it
        as_part(row): BaselineTable.model_validate(connection.scalar(profile, {"id": row.baseline}))
        for row in rows_within(connection, query, refs)
    }


def last_classes(connection: sa.Connection, table: TablePart) -> dict[str, str]:
    """Returns the data classes that the latest whole profile of the table found, by column."""
    baseline = sa.select(tables.c.baseline).where(is_table(table)).scalar_subquery()
    profile = connection.scalar(sa.select(history.c.result).where(history.c.id == baseline)) or {"columns": []}
    return {column["name"]: column["class"] for column in profile["columns"] if column["class"]}


def stored_entry(connection: sa.Connection, id: int) -> Any:
    """Returns an entry's `run`, `kind` and `result`, and its table's `source`, `name` and `part`."""
    query = sa.select(*history.c["run", "kind", "result"], *tables.c["source", "name", "part"])
    if not (entry := connection.execute(query.join_from(history, tables).where(history.c.id == id)).first()):
        raise NotFoundError(f"No table's history has an entry {id}.")
    return entry


class HistoryOperations(Area):
    def table_history(self, source: str, table: str, before: int | None = None, limit: int = PAGE) -> list[Snapshot]:
        query = SNAPSHOTS.where(is_within(TableRef(source, table))).order_by(history.c.id.desc()).limit(limit)
        if before is not None:
            return self._all(Snapshot, query.where(history.c.id < before))
        if not (snapshots := self._all(Snapshot, query)):  # a history outlasts its source, so that is looked up last
            with self.database.read() as connection:
                named(connection, sources, source)
        return snapshots

    def snapshot_result(self, id: int) -> dict[str, Any]:
        with self.database.read() as connection:
            result: dict[str, Any] = stored_entry(connection, id).result
        return result

    def table_timeline(
        self, source: str, table: str, part: str | None = None, before: int | None = None, limit: int = PAGE
    ) -> list[TimelineEntry]:
        own = history.c.table == id_of(TablePart(source, table, part))
        query = SNAPSHOTS.where(own, history.c.run.in_(_latest_runs(own, before, limit)))
        by_run: dict[int, dict[str, Any]] = defaultdict(dict)
        with self.database.read() as connection:
            for row in connection.execute(query.order_by(history.c.run.desc(), history.c.id)):
                by_run[row.run][row.kind] = row
        return [_timeline_entry(kinds.get("profile"), kinds.get("check")) for kinds in by_run.values()]

    def table_metrics(
        self,
        source: str,
        table: str,
        part: str | None = None,
        column: str = "",
        before: int | None = None,
        limit: int = PAGE,
    ) -> list[Measurement]:
        table_id = id_of(TablePart(source, table, part))
        own = history.c.table == table_id
        seen = sa.select(history.c.run, history.c.time, history.c.is_sample).distinct()
        seen = seen.where(own, history.c.run.in_(_latest_runs(own, before, limit)))
        with self.database.read() as connection:
            runs = {row.run: row for row in connection.execute(seen)}
            query = sa.select(*metrics.c["run", "name", "value"]).filter_by(table=table_id, column=column)
            figures = connection.execute(query.where(metrics.c.run.in_(runs)).order_by(metrics.c.run.desc(), "name"))
            return [Measurement(run, runs[run].time, runs[run].is_sample, name, value) for run, name, value in figures]

    def run_tables(self, id: int) -> list[TablePart]:
        query = sa.select(*tables.c["source", "name", "part"]).join_from(history, tables).where(history.c.run == id)
        with self.database.read() as connection:
            return list(dict.fromkeys(map(as_part, connection.execute(query.order_by(history.c.id)))))


def as_snapshot(row: Any) -> Snapshot | None:
    return as_model(Snapshot, row) if row else None


def _latest_runs(own: sa.ColumnElement[bool], before: int | None, limit: int) -> sa.Select[int]:
    query = sa.select(history.c.run).where(own).distinct().order_by(history.c.run.desc()).limit(limit).correlate(None)
    return query.where(history.c.run < before) if before else query


def _timeline_entry(profile: Any, check: Any) -> TimelineEntry:
    """Takes a run's rows of `SNAPSHOTS`, one of which may be None."""
    seen, verdict = check or profile, None
    if check:
        verdict = Verdict(**{**check.verdict, "failing": [FailingRule(**each) for each in check.verdict["failing"]]})
    profile_id = profile.id if profile else None
    return TimelineEntry(
        seen.run, seen.time, seen.rows, seen.is_sample, seen.score, profile_id, verdict, seen.score_method
    )
