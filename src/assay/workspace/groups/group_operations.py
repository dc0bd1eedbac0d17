"""Stored groups, and their schedules. The file is the one home of both: a change of schedule is written into it."""

import dataclasses
from pathlib import PurePath, PureWindowsPath
from typing import Any

import sqlalchemy as sa

from assay.errors import unknown_name
from assay.ingest import api
from assay.ingest.model import Copy
from assay.workspace import audit
from assay.workspace.area import named, page
from assay.workspace.declarations import PAGE
from assay.workspace.groups import targets
from assay.workspace.groups.kinds import GroupSteps
from assay.workspace.groups.model import SCHEDULED, RemovedGroup, TableGroup, steps_of
from assay.workspace.groups.overdue import is_overdue
from assay.workspace.model import ConflictError
from assay.workspace.names import refuse_taken_name
from assay.workspace.places.bounds import bounds_of
from assay.workspace.places.published import is_bucket, target_of
from assay.workspace.runs import followers, schedules
from assay.workspace.runs.queue import SHOWN, UNENDED, as_run
from assay.workspace.runs.schedules import Scheduling, Timing, as_schedule
from assay.workspace.store.database import clock
from assay.workspace.store.schema.groups import groups
from assay.workspace.store.schema.runs import runs
from assay.workspace.store.schema.runs import schedules as schedule_rows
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

    def check_group(self, text: str, group: str | None = None) -> None:
        from assay.workspace.groups import definition

        file_name, files = self._edited_group(group)
        document, edited = definition.parsed(text, file_name)
        definition.judged(document, edited, files, bounds_of(self.database), is_confined=True)
        if edited.name != group:
            with self.database.read() as connection:
                refuse_taken_name(connection, groups, edited.name)

    def save_group(self, text: str, group: str | None = None) -> TableGroup:
        self.check_group(text, group)
        return self.add_group(text, *self._edited_group(group))

    def schedule_group(
        self, name: str, crons: dict[str, str], timezone: str | None = None, user: str | None = None
    ) -> TableGroup:
        from assay.workspace.groups.definition import with_entry

        if unknown := sorted(crons.keys() - SCHEDULED):
            raise unknown_name("step to schedule", unknown[0], SCHEDULED)
        with self.database.read() as connection:
            old = named(connection, groups, name)
            lines = {step: row.cron for step, row in _schedules_of(connection, name).items()}
        asked = {step: " ".join(cron.split()) for step, cron in (lines | crons).items()}
        wanted = {step: asked[step] for step in SCHEDULED if asked.get(step)}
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
            schedules.remove(connection, self.caller.name, owner=f"group:{name}")
            schedules.stop_followers(connection, self.caller.name, name + followers.SWITCH)
            connection.execute(groups.delete().filter_by(name=name))
            audit.record(connection, self.caller.name, "remove", f"group:{name}", self._properties(old), None)
        return RemovedGroup(name, self._target(old), is_released)

    def _edited_group(self, group: str | None) -> tuple[str, dict[str, str]]:
        """Returns the name of the file that an editor's text stands for, and that group's rules file."""
        if group is None:
            return "group.yaml", {}
        with self.database.read() as connection:
            stored = named(connection, groups, group)
        return PurePath(stored.file_name).name, stored.files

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
        """Stores a group's file. Whatever opens its source or target comes first, outside the transaction."""
        from assay.workspace.groups import definition

        document, group = definition.parsed(text, file_name)
        name = group.name
        lines = group.schedule.lines()
        bounds = bounds_of(self.database)
        with self.database.read() as connection:
            old = _stored(connection, name)
        if files is None:
            files = old.files if old else {}
        is_confined = bool(lines) or not (is_local and self.caller.is_local)  # as its runs will be
        values = definition.judged(document, group, files, bounds, is_confined=is_confined)
        values |= {"text": text, "file_name": file_name, "is_local": is_local}

        has_new_target = old is None or old.target != values["target"]
        if has_new_target and is_bucket(values["target"]):
            self.require("admin", "give a group a target in S3, which it writes with the server's credentials")
        with self.database.read() as connection:
            self._refuse_clashes(connection, values)
        if has_new_target and not is_bucket(values["target"]):
            api.status(Copy(group, target_of(bounds.home, name, values["target"])))  # it may be another group's
        is_moved = old is not None and (has_new_target or old.source != group.source)
        had_slot = old is not None and definition.has_slot(definition.parsed(old.text, old.file_name)[1])
        is_leaving_slot = had_slot and (is_moved or not definition.has_slot(group))
        if is_leaving_slot:
            with self.database.read() as connection:
                _refuse_busy(connection, name)
            definition.release_slot(old, bounds)

        with self._changing() as connection:
            versions = {row and row.updated for row in (_stored(connection, name), old, based_on or old)}
            if len(versions) > 1:
                raise ConflictError(f"The group {name!r} was changed meanwhile. Try again.")
            if is_moved or is_leaving_slot:
                _refuse_changed(connection, old)
            if has_new_target:
                values |= {"created": clock(connection), "as_of": None, "rows": None, "waiting_rows": 0}
            self._keep_schedules(connection, self._write(connection, old, values), lines, user)
            return self._shown(connection, groups.select().filter_by(name=name))[0]

    def _write(self, connection: sa.Connection, old: Any, values: dict[str, Any]) -> Any:
        """Inserts or updates the group's row, audits that, and returns the new row."""
        for source in values["uses"]:
            named(connection, sources, source)
        self._refuse_clashes(connection, values)
        store = groups.update().filter_by(name=old.name) if old else groups.insert()
        new = connection.execute(store.values(**values, updated=clock(connection)).returning(groups)).one()
        before = self._properties(old) if old else None
        after = self._properties(new)
        audit.record(connection, self.caller.name, "set" if old else "add", f"group:{new.name}", before, after)
        if self.caller.role != "admin" and before != after:
            schedules.take_over(connection, self.caller.name, f"group:{new.name}")
        return new

    def _keep_schedules(self, connection: sa.Connection, group: Any, lines: dict[str, str], user: str | None) -> None:
        """Makes the stored schedules agree with the file's `lines`. One that is not stopped keeps its user."""
        before = _schedules_of(connection, group.name)
        for position, step in enumerate(SCHEDULED):
            name = f"{group.name}/{step}"
            if step not in lines:
                schedules.remove(connection, self.caller.name, name=name)
                continue
            columns: dict[str, Any] = {"position": position}
            if (old := before.get(step)) and not (user or old.stopped):
                columns |= {"user": old.user, "is_local": old.is_local}
            request = GroupSteps(group=group.name, steps=steps_of(step))
            timing = Timing(lines[step], group.timezone, user, group.notify)
            self._put_schedule(connection, name, request.owner, request, timing, **columns)

    def _refuse_clashes(self, connection: sa.Connection, new: dict[str, Any]) -> None:
        target = target_of(self.database.home, new["name"], new["target"])
        others = connection.execute(sa.select(groups.c.name, groups.c.target).where(groups.c.name != new["name"])).all()
        refuse_taken_name(connection, groups, new["name"], unless=new["name"])
        for other in others:
            if targets.overlap(target, self._target(other)):
                raise ConflictError(
                    f"The group {other.name!r} already writes to {self._target(other)}. Give each group a target of "
                    "its own, and none inside another."
                )

    def _target(self, group: Any) -> str:
        return target_of(self.database.home, group.name, group.target)

    def _properties(self, group: Any) -> audit.Properties:
        plain = {key: getattr(group, key) for key in ("description", "source", "tables", "text", "file_name")}
        return {**plain, "target": self._target(group), **{f"file:{name}": text for name, text in group.files.items()}}

    def _shown(self, connection: sa.Connection, query: sa.Select[*tuple[Any, ...]]) -> list[TableGroup]:
        rows = connection.execute(query).all()
        now = clock(connection)
        latest = connection.execute(SHOWN.where(runs.c.id.in_([row.last_run for row in rows if row.last_run])))
        last_runs = {run.id: as_run(run) for run in latest}
        scheduled = schedule_rows.select().where(schedule_rows.c.subject.in_([f"group:{row.name}" for row in rows]))
        by_name = {row.name: as_schedule(row) for row in connection.execute(scheduled)}
        stored = [field.name for field in dataclasses.fields(TableGroup) if field.name in groups.c]
        return [
            TableGroup(
                **{key: row._mapping[key] for key in stored if key not in ("target", "last_run")},
                target=self._target(row),
                is_overdue=is_overdue(row, now),
                last_run=last_runs.get(row.last_run),
                schedules={step: by_name[name] for step in SCHEDULED if (name := f"{row.name}/{step}") in by_name},
            )
            for row in rows
        ]


def _stored(connection: sa.Connection, name: str) -> Any:
    return connection.execute(groups.select().filter_by(name=name)).first()


def _schedules_of(connection: sa.Connection, name: str) -> dict[str, Any]:
    """Returns the rows of the schedules in a group's file, by step."""
    rows = connection.execute(schedule_rows.select().filter_by(subject=f"group:{name}"))
    return {row.name.rpartition("/")[2]: row for row in rows}


def _refuse_busy(connection: sa.Connection, name: str) -> None:
    if run := connection.scalar(sa.select(runs.c.id).where(UNENDED, runs.c.lock == f"group:{name}").limit(1)):
        raise ConflictError(
            f"Run {run} of the group {name!r} has not ended. Wait for it, or `assay runs cancel {run}`."
        )


def _refuse_changed(connection: sa.Connection, old: Any) -> None:
    """Refuses a group that was changed or run since `old` was read. A run may have made its slot anew."""
    _refuse_busy(connection, old.name)
    current = _stored(connection, old.name)
    if current is None or (current.updated, current.last_run) != (old.updated, old.last_run):
        raise ConflictError(f"The group {old.name!r} was changed or run meanwhile. Try again.")
