"""Running something again, as whoever asks now."""

from typing import Any, get_args

import sqlalchemy as sa

from assay.hub.model import Extract
from assay.workspace.area import as_model
from assay.workspace.groups import turns
from assay.workspace.groups.operations import IngestionOperations
from assay.workspace.hubs import model as hubs
from assay.workspace.hubs.operations import HubOperations
from assay.workspace.model import ConflictError
from assay.workspace.runs import queue
from assay.workspace.runs.model import Run
from assay.workspace.runs.operations import RunOperations
from assay.workspace.runs.requests import run_row, stored_task
from assay.workspace.store.schema.runs import runs
from assay.workspace.tables.model import TaskKind
from assay.workspace.tables.operations import AnalysingOperations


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
            return self._repeat_on_hub(run.status != "succeeded", **work["arguments"])
        if run.kind not in get_args(TaskKind):
            raise ConflictError(f"Run {id} only fetches what a page shows. Open that page again.")
        task = stored_task(work)
        if project is None:
            source, tables = task.tables[0].source, [ref.table for ref in task.tables]
            return self.search_keys(source, tables) if task.kind == "keys" else self.analyse_tables(source, tables)[0]
        with self.database.transaction() as connection:
            row = run_row(run.name, task, self.caller.name, is_confined=True) | {"project": project}
            return as_model(Run, queue.enqueue(connection, [row], is_local=self.caller.is_local)[0])

    def _repeat_ingestion(self, group: str, given: dict[str, Any]) -> Run:
        ingestion, tables = IngestionOperations(self.database, self.caller), given["tables"]
        if given["action"] == "suggest":
            return ingestion.suggest_group(given["source"], given["name"], tables)
        if given["action"] == "rollback":
            raise ConflictError("A rollback is not run again, since the group has moved on. Choose a switch anew.")
        if given["action"] == "verify":
            return ingestion.verify_group(group, tables)
        return ingestion.run_group(group, given["steps"], tables)

    def _repeat_on_hub(self, has_failed: bool, hub: str, action: str, reading: dict[str, Any], **given: Any) -> Run:
        """It repeats neither `readmit` nor `overwrite`, which were given for the hub and the file as they were then."""
        operations, how = HubOperations(self.database, self.caller), hubs.Reading(**reading)
        match action:
            case "load":
                is_new = given.get("new", False) and has_failed  # the hub of that name is then another's, if any
                return operations.load_hub(hub, given["location"], given["system"], given["id_column"], how, new=is_new)
            case "bulk-load":
                return operations.bulk_load_hub(hub, given["location"], how)
            case "export":
                return operations.export_hub(hub, given["location"], given["golden"], how)
            case "mpxdata":
                extract = Extract(**given["extract"])
                return operations.run_extract(hub, extract, given["settings"], given["location"], how)
            case "template":
                return operations.describe_extract(given["location"], how)
            case "model" | "refit":
                from assay.matching.model import Model

                text = given["model"] and Model.model_validate(given["model"]).to_yaml()
                return operations.set_hub_model(hub, text, reading=how)
        raise ConflictError(f"A hub's {action} cannot be run again from here.")
