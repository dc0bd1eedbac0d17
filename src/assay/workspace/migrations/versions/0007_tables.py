"""Gives each table one row, which all else refers to. Fills in rules' latest results and metrics from the history."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
JSON = sa.JSON(none_as_null=True)
AT_ONCE = 200
LONGEST_NAME = 250
MALFORMED_ROWS = "Malformed rows"
MAY_BE_SECRET = re.compile(r"(?i)pass(w|ph|c|\b)|pwd|secret|token|key|\bpin\b")
"""An earlier release did not mask every metric of a column of secrets."""

Rows = list[dict[str, Any]]


def upgrade() -> None:
    for name in ("verdicts", "standings"):  # they only summed up the history
        op.drop_table(name)
    replaced = ("history", "project_tables", "table_runs", "table_rules")
    for name in replaced:
        op.execute(f"CREATE TABLE old_{name} AS SELECT * FROM {name}")
        op.drop_table(name)
    made = _create_tables()
    _copy_tables()
    _copy_history(made)
    for name in replaced:
        op.drop_table(f"old_{name}")


def _create_tables() -> dict[str, sa.Table]:
    tables = op.create_table(
        "tables",
        _required("id", ID),
        _required("source", NAME),
        _required("name", NAME),
        _required("part", NAME),
        sa.Column("last", ID),
        sa.Column("score", sa.Double),
        sa.Column("baseline", ID),
        sa.Column("reading", JSON),
        sa.Column("rules", sa.Text),
        sa.PrimaryKeyConstraint("id", name="pk_tables"),
        sa.UniqueConstraint("source", "name", "part", name="uq_tables_source_name_part"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "project_tables",
        _part_of("project_tables", "project", NAME, "projects.name"),
        _part_of("project_tables", "table", ID, "tables.id"),
        sa.PrimaryKeyConstraint("project", "table", name="pk_project_tables"),
    )
    op.create_table(
        "table_runs",
        _part_of("table_runs", "table", ID, "tables.id"),
        _required("kind", NAME),
        _part_of("table_runs", "run", ID, "runs.id"),
        sa.PrimaryKeyConstraint("table", "kind", name="pk_table_runs"),
    )
    history = op.create_table(
        "history",
        _required("id", ID),
        _part_of("history", "table", ID, "tables.id"),
        _part_of("history", "run", ID, "runs.id"),
        _required("time", sa.DateTime(timezone=True)),
        _required("kind", sa.Text),
        _required("rows", sa.BigInteger),
        sa.Column("score", sa.Double),
        _required("is_sample", sa.Boolean),
        sa.Column("verdict", JSON),
        _required("result", JSON),
        sa.PrimaryKeyConstraint("id", name="pk_history"),
        sqlite_autoincrement=True,
    )
    rule_results = op.create_table(
        "rule_results",
        _required("id", ID),
        _part_of("rule_results", "table", ID, "tables.id"),
        _part_of("rule_results", "project", NAME, "projects.name", nullable=True),
        _part_of("rule_results", "job", NAME, "jobs.name", nullable=True),
        _required("file", sa.Text),
        _required("name", sa.Text),
        _required("snapshot", ID),
        _required("position", sa.Integer),
        _required("is_sample", sa.Boolean),
        _required("status", sa.Text),
        sa.Column("failed", sa.BigInteger),
        _required("checked", sa.BigInteger),
        sa.PrimaryKeyConstraint("id", name="pk_rule_results"),
        sqlite_autoincrement=True,
    )
    metrics = op.create_table(
        "metrics",
        _part_of("metrics", "table", ID, "tables.id"),
        _required("run", ID),
        _required("column", NAME),
        _required("name", NAME),
        _required("value", sa.Double),
        sa.PrimaryKeyConstraint("table", "run", "column", "name", name="pk_metrics"),
        sqlite_with_rowid=False,
    )
    for table, *columns in (
        ("project_tables", "table"),
        ("table_runs", "run"),
        ("history", "run"),
        ("history", "table", "id"),
        ("history", "table", "kind", "id"),
        ("rule_results", "table"),
        ("rule_results", "status"),
    ):
        op.create_index("_".join(["ix", table, *columns]), table, columns)
    return {each.name: each for each in (tables, history, rule_results, metrics)}


def _required(name: str, kind: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False)


def _part_of(table: str, name: str, kind: Any, owner: str, *, nullable: bool = False) -> sa.Column[Any]:
    return sa.Column(name, kind, sa.ForeignKey(owner, name=f"fk_{table}_{name}", ondelete="CASCADE"), nullable=nullable)


def _copy_tables() -> None:
    op.execute(  # in this order, a workbook's sheets keep theirs
        """INSERT INTO tables (source, name, part)
        SELECT source, "table", coalesce(part, '') FROM old_history GROUP BY 1, 2, 3 ORDER BY min(id)"""
    )
    op.execute(
        """INSERT INTO tables (source, name, part)
        SELECT source, "table", part FROM old_table_rules
        UNION SELECT source, "table", '' FROM old_project_tables
        UNION SELECT source, "table", '' FROM old_table_runs
        EXCEPT SELECT source, name, part FROM tables"""
    )
    same = 'tables.source = earlier.source AND tables.name = earlier."table" AND tables.part'
    op.execute(f"UPDATE tables SET rules = earlier.text FROM old_table_rules earlier WHERE {same} = earlier.part")
    op.execute(
        f"""INSERT INTO project_tables
        SELECT project, tables.id FROM old_project_tables earlier JOIN tables ON {same} = ''"""
    )
    op.execute(
        f"INSERT INTO table_runs SELECT tables.id, kind, run FROM old_table_runs earlier JOIN tables ON {same} = ''"
    )
    op.execute(
        f"""INSERT INTO history (id, "table", run, time, kind, "rows", score, is_sample, result)
        SELECT earlier.id, tables.id, run, time, kind, "rows", earlier.score, is_sample, result
        FROM old_history earlier JOIN tables ON {same} = coalesce(earlier.part, '')"""
    )
    if op.get_bind().dialect.name == "postgresql":
        op.execute("SELECT setval(pg_get_serial_sequence('history', 'id'), max(id)) FROM history")
    latest = 'FROM history WHERE history."table" = tables.id'
    op.execute(
        f"""UPDATE tables SET last = (SELECT max(id) {latest}),
        baseline = (SELECT max(id) {latest} AND kind = 'profile' AND NOT is_sample),
        score = (SELECT history.score {latest} AND kind = 'check' AND history.score IS NOT NULL
            ORDER BY id DESC LIMIT 1)"""
    )


def _copy_history(made: dict[str, sa.Table]) -> None:
    """Reads every stored result once, the oldest first."""
    connection, history = op.get_bind(), made["history"]
    latest = _LatestResults(connection)
    set_verdict = history.update().where(history.c.id == sa.bindparam("entry")).values(verdict=sa.bindparam("gist"))
    query = sa.select(*history.c["id", "table", "run", "kind", "is_sample", "result"])
    last = 0
    while entries := connection.execute(query.where(history.c.id > last).order_by("id").limit(AT_ONCE)).all():
        last = entries[-1].id
        checks = [entry for entry in entries if entry.kind == "check"]
        if checks:
            connection.execute(set_verdict, [{"entry": each.id, "gist": _verdict(each.result)} for each in checks])
            connection.execute(_JUDGE_RUN, [{"run": each.run, "passed": each.result["passed"]} for each in checks])
        for entry in checks:
            latest.add(entry)
        metrics = [
            {"table": entry.table, "run": entry.run, "column": column, "name": name, "value": value}
            for entry in entries
            for column, name, value in _metrics(entry.kind, entry.result)
            if len(column + name) <= LONGEST_NAME and (column + name).isprintable()
        ]
        connection.execute(_ADD_METRIC, metrics)
    if results := latest.rows():
        connection.execute(made["rule_results"].insert(), results)


_ADD_METRIC = sa.text(
    """INSERT INTO metrics VALUES (:table, :run, :column, :name, :value)
    ON CONFLICT ("table", run, "column", name) DO UPDATE SET value = excluded.value"""
)


# A run whose result was cleared for its age still has its verdict in the history.
_JUDGE_RUN = sa.text(
    """UPDATE runs SET passed = :passed
    WHERE id = :run AND (passed IS NULL AND (status = 'succeeded' OR NOT :passed) OR passed AND NOT :passed)"""
)


def _outcomes(check: dict[str, Any]) -> Rows:
    outcomes = []
    for each in check["rules"] + check["metrics"]:
        if each["passed"]:
            status = "passed"
        elif each["severity"] == "warning":
            status = "warned"
        elif each.get("failed", 0) is None or not each.get("evaluated", True):
            status = "broken"
        else:
            status = "failed"
        failed = each["failed"] if each.get("rows") else None
        name = each["name"].replace("\0", "\ufffd").encode(errors="backslashreplace").decode()
        outcomes.append({"name": name, "status": status, "failed": failed, "checked": each.get("checked", 0)})
    return outcomes


def _is_failing(outcome: dict[str, Any]) -> bool:
    return outcome["status"] in ("failed", "broken")


def _verdict(check: dict[str, Any]) -> dict[str, Any]:
    outcomes = _outcomes(check)
    failing = [{key: each[key] for key in ("name", "failed", "checked")} for each in filter(_is_failing, outcomes)]
    return {"findings": len(check["findings"]), "rules": len(outcomes), "failing": failing, "drift": check["drift"]}


def _metrics(kind: str, result: dict[str, Any]) -> Iterator[tuple[str, str, float]]:
    rows = result["rows"]
    yield "", "rows", rows
    yield "", "malformed_rows", result["malformed"]["count"]
    if kind == "profile":
        for column in result["columns"] if rows else ():
            yield column["name"], "missing_share", (column["missing"] + column["placeholders"]) / rows
            yield column["name"], "invalid_share", column["invalid"] / rows
            yield column["name"], "distinct", column["distinct"]
        return
    if result["score"] is not None:
        yield "", "score", result["score"]
        yield "", "findings", len(result["findings"])
    for metric in result["metrics"]:
        is_number = isinstance(metric["value"], int | float) and math.isfinite(metric["value"])
        if is_number and not MAY_BE_SECRET.search(metric["expression"]):
            yield "", f"metric:{metric['name']}", float(metric["value"])


class _LatestResults:
    """The latest result of each rule that a table, a project or a job still has."""

    def __init__(self, connection: sa.Connection) -> None:
        def pairs(query: str) -> set[tuple[Any, ...]]:
            return set(map(tuple, connection.execute(sa.text(query))))

        self._connection = connection
        self._with_rules = set(connection.scalars(sa.text("SELECT id FROM tables WHERE rules IS NOT NULL")))
        self._jobs: dict[str, Any] = dict(
            connection.execute(sa.text("SELECT name, files FROM jobs").columns(files=JSON)).all()
        )
        self._files = pairs("SELECT project, name FROM definitions WHERE kind = 'rules'")
        self._members = pairs(
            """SELECT project, parts.id FROM project_tables JOIN tables whole ON whole.id = project_tables."table"
            JOIN tables parts ON parts.source = whole.source AND parts.name = whole.name"""
        )
        self._results: dict[tuple[int, str | None, str | None], Rows] = defaultdict(list)
        self._run: Any = None

    def add(self, entry: Any) -> None:
        if not (outcomes := _outcomes(entry.result)):
            return
        run = self._run_of(entry)
        project, files = run.project, run.request["work"]["files"]
        job = run.name if run.kind == "job" else None
        if job:
            is_kept = self._jobs.get(job) == files  # Otherwise the job is gone, or its rules have changed.
        elif project:
            is_kept = (project, entry.table) in self._members
        else:
            is_kept = entry.table in self._with_rules
        if not is_kept:
            return
        if malformed := entry.result["malformed"]["count"]:
            checked = entry.result["rows"] + malformed
            outcomes.append({"name": MALFORMED_ROWS, "status": "failed", "failed": malformed, "checked": checked})
        shared = {"table": entry.table, "project": project, "job": job, "snapshot": entry.id}
        new = [
            {
                **shared,
                **outcome,
                "file": _file_of(outcome["name"], files),
                "position": at,
                "is_sample": entry.is_sample,
            }
            for at, outcome in enumerate(outcomes)
        ]
        kept = self._results[entry.table, project, job]
        names = {MALFORMED_ROWS, *(each["name"] for each in new)}
        if entry.is_sample:
            names -= {each["name"] for each in kept if _is_failing(each) and not each["is_sample"]}
        elif project:
            kept[:] = [each for each in kept if each["file"] not in files]
        else:
            kept.clear()
        kept[:] = [each for each in kept if each["name"] not in names] + [each for each in new if each["name"] in names]

    def rows(self) -> Rows:
        rows = [row for each in self._results.values() for row in each]
        return [
            row for row in rows if not (row["project"] and row["file"]) or (row["project"], row["file"]) in self._files
        ]

    def _run_of(self, entry: Any) -> Any:
        if self._run is None or self._run.id != entry.run:
            query = sa.text("SELECT id, name, kind, project, request FROM runs WHERE id = :id").columns(request=JSON)
            self._run = self._connection.execute(query, {"id": entry.run}).one()
        return self._run


def _file_of(rule: str, files: dict[str, str]) -> str:
    """Results did not name their rules' files. A wrong guess lasts only until those files are tested again."""
    return next((name for name, text in files.items() if rule in text), next(iter(files), ""))
