"""How tables stand, from their history. No users' data is read."""

import statistics
from collections import defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

import sqlalchemy as sa

from assay.errors import AssayError
from assay.workspace.area import Area, as_model, named
from assay.workspace.arguments import check_argument
from assay.workspace.declaring import LARGEST_PAGE, PAGE
from assay.workspace.runs.operations import RunOperations
from assay.workspace.store.schema.runs import runs
from assay.workspace.store.schema.tables import history, sources, standings, table_rules, table_runs
from assay.workspace.tables.model import (
    Entry,
    FailingRule,
    Snapshot,
    Standing,
    Standings,
    TableOrder,
    TablePart,
    TableRef,
    TableState,
    Verdict,
)
from assay.workspace.tables.verdicts import verdicts_of

_TREND, _FAILING_TABLES = 12, 8
_PLACE = history.c["source", "table", "part"]
_SNAPSHOTS = sa.select(*(column for column in history.c if column.name != "result"))
_IS_CHECK = history.c.kind == "check"
IS_PROFILE = history.c.kind == "profile"
_IS_SCORED = _IS_CHECK & history.c.score.is_not(None)
_IS_RULES_ONLY = _IS_CHECK & history.c.score.is_(None)


class _Latest(NamedTuple):
    """A row of `standings`, whose fields are quicker to read so."""

    source: str
    table: str
    part: str
    last: int
    scored: int
    rules_only: int
    score: float | None


class StandingOperations(Area):
    def table_standings(
        self, source: str | None = None, search: str = "", order: TableOrder = "score", start: int = 0, size: int = PAGE
    ) -> Standings:
        check_argument("limit", size)
        check_argument("after", start)
        # A history outlasts its source, but is then left out.
        wanted = standings.c.source.in_(sa.select(sources.c.name) if source is None else [source])
        with self.database.read() as connection:
            tables = _latest(connection, wanted)
        for word in search.casefold().split():
            tables = [each for each in tables if word in f"{each.source}.{each.table}.{each.part}".casefold()]
        tables.sort(key=_ORDERS[order])
        failing = self._failing_rules(tables)
        at_fault = [each for each in tables if failing.get(each.last)][:_FAILING_TABLES]
        scores = [each.score for each in tables if each.score is not None]
        failed = (
            sa.select(*table_runs.c["source", "table"]).filter_by(kind="check").join(runs).filter_by(status="failed")
        )
        failed = failed if source is None else failed.where(table_runs.c.source == source)
        unread = self._all(TableRef, failed.order_by(table_runs.c.run.desc()).limit(_FAILING_TABLES))
        with self.database.read() as connection:
            return Standings(
                len(tables),
                statistics.fmean(scores) if scores else None,
                sum(map(len, failing.values())),
                [_standing(connection, each, failing.get(each.last, [])) for each in tables[start : start + size]],
                [_standing(connection, each, failing[each.last]) for each in at_fault],
                unread,
            )

    def analysed_tables(self, source: str) -> list[str]:
        with self.database.read() as connection:
            return sorted(connection.scalars(sa.select(standings.c.table).filter_by(source=source).distinct()))

    def standings_of(self, source: str, tables: list[str]) -> list[Standing]:
        if len(tables) > LARGEST_PAGE:
            raise AssayError(f"Name at most {LARGEST_PAGE:,} tables at a time.")
        with self.database.read() as connection:
            found = _latest(connection, (standings.c.source == source) & standings.c.table.in_(tables))
        found.sort(key=_by_name)
        failing = self._failing_rules(found)
        with self.database.read() as connection:
            return [_standing(connection, each, failing.get(each.last, [])) for each in found]

    def _failing_rules(self, tables: list[_Latest]) -> dict[int, list[FailingRule]]:
        """By each table's last entry."""
        gists = verdicts_of(self.database, [id for each in tables for id in (each.scored, each.rules_only) if id])
        return {each.last: gists[id].failing for each in tables if (id := _judged(gists, each.scored, each.rules_only))}

    def table_state(self, source: str, table: str, part: str | None = None, run: int | None = None) -> TableState:
        check_argument("id", run)
        with self.database.read() as connection:
            named(connection, sources, source)
            seen = _SNAPSHOTS.filter_by(source=source, table=table).where(history.c.run <= run if run else sa.true())
            last_run = seen.with_only_columns(history.c.run).order_by(history.c.id.desc()).limit(1).correlate(None)
            in_last = seen.with_only_columns(history.c.part).where(history.c.run == last_run.scalar_subquery())
            parts = [each for each in dict.fromkeys(connection.scalars(in_last.order_by(history.c.id))) if each]
            part = part or next(iter(parts), None)
            newest = seen.filter_by(part=part).order_by(history.c.id.desc()).limit(1)
            rows = (connection.execute(newest.where(kind)).first() for kind in (IS_PROFILE, _IS_SCORED, _IS_RULES_ONLY))
            profile, scored, rules_only = (as_model(Snapshot, row) if row else None for row in rows)
            rules = stored_rules(connection, source, table, part)
            latest = sa.select(table_runs.c.kind, table_runs.c.run).filter_by(source=source, table=table)
            ids = dict(connection.execute(latest).all())
        checks = {each.id: each for each in (scored, rules_only) if each}
        judged = checks.get(_judged(verdicts_of(self.database, checks), *checks) or 0)
        runs = {kind: RunOperations(self.database, self.caller).get_run(id) for kind, id in ids.items()}
        return TableState(part, parts, profile, scored, judged, rules, runs.get("check"), runs.get("keys"))

    def table_timeline(
        self, source: str, table: str, part: str | None = None, before: int | None = None, limit: int = PAGE
    ) -> list[Entry]:
        own = _SNAPSHOTS.filter_by(source=source, table=table, part=part)
        runs = own.with_only_columns(history.c.run).where(history.c.run < before if before else sa.true()).distinct()
        latest = runs.order_by(history.c.run.desc()).limit(limit).correlate(None)
        snapshots = self._all(Snapshot, own.where(history.c.run.in_(latest)).order_by(history.c.run.desc()))
        gists = verdicts_of(self.database, [each.id for each in snapshots if each.kind == "check"])
        by_run: dict[int, dict[str, Snapshot]] = defaultdict(dict)
        for each in snapshots:
            by_run[each.run][each.kind] = each
        entries = []
        for run, kinds in by_run.items():
            profile, check, one = kinds.get("profile"), kinds.get("check"), next(iter(kinds.values()))
            score, verdict = (check.score, gists.get(check.id)) if check else (None, None)
            entries.append(
                Entry(run, one.time, one.rows, one.is_sample, score, profile.id if profile else None, verdict)
            )
        return entries

    def run_tables(self, id: int) -> list[TablePart]:
        with self.database.read() as connection:
            rows = connection.execute(sa.select(*_PLACE).filter_by(run=id).order_by(history.c.id))
            return list(dict.fromkeys(TablePart(*row) for row in rows))


def stored_rules(connection: sa.Connection, source: str, table: str, part: str | None) -> str:
    return connection.scalar(sa.select(table_rules.c.text).filter_by(source=source, table=table, part=part or "")) or ""


def _latest(connection: sa.Connection, wanted: sa.ColumnElement[bool]) -> list[_Latest]:
    return list(map(_Latest._make, connection.execute(standings.select().where(wanted)).all()))


def _judged(gists: Mapping[int, Verdict], *snapshots: int | None) -> int | None:
    return max((id for id in snapshots if id and id in gists and gists[id].rules), default=None)


def _by_name(table: _Latest) -> tuple[str, ...]:
    return table.table.casefold(), table.part, table.source


_ORDERS: dict[str, Any] = {
    "score": lambda table: (table.score is None, table.score or 0, _by_name(table)),
    "name": _by_name,
    "recent": lambda table: -table.last,
}
_SEEN = sa.select(history.c.time, history.c.rows).filter_by(id=sa.bindparam("id"))


def _standing(connection: sa.Connection, table: _Latest, failing: list[FailingRule]) -> Standing:
    time, rows = connection.execute(_SEEN, {"id": table.last}).one()
    part = table.part or None
    scores = sa.select(history.c.score).filter_by(source=table.source, table=table.table, part=part)
    trend = connection.scalars(scores.where(_IS_SCORED).order_by(history.c.id.desc()).limit(_TREND))
    return Standing(table.source, table.table, part, time, rows, list(trend)[::-1], failing)
