"""Gives every kind of run a typed request, a verdict and a lock, and puts all schedules into one table.

A run's page is no longer stored, since it is drawn from the run's result.
"""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
MOMENT = sa.DateTime(timezone=True)
CYCLE = ["cdc", "merge", "switch"]
SCHEDULED = [*CYCLE, "ingest", "expire", "export"]
AT_ONCE = 200

runs = sa.table(
    "runs",
    *map(sa.column, ["id", "name", "kind", "action", "lock", "project", "status"]),
    sa.column("passed", sa.Boolean),
    sa.column("request", sa.JSON),
)
results = sa.table("run_results", sa.column("run"), sa.column("result", sa.JSON))
MAY_HAVE_VERDICT = runs.c.kind.in_(["job", "check", "rules", "ingest"])


def upgrade() -> None:
    op.add_column("runs", sa.Column("action", sa.Text, nullable=False, server_default=""))
    op.add_column("runs", sa.Column("lock", sa.Text))
    op.add_column("runs", sa.Column("passed", sa.Boolean))
    op.add_column("runs", sa.Column("warnings", sa.JSON))
    op.drop_column("run_results", "report")
    op.drop_column("group_runs", "writes")
    op.execute("DELETE FROM views")  # A page that waits for one asks again.
    op.execute("DELETE FROM runs WHERE kind = 'view'")
    _convert_runs(op.get_bind())
    op.create_index("ix_runs_passed_id", "runs", ["passed", "id"])
    _merge_schedules(op.get_bind())


def _convert_runs(connection: sa.Connection) -> None:
    rules_files = connection.execute(sa.text("SELECT project, name FROM definitions WHERE kind = 'rules'"))
    stored = set(map(tuple, rules_files))
    query = sa.select(runs, results.c.result).outerjoin(results, (results.c.run == runs.c.id) & MAY_HAVE_VERDICT)
    update = runs.update().where(runs.c.id == sa.bindparam("this"))
    last = 0
    while True:
        piece = query.where(runs.c.id > last).order_by(runs.c.id).limit(AT_ONCE)
        # One result can cover thousands of tables, so they are fetched one at a time.
        changes = [_converted(run, stored) for run in connection.execute(piece.execution_options(yield_per=1))]
        if not changes:
            return
        connection.execute(update, changes)
        last = changes[-1]["this"]


def _converted(run: Any, stored_rules: set[tuple[Any, ...]]) -> dict[str, Any]:
    old = run.request["work"]
    is_trusted = not run.request["is_confined"]
    action, lock = "", None
    if run.kind == "job":
        work = {**old, "job": run.name, "is_trusted": is_trusted}
    elif run.kind == "ingest":
        work = dict(old["arguments"])
        action = work.pop("action")
        if action != "suggest":
            group = run.name.partition("/")[0]
            work |= {**work["group"], "group": group, "files": old["files"], "is_trusted": is_trusted}
            lock = None if action == "verify" else f"group:{group}"
    elif run.kind == "hub":
        work = {**old["arguments"], "hub": old["arguments"]["hub"] or "", "start": old["start"]}
        action = work.pop("action")
        work["location"] = work.get("location") or ""
        del work["user"]
    else:
        work = {**old, **_options_and_files(run, stored_rules), "project": run.project, "is_trusted": is_trusted}
    passed = _verdict(run, action, work) if run.result else None
    return {"this": run.id, "action": action, "lock": lock, "passed": passed, "request": {**run.request, "work": work}}


def _options_and_files(task: Any, stored_rules: set[tuple[Any, ...]]) -> dict[str, Any]:
    """Takes out of a task's options what was no option. A run now looks most of that up as it starts."""
    options = task.request["work"]["options"]
    if task.kind != "rules":
        return {"options": {key: options[key] for key in options if key not in ("survey", "no_project")}, "files": {}}
    files = options["files"]
    if list(files) == ["rules"] and (task.project, "rules") not in stored_rules:  # They came with the task.
        return {"options": files, "files": {}}
    return {"options": {"definitions": list(files)}, "files": files}


def _verdict(run: Any, action: str, work: dict[str, Any]) -> bool | None:
    result = run.result
    if run.kind == "job":
        verdicts = [step["passed"] for step in result["results"] if step["use"] == "check" or not step["passed"]]
        return all(verdicts) if verdicts else None
    if run.kind in ("check", "rules") or action == "verify":
        has_passed = all(table["passed"] for table in result["tables"] if not table.get("error"))
        return None if has_passed and run.status != "succeeded" else has_passed  # some table was not judged
    if action == "run" and (result["breaches"] or (work["files"] and result["switch"])):
        return not result["breaches"]
    return None


def _merge_schedules(connection: sa.Connection) -> None:
    timing = [
        *map(sa.column, ["cron", "after", "timezone", "user", "stopped"]),
        sa.column("is_local", sa.Boolean),
        sa.column("notify", sa.JSON),
        sa.column("next", MOMENT),
    ]
    rows = []
    for table in ("schedules", "group_schedules"):
        for old in connection.execute(sa.select(sa.column("job"), *timing).select_from(sa.table(table))).all():
            settings = {column.name: getattr(old, column.name) for column in timing}
            rows.append({"name": old.job, "run_name": old.job, "paused": False, **settings, **_scheduled(old.job)})
        op.drop_table(table)
    schedules = op.create_table(
        "schedules",
        sa.Column("name", NAME, nullable=False),
        sa.Column("subject", sa.Text, nullable=False),
        sa.Column("owner", sa.Text),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("action", sa.Text, nullable=False),
        sa.Column("request", sa.JSON, nullable=False),
        sa.Column("run_name", sa.Text, nullable=False),
        sa.Column("lock", sa.Text),
        sa.Column("position", sa.Integer, nullable=False),
        sa.Column("cron", sa.Text, nullable=False),
        sa.Column("after", sa.Text),
        sa.Column("timezone", sa.Text, nullable=False),
        sa.Column("user", sa.Text, nullable=False),
        sa.Column("is_local", sa.Boolean, nullable=False),
        sa.Column("notify", sa.JSON, nullable=False),
        sa.Column("next", MOMENT),
        sa.Column("stopped", sa.Text),
        sa.Column("paused", sa.Boolean, nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_schedules"),
    )
    op.bulk_insert(schedules, rows)


def _scheduled(name: str) -> dict[str, Any]:
    """Returns the columns that say what the schedule of a job, or of GROUP/STEP, queues."""
    group, _, step = name.partition("/")
    work: dict[str, Any]
    if step:
        owner, work = f"group:{group}", {"group": group, "steps": CYCLE if step == "ingest" else [step]}
        columns = {"kind": "ingest", "action": "run", "lock": owner, "position": SCHEDULED.index(step)}
    else:
        owner, work = f"job:{name}", {"job": name}
        columns = {"kind": "job", "action": "", "lock": None, "position": 0}
    return {**columns, "subject": owner, "owner": owner, "request": {"work": work, "is_confined": True}}
