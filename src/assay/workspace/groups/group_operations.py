"""Stored groups, and their schedules. The file is the one home of both: a change of schedule is written into it."""

import dataclasses
from pathlib import PureWindowsPath
from typing import Any

import sqlalchemy as sa

from assay.errors import unknown_name
from assay.ingest import api
from assay.ingest.model import Copy
from assay.workspace import audit
from assay.workspace.area import named, page
from assay.workspace.declaring import PAGE
from assay.workspace.groups import places, turns
from assay.workspace.groups.model import RemovedGroup, TableGroup
from assay.workspace.groups.queueing import SCHEDULED
from assay.workspace.groups.standing import is_overdue
from assay.workspace.model import ConflictError
from assay.workspace.runs import following
from assay.workspace.runs.operations import SHOWN, as_run
from assay.workspace.runs.requests import bounds_of
from assay.workspace.runs.schedules import Scheduling, as_schedule
from assay.workspace.store.database import clock
from assay.workspace.store.schema.groups import group_schedules, groups
from assay.workspace.store.schema.runs import runs
from assay.workspace.store.schema.tables import sources


class GroupOperations(Scheduling):
    def list_groups(self, after: str = "", limit: int = PAGE) -> list[TableGroup]:
        with self.database.read() as connection:
            return self._shown(connection, page(groups, "name", after, limit))

    def get_group(self, name: str) -> TableGroup:
        with self.database.read() as connection:
            named(connection, groups, name)
            return self._shown(connection, groups.select().filter_by(name=name))[0]

    def add_group(self, text: str, file_name: str = "group.yaml", files: dict[str, str] | None = None) -> TableGroup:
        if not self.caller.is_local:
            file_name = PureWindowsPath(file_name).name  # which takes either kind of slash
        return self._store(text, file_name, files, is_local=self.caller.is_local)

    def schedule_group(
        self, name: str, crons: dict[str, str], timezone: str | None = None, user: str | None = None
    ) -> TableGroup:
        from assay.workspace.groups.editing import with_entry

        for step in crons.keys() - SCHEDULED:
            raise unknown_name("step to schedule", step, SCHEDULED)
        with self.database.read() as connection:
            old = named(connection, groups, name)
            lines = {row.step: row.cron for row in connection.execute(group_schedules.select().filter_by(group=name))}
        wanted = {step: line for step in SCHEDULED if (line := " ".join((lines | crons).get(step, "").split()))}
        text = old.text if wanted == lines else with_entry(old.text, "schedule", wanted)
        if timezone and timezone != old.timezone:
            text = with_entry(text, "timezone", timezone)
        return self._store(text, old.file_name, None, is_local=old.is_local, user=user, based_on=old)

    def remove_group(self, name: str, keep_slot: bool = False) -> RemovedGroup:
        from assay.workspace.groups.definition import release_slot

        with self.database.read() as connection:
            old = named(connection, groups, name)
            _refuse_busy(connection, name)
        is_released = not keep_slot and release_slot(old, bounds_of(self.database))
        with self._changing() as connection:
            _refuse_changed(connection, old)
            for job in connection.scalars(sa.select(group_schedules.c.job).filter_by(group=name)).all():
                self._drop_schedule(connection, group_schedules, job)
            following.stop_followers(connection, self.caller.name, name + following.SWITCH)
            connection.execute(groups.delete().filter_by(name=name))
            audit.record(connection, self.caller.name, "remove", f"group:{name}", self._properties(old), None)
        return RemovedGroup(name, self._target(old), is_released)

    def _store(
        self,
        text: str,
        file_name: str,
        files: dict[str, str] | None,
        *,
        is_local: bool,
        user: str | None = None,
        based_on: Any = None,
    ) -> TableGroup:
        from assay.workspace.groups import definition

        document, group = definition.parsed(text, file_name)
        name, lines, bounds = group.name, group.schedule.lines(), bounds_of(self.database)
        with self.database.read() as connection:
            old = _stored(connection, name)
        files = old.files if old and files is None else files or {}
        is_confined = bool(lines) or not (is_local and self.caller.is_local)  # as its runs will be
        values = definition.judged(document, group, files, bounds, is_confined=is_confined)
        values |= {"text": text, "file_name": file_name, "is_local": is_local}
        is_moved = old is not None and (old.source, old.target) != (group.source, values["target"])
        if places.is_bucket(values["target"]) and not (old and old.target == values["target"]):
            self._require("admin", "give a group a target in S3, which it writes with the server's credentials")
        with self.database.read() as connection:
            self._refuse_clashes(connection, values)
        if not places.is_bucket(values["target"]) and not (old and old.target == values["target"]):
            api.status(Copy(group, places.target_of(bounds.home, name, values["target"])))  # it may be another's
        is_leaving_slot = old and definition.has_slot(definition.parsed(old.text, old.file_name)[1])
        is_leaving_slot = is_leaving_slot and (is_moved or not definition.has_slot(group))
        if is_leaving_slot:
            with self.database.read() as connection:
                _refuse_busy(connection, name)
            definition.release_slot(old, bounds)

        with self._changing() as connection:
            now, current = clock(connection), _stored(connection, name)
            if len({row and row.updated for row in (current, old, based_on or old)}) > 1:
                raise ConflictError(f"The group {name!r} was changed meanwhile. Try again.")
            if is_moved or is_leaving_slot:
                _refuse_changed(connection, old)
            for source in values["uses"]:
                named(connection, sources, source)
            self._refuse_clashes(connection, values)
            if old is None or old.target != values["target"]:
                values |= {"created": now, "as_of": None, "rows": None, "waiting_rows": 0}
            store = groups.insert() if old is None else groups.update().filter_by(name=name)
            new = connection.execute(store.values(**values, updated=now).returning(groups)).one()
            before, after = self._properties(old) if old else None, self._properties(new)
            audit.record(connection, self.caller.name, "set" if old else "add", f"group:{name}", before, after)
            # Only an admin may have their text run in another user's name.
            takes_over = self.caller.role != "admin" and before != after
            self._keep_schedules(connection, new, lines, user, takes_over=takes_over)
            return self._shown(connection, groups.select().filter_by(name=name))[0]

    def _keep_schedules(
        self, connection: sa.Connection, group: Any, lines: dict[str, str], user: str | None, *, takes_over: bool
    ) -> None:
        """One that the change leaves alone keeps its user, and any firing that is due."""
        before = {row.step: row for row in connection.execute(group_schedules.select().filter_by(group=group.name))}
        for step in SCHEDULED:
            job, old = f"{group.name}/{step}", before.get(step)
            if step not in lines:
                self._drop_schedule(connection, group_schedules, job)
                continue
            is_kept = old is not None and not (user or takes_over or old.stopped)
            owner = {"user": old.user, "is_local": old.is_local} if old and is_kept else self._owner(connection, user)
            timing = {"cron": lines[step], "timezone": group.timezone, "notify": group.notify}
            self._put_schedule(connection, group_schedules, job, group=group.name, step=step, **timing, **owner)

    def _refuse_clashes(self, connection: sa.Connection, new: dict[str, Any]) -> None:
        target = places.target_of(self.database.home, new["name"], new["target"])
        for other in connection.execute(sa.select(groups.c.name, groups.c.target).where(groups.c.name != new["name"])):
            if other.name.casefold() == new["name"].casefold():
                raise ConflictError(f"There is already a group {other.name!r}. Choose another name.")
            if places.overlap(target, self._target(other)):
                raise ConflictError(
                    f"The group {other.name!r} already writes to {self._target(other)}. Give each group a target of "
                    "its own, and none inside another."
                )

    def _target(self, group: Any) -> str:
        return places.target_of(self.database.home, group.name, group.target)

    def _properties(self, group: Any) -> audit.Properties:
        plain = {key: getattr(group, key) for key in ("description", "source", "tables", "text", "file_name")}
        return {**plain, "target": self._target(group), **{f"file:{name}": text for name, text in group.files.items()}}

    def _shown(self, connection: sa.Connection, query: sa.Select[*tuple[Any, ...]]) -> list[TableGroup]:
        rows, now = connection.execute(query).all(), clock(connection)
        latest = connection.execute(SHOWN.where(runs.c.id.in_([row.last_run for row in rows if row.last_run])))
        last_runs = {run.id: as_run(run) for run in latest}
        scheduled = group_schedules.select().where(group_schedules.c.group.in_([row.name for row in rows]))
        schedules = {row.job: as_schedule(row) for row in connection.execute(scheduled)}
        stored = [field.name for field in dataclasses.fields(TableGroup) if field.name in groups.c]
        return [
            TableGroup(
                **{key: row._mapping[key] for key in stored if key not in ("target", "last_run")},
                target=self._target(row),
                is_overdue=is_overdue(row, now),
                last_run=last_runs.get(row.last_run),
                schedules={step: schedules[job] for step in SCHEDULED if (job := f"{row.name}/{step}") in schedules},
            )
            for row in rows
        ]


def _stored(connection: sa.Connection, name: str) -> Any:
    return connection.execute(groups.select().filter_by(name=name)).first()


def _refuse_busy(connection: sa.Connection, name: str) -> None:
    if run := connection.scalar(turns.unended_of(name).limit(1)):
        raise ConflictError(
            f"Run {run} of the group {name!r} has not ended. Wait for it, or `assay runs cancel {run}`."
        )


def _refuse_changed(connection: sa.Connection, old: Any) -> None:
    """A run since then may have made the slot anew."""
    _refuse_busy(connection, old.name)
    current = _stored(connection, old.name)
    if current is None or (current.updated, current.last_run) != (old.updated, old.last_run):
        raise ConflictError(f"The group {old.name!r} was changed or run meanwhile. Try again.")
