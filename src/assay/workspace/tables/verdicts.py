"""The gist of each check in the tables' history."""

import dataclasses
from collections.abc import Collection
from typing import Any

import sqlalchemy as sa

from assay.workspace.store.database import Database
from assay.workspace.store.schema.tables import history, verdicts
from assay.workspace.tables.model import FailingRule, Verdict

_AT_ONCE = 10_000
"""Both databases limit a statement's parameters."""


def verdicts_of(database: Database, snapshots: Collection[int]) -> dict[int, Verdict]:
    found: dict[int, Verdict] = {}
    ids = sorted(snapshots)
    for start in range(0, len(ids), _AT_ONCE):
        some = ids[start : start + _AT_ONCE]
        with database.read() as connection:
            for id, findings, rules, failing, drift in connection.execute(
                verdicts.select().where(verdicts.c.snapshot.in_(some))
            ):
                found[id] = Verdict(findings, rules, [FailingRule(**each) for each in failing], drift)
        if missing := [id for id in some if id not in found]:
            found |= _noted(database, missing)
    return found


def _noted(database: Database, ids: list[int]) -> dict[int, Verdict]:
    with database.read() as connection:
        results = sa.select(history.c.id, history.c.result).where(history.c.id.in_(ids))
        made = {id: _verdict(result) for id, result in connection.execute(results.execution_options(yield_per=100))}
    with database.transaction(exclusive=True) as connection:  # another request may have been quicker
        lacking = (
            sa.select(history.c.id).outerjoin(verdicts).where(history.c.id.in_(made), verdicts.c.snapshot.is_(None))
        )
        if rows := [{"snapshot": id, **dataclasses.asdict(made[id])} for id in connection.scalars(lacking)]:
            connection.execute(verdicts.insert(), rows)
    return made


def _verdict(check: dict[str, Any]) -> Verdict:
    tested = check["rules"] + check["metrics"]
    failing = [
        FailingRule(each["name"], each["failed"] if each.get("rows") else None, each.get("checked", 0))
        for each in tested
        if not each["passed"] and each["severity"] == "error"
    ]
    return Verdict(len(check["findings"]), len(tested), failing, check["drift"])
