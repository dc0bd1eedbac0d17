"""How tables stand, from their history and their rules' latest results. No users' data is read."""

import itertools
import statistics
from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

import sqlalchemy as sa

from assay.errors import AssayError
from assay.workspace.area import Area, named
from assay.workspace.arguments import check_argument
from assay.workspace.declarations import LARGEST_PAGE, PAGE
from assay.workspace.runs.operations import RunOperations
from assay.workspace.store.schema.runs import runs
from assay.workspace.store.schema.tables import history, rule_results, sources, table_runs, tables
from assay.workspace.tables.catalog import id_of, is_table, is_within, whole
from assay.workspace.tables.history import SCORE_METHOD, SNAPSHOTS, as_snapshot
from assay.workspace.tables.model import (
    MALFORMED_ROWS,
    FailingRule,
    Standing,
    Standings,
    TableOrder,
    TablePart,
    TableRef,
    TableState,
)
from assay.workspace.tables.rule_results import IS_FAILING

_SCORES_IN_A_TREND = 12
_TABLES_AT_FAULT = 8
"""How many tables are named as failing, and as unread."""
_IS_LISTED = tables.c.last.is_not(None)
_IS_PROFILE = history.c.kind == "profile"
_IS_SCORED = (history.c.kind == "check") & SCORE_METHOD.is_not(None)
_IS_RULES_ONLY = (history.c.kind == "check") & SCORE_METHOD.is_(None)


class _Listed(NamedTuple):
    """A row of `tables`. Searching and sorting thousands of them is quicker in this form than in SQLAlchemy's."""

    id: int
    source: str
    name: str
    part: str
    last: int
    score: float | None


class StandingOperations(Area):
    def table_standings(
        self, source: str | None = None, search: str = "", order: TableOrder = "score", start: int = 0, size: int = PAGE
    ) -> Standings:
        check_argument("limit", size)
        check_argument("after", start)
        # A history outlasts its source, but is then left out.
        wanted = tables.c.source.in_(sa.select(sources.c.name) if source is None else [source])
        with self.database.read() as connection:
            listed = _listed(connection, wanted)
            for word in search.casefold().split():
                listed = [each for each in listed if word in f"{each.source}.{each.name}.{each.part}".casefold()]
            listed.sort(key=_ORDERS[order])
            failing = _failing_rules(connection, wanted)
            at_fault = [each for each in listed if each.id in failing]
            scores = [each.score for each in listed if each.score is not None]
            return Standings(
                count=len(listed),
                mean_score=statistics.fmean(scores) if scores else None,
                failing_rules=sum(len(failing[each.id]) for each in at_fault),
                tables=[_standing(connection, each, failing) for each in listed[start : start + size]],
                failing_tables=[_standing(connection, each, failing) for each in at_fault[:_TABLES_AT_FAULT]],
                unread=_unread(connection, wanted),
            )

    def analysed_tables(self, source: str) -> list[str]:
        query = sa.select(tables.c.name).filter_by(source=source).where(_IS_LISTED).distinct()
        with self.database.read() as connection:
            return sorted(connection.scalars(query))

    def standings_of(self, source: str, tables: list[str]) -> list[Standing]:
        if len(tables) > LARGEST_PAGE:
            raise AssayError(f"Name at most {LARGEST_PAGE:,} tables at a time.")
        wanted = _named(source, tables)
        with self.database.read() as connection:
            listed, failing = _listed(connection, wanted), _failing_rules(connection, wanted)
            return [_standing(connection, each, failing) for each in sorted(listed, key=_by_name)]

    def table_state(self, source: str, table: str, part: str | None = None, run: int | None = None) -> TableState:
        check_argument("id", run)
        ref = TableRef(source, table)
        with self.database.read() as connection:
            named(connection, sources, source)
            parts = _parts(connection, ref, run)
            this = TablePart(source, table, part or next(iter(parts), None))
            newest = SNAPSHOTS.where(history.c.table == id_of(this)).order_by(history.c.id.desc()).limit(1)
            if run:
                newest = newest.where(history.c.run <= run)
            profile, scored, rules_only = (
                connection.execute(newest.where(kind)).first() for kind in (_IS_PROFILE, _IS_SCORED, _IS_RULES_ONLY)
            )
            rules = connection.scalar(sa.select(tables.c.rules).where(is_table(this)))
            latest = connection.execute(
                sa.select(*table_runs.c["kind", "run"]).filter_by(table=id_of(whole(ref)))
            ).all()
        with_rules = [each for each in (scored, rules_only) if each and each.verdict["rules"]]
        latest_runs = {kind: RunOperations(self.database, self.caller).get_run(id) for kind, id in latest}
        return TableState(
            part=this.part,
            parts=parts,
            profile=as_snapshot(profile),
            check=as_snapshot(scored),
            judged=as_snapshot(max(with_rules, key=lambda each: each.id, default=None)),
            rules=rules or "",
            analysis=latest_runs.get("check"),
            keys=latest_runs.get("keys"),
        )


def _named(source: str, names: list[str]) -> sa.ColumnElement[bool]:
    return (tables.c.source == source) & tables.c.name.in_(names)


def _listed(connection: sa.Connection, wanted: sa.ColumnElement[bool]) -> list[_Listed]:
    return list(map(_Listed._make, connection.execute(sa.select(*tables.c[_Listed._fields]).where(wanted, _IS_LISTED))))


def _parts(connection: sa.Connection, ref: TableRef, run: int | None) -> list[str]:
    """Lists the tables that a file holds, or those of them that one run saw."""
    is_seen = sa.exists().where(history.c.table == tables.c.id, history.c.run == run) if run else _IS_LISTED
    query = sa.select(tables.c.part).where(is_within(ref), tables.c.part != "", is_seen)
    return list(connection.scalars(query.order_by(tables.c.id)))


def _failing_rules(connection: sa.Connection, wanted: sa.ColumnElement[bool]) -> dict[int, list[FailingRule]]:
    """Returns the failing rules of each table that has some, by its id."""
    query = (
        sa.select(*rule_results.c["table", "name", "failed", "checked"])
        .join_from(rule_results, tables)
        .where(wanted, IS_FAILING)
    )
    failing: dict[int, list[FailingRule]] = defaultdict(list)
    for table, name, failed, checked in connection.execute(query.order_by(rule_results.c.id)):
        is_listed = name == MALFORMED_ROWS and any(each.name == name for each in failing[table])
        if not is_listed:  # Several rules files may have met the same malformed rows.
            failing[table].append(FailingRule(name, failed, checked))
    return dict(failing)


def _unread(connection: sa.Connection, wanted: sa.ColumnElement[bool]) -> list[TableRef]:
    query = sa.select(tables.c.source, tables.c.name).select_from(tables.join(table_runs).join(runs))
    query = query.where(wanted, table_runs.c.kind == "check", runs.c.status == "failed")
    return [TableRef(*row) for row in connection.execute(query.order_by(runs.c.id.desc()).limit(_TABLES_AT_FAULT))]


def _by_name(table: _Listed) -> tuple[str, ...]:
    return table.name.casefold(), table.part, table.source


_ORDERS: dict[str, Callable[[_Listed], Any]] = {
    "score": lambda table: (table.score is None, table.score or 0, _by_name(table)),
    "name": _by_name,
    "recent": lambda table: -table.last,
}
_SEEN = sa.select(history.c.time, history.c.rows).filter_by(id=sa.bindparam("id"))
_TREND = (
    sa.select(history.c.score, SCORE_METHOD.label("method"))
    .where(history.c.table == sa.bindparam("id"), _IS_SCORED)
    .order_by(history.c.id.desc())
    .limit(_SCORES_IN_A_TREND)
)


def _standing(connection: sa.Connection, table: _Listed, failing: dict[int, list[FailingRule]]) -> Standing:
    time, rows = connection.execute(_SEEN, {"id": table.last}).one()
    checks = connection.execute(_TREND, {"id": table.id}).all()
    alike = list(itertools.takewhile(lambda each: each.score is not None and each.method == checks[0].method, checks))
    return Standing(
        table.source,
        table.name,
        table.part or None,
        time,
        rows,
        trend=[each.score for each in reversed(alike)],
        failing=failing.get(table.id, []),
        has_new_method=0 < len(alike) < len(checks) and checks[len(alike)].method != checks[0].method,
    )
