"""Running something again, as whoever asks now."""

from typing import Any, get_args

import sqlalchemy as sa

from assay.workspace import run_queue
from assay.workspace.area import as_model
from assay.workspace.hubs import model as hubs
from assay.workspace.hubs.operations import HubOperations
from assay.workspace.ingestion import turns
from assay.workspace.ingestion.operations import IngestionOperations
from assay.workspace.model import ConflictError, Run, TaskKind
from assay.workspace.run_operations import RunOperations
from assay.workspace.run_requests import run_row, stored_task
from assay.workspace.schema import runs
from assay.workspace.viewing.analysing import AnalysingOperations

_LOADS = ("load", "bulk-load", "mpxdata")


class RepeatingOperations(AnalysingOperations):
    def repeat_run(self, id: int) -> Run:
        submitting = RunOperations(self.database, self.caller)
        run = submitting.get_run(id)
        with self.database.read() as connection:
            request, project = connection.execute(sa.select(runs.c.request, runs.c.project).filter_by(id=id)).one()
        work = request["work"]
        if run.kind == "job":
            return submitting.submit_job(run.name, work["options"], work["overrides"])
        if run.kind == turns.KIND:
            return self._repeat_ingestion(run.name.rpartition("/")[0], work["arguments"])
        if run.kind == hubs.KIND:
            return self._repeat_on_hub(**work["arguments"])
        if run.kind not in get_args(TaskKind):
            raise ConflictError(f"Run {id} only fetches what a page shows. Open that page again.")
        task = stored_task(work)
        if project is None:
            source, tables = task.tables[0].source, [ref.table for ref in task.tables]
            return self.search_keys(source, tables) if task.kind == "keys" else self.analyse_tables(source, tables)[0]
        with self.database.transaction() as connection:
            row = run_row(run.name, task, self.caller.name, is_confined=True) | {"project": project}
            return as_model(Run, run_queue.enqueue(connection, [row], is_local=self.caller.is_local)[0])

    def _repeat_ingestion(self, group: str, given: dict[str, Any]) -> Run:
        ingestion, tables = IngestionOperations(self.database, self.caller), given["tables"]
        if given["action"] == "suggest":
            return ingestion.suggest_group(given["source"], given["name"], tables)
        if given["action"] == "rollback":
            raise ConflictError("A rollback is not run again, since the group has moved on. Choose a switch anew.")
        if given["action"] == "verify":
            return ingestion.verify_group(group, tables)
        return ingestion.run_group(group, given["steps"], tables)

    def _repeat_on_hub(self, hub: str | None, action: str, reading: dict[str, Any], **given: Any) -> Run:
        del given["user"]
        if "readmit" in given:  # or it would bring back members that have been removed for good since
            given["readmit"] = False
        operations = HubOperations(self.database, self.caller)
        return operations._queue(hub, action, hubs.Reading(**reading), may_be_new=action in _LOADS, **given)
