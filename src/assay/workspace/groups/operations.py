"""Looking at a group's copy, and queueing its runs."""

import dataclasses
from typing import Any, get_args

from assay.errors import AssayError, unknown_name
from assay.ingest import api
from assay.ingest.model import CYCLE, Copy, Step, Switch
from assay.workspace.area import named
from assay.workspace.declarations import PAGE
from assay.workspace.groups.group_operations import GroupOperations
from assay.workspace.groups.kinds import GroupRequest, GroupRollback, GroupSteps, GroupSuggestion, GroupVerification
from assay.workspace.groups.model import GroupStatus
from assay.workspace.groups.overdue import is_overdue
from assay.workspace.places.bounds import bounds_of
from assay.workspace.runs import queue
from assay.workspace.runs.model import Run
from assay.workspace.runs.queue import SHOWN, as_run
from assay.workspace.store.database import clock
from assay.workspace.store.schema.groups import group_runs, groups
from assay.workspace.store.schema.runs import runs
from assay.workspace.store.schema.tables import sources

_MOST_STEPS = 20


class IngestionOperations(GroupOperations):
    def group_status(self, name: str, backlog: bool = True) -> GroupStatus:
        from assay.workspace.groups.definition import has_slot

        with self.database.read() as connection:
            group = named(connection, groups, name)
            now = clock(connection)
            last = connection.execute(SHOWN.where(runs.c.id == group.last_run)).first()
        copy = self._copy(group)
        status = api.status(copy)
        slot = error = None
        if backlog and has_slot(copy.group):
            try:
                slot = api.backlog(self._copy(group, with_source=True))
            except AssayError as failure:
                error = str(failure)
        if status.switch is None:
            status = dataclasses.replace(status, is_overdue=is_overdue(group, now))
        is_told = status.breaches or any(table.error for table in status.tables)
        failed = f"Run {last.id} failed. {last.error}" if last and last.status == "failed" and not is_told else None
        return GroupStatus(**vars(status), backlog=slot, backlog_error=error, failure=failed)

    def group_switches(self, name: str) -> list[Switch]:
        return api.switches(self._copy(self._group(name)))

    def group_runs(self, name: str, before: int | None = None, limit: int = PAGE) -> list[Run]:
        self._group(name)
        query = SHOWN.join_from(group_runs, runs).where(group_runs.c.group == name)
        query = query if before is None else query.where(group_runs.c.run < before)
        with self.database.read() as connection:
            return list(map(as_run, connection.execute(query.order_by(group_runs.c.run.desc()).limit(limit))))

    def run_group(self, name: str, steps: list[Step] | None = None, tables: list[str] | None = None) -> Run:
        if unknown := sorted(set(steps or ()) - set(get_args(Step))):
            raise unknown_name("step", unknown[0], get_args(Step))
        if len(steps or ()) > _MOST_STEPS:
            raise AssayError(f"A run takes at most {_MOST_STEPS} steps.")
        if {"expire", "export"}.intersection(steps or ()):
            from assay.workspace.groups.definition import parsed

            group = self._group(name)
            parsed(group.text, group.file_name)[1].pick(tables or (), steps or ())
        return self._submit(GroupSteps(group=name, tables=tables or [], steps=list(steps or CYCLE)))

    def verify_group(self, name: str, tables: list[str] | None = None) -> Run:
        return self._submit(GroupVerification(group=name, tables=tables or []))

    def roll_back_group(self, name: str, to: int | None = None, tables: list[str] | None = None) -> Run:
        if to is not None and to not in [switch.number for switch in self.group_switches(name)]:
            raise AssayError(f"The group {name!r} has no switch {to} to return to. See `assay ingest switches`.")
        return self._submit(GroupRollback(group=name, tables=tables or [], to=to))

    def suggest_group(self, source: str, name: str | None = None, patterns: list[str] | None = None) -> Run:
        request = GroupSuggestion(source=source, name=name or source, tables=patterns or [])
        with self.database.transaction() as connection:
            named(connection, sources, source)
            return queue.submit(connection, [request], self.caller)[0]

    def _group(self, name: str) -> Any:
        with self.database.read() as connection:
            return named(connection, groups, name)

    def _copy(self, group: Any, *, with_source: bool = False) -> Copy:
        from assay.workspace.groups.definition import stored_copy

        is_confined = not (self.caller.is_local and group.is_local)
        return stored_copy(group, bounds_of(self.database), is_confined=is_confined, with_source=with_source)

    def _submit(self, request: GroupRequest) -> Run:
        """The group's file is not parsed here, which would double what a small run spends on imports."""
        with self._changing() as connection:
            group = named(connection, groups, request.group)
            known = set(map(str.casefold, group.tables))
            for table in request.tables:
                if table.casefold() not in known:
                    raise unknown_name("table", table, group.tables, where=f"the group {group.name}")
            return queue.submit(connection, [request.with_stored_group(group)], self.caller)[0]
